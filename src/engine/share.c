/*
 * share.c
 *	  The part of the budgets that one sort holds.
 *
 * A sort is admitted with 32 pages, which is enough to finish by spilling, so it
 * never waits for another's memory.  The page size is chosen to make that an
 * eighth of what is free, at most.  As the budget fills up, newcomers get
 * smaller pages rather than a refusal.
 */
#include <pthread.h>

#include "engine/share.h"

/* Many pages to the share keep a merge wide. */
#define PAGES_PER_SHARE 256
#define MIN_BUFFERS 4U

typedef bool (*Take)(Budget *budget, uint64_t bytes);

/* Guards in_device, of all shares. */
static pthread_mutex_t peek_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t
smaller(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static void
give_back(Share *share, uint64_t bytes)
{
	budget_release(share->device_budget, bytes);
	if (share->mirrored)
		budget_release(share->host_budget, bytes);
	share->bytes -= bytes;
}

static void
set_in_device(Share *share, bool in_device)
{
	pthread_mutex_lock(&peek_lock);
	share->in_device = in_device;
	pthread_mutex_unlock(&peek_lock);
}

bool
share_begin_peek(Share *share)
{
	pthread_mutex_lock(&peek_lock);
	if (share->in_device)
		return true;
	pthread_mutex_unlock(&peek_lock);
	return false;
}

void
share_end_peek(void)
{
	pthread_mutex_unlock(&peek_lock);
}

static bool
add_bytes(Share *share, uint64_t bytes, Take take)
{
	Device *device = share->device;
	bool reserved;

	if (!take(share->device_budget, bytes))
		return false;
	if (share->mirrored && !take(share->host_budget, bytes))
	{
		budget_release(share->device_budget, bytes);
		return false;
	}
	share->bytes += bytes;
	set_in_device(share, true);
	reserved = device->ops->reserve(device, budget_used(share->device_budget));
	set_in_device(share, false);
	if (!reserved)
		give_back(share, bytes);
	return reserved;
}

static bool
add_buffers(Share *share, uint32_t count, Take take)
{
	if (!take(share->host_budget, (uint64_t) count * share->page_bytes))
		return false;
	share->buffers += count;
	return true;
}

bool
share_admit(Share *share, const SortConfig *config)
{
	uint64_t available =
		smaller(budget_free(config->device_budget), budget_free(config->host_budget));

	*share = (Share){
		.device = config->device,
		.device_budget = config->device_budget,
		.host_budget = config->host_budget,
		.mirrored = config->nlocales > 0 && !config->device->is_host,
		.page_bytes = PAGE_MAX_BYTES,
		.limit = budget_limit(config->device_budget) / 3 * 2,
	};
	if (config->memory_limit != 0)
		share->limit = smaller(share->limit, config->memory_limit);
	if (share->limit < SORT_MIN_MEMORY)
		share->limit = SORT_MIN_MEMORY;
	while (share->page_bytes > PAGE_MIN_BYTES &&
		   share->page_bytes > smaller(share->limit, available) / PAGES_PER_SHARE)
		share->page_bytes /= 2;

	if (add_bytes(share, (uint64_t) SORT_MIN_PAGES * share->page_bytes, budget_admit) &&
		(share->device->is_host || add_buffers(share, MIN_BUFFERS, budget_admit)))
		return true;
	share_release(share);
	return false;
}

bool
share_grow(Share *share, uint64_t bytes)
{
	uint64_t generous = smaller(bytes + bytes / 8, share->limit);

	if (bytes <= share->bytes)
		return true;
	if (bytes > share->limit)
		return false;
	return add_bytes(share, generous - share->bytes, budget_grow) ||
		   add_bytes(share, bytes - share->bytes, budget_grow);
}

void
share_shrink(Share *share, uint64_t bytes)
{
	if (bytes < share->bytes)
		give_back(share, share->bytes - bytes);
}

uint32_t
share_buffers(Share *share, uint32_t count)
{
	/* On the host, buffers come out of the share's bytes. */
	if (share->device->is_host || count <= share->buffers)
		return count;
	for (uint32_t more = count - share->buffers; more > 0; more /= 2)
	{
		if (add_buffers(share, more, budget_grow))
			break;
	}
	return share->buffers;
}

void
share_release(Share *share)
{
	share_shrink(share, 0);
	budget_release(share->host_budget, (uint64_t) share->buffers * share->page_bytes);
	share->buffers = 0;
}
