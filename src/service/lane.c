/*
 * lane.c
 *	  The slots that one connection shares with the service.
 *
 * Each lane is a memfd of its own, so a client can map no slots but its own, and
 * memory goes back by closing whole files.  The size is sealed, as a backend that
 * touched a truncated mapping would take the cluster down with SIGBUS.  Filling
 * and pinning a lane takes milliseconds, so free ones are kept warm.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/protocol.h"
#include "engine/host_memory.h"
#include "service/lane.h"

/* Free lanes may take up this fraction of the budget. */
#define WARM_SHARE 8

Budget host_budget;

static pthread_mutex_t free_lock = PTHREAD_MUTEX_INITIALIZER;
static Lane *free_lanes;
static uint64_t free_bytes;

/* Apart from free_lock, because shrinking the engine's cache takes time. */
static pthread_mutex_t total_lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t total_bytes;

static atomic_bool retire_addresses;

void
lanes_retire_addresses(void)
{
	retire_addresses = true;
}

/* The engine's cache of memory may fill what the lanes leave of the budget. */
static void
account(int64_t change)
{
	int64_t rest;

	pthread_mutex_lock(&total_lock);
	total_bytes += change;
	rest = (int64_t) budget_limit(&host_budget) - total_bytes;
	host_memory_set_limit(rest > 0 ? (uint64_t) rest : 0);
	pthread_mutex_unlock(&total_lock);
}

static void
destroy(Lane *lane)
{
	if (lane->pinned_by != NULL)
		lane->pinned_by->ops->unpin(lane->pinned_by, lane->memory);
	if (lane->pinned_by != NULL && retire_addresses)
		(void) mmap(lane->memory, lane->bytes, PROT_NONE,
					MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	else if (lane->memory != MAP_FAILED)
		munmap(lane->memory, lane->bytes);
	if (lane->fd >= 0)
		close(lane->fd);
	budget_release(&host_budget, lane->bytes);
	account(-(int64_t) lane->bytes);
	free(lane);
}

static Lane *
create(size_t bytes, bool needed)
{
	Lane *lane = malloc(sizeof(Lane));

	if (lane == NULL || !(needed ? budget_admit : budget_grow)(&host_budget, bytes))
	{
		free(lane);
		return NULL;
	}
	account((int64_t) bytes);
	*lane = (Lane){.memory = MAP_FAILED, .bytes = bytes};
	lane->fd = memfd_create("gpusort-lane", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (lane->fd >= 0 && fallocate(lane->fd, 0, 0, (off_t) bytes) == 0 &&
		fcntl(lane->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
		lane->memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
							MAP_SHARED | MAP_POPULATE, lane->fd, 0);
	if (lane->memory != MAP_FAILED)
		return lane;
	destroy(lane);
	return NULL;
}

static Lane *
take_warm(size_t bytes)
{
	Lane **link = &free_lanes;
	Lane *lane;

	pthread_mutex_lock(&free_lock);
	while (*link != NULL && (*link)->bytes != bytes)
		link = &(*link)->next;
	lane = *link;
	if (lane != NULL)
	{
		*link = lane->next;
		free_bytes -= bytes;
	}
	pthread_mutex_unlock(&free_lock);
	return lane;
}

Lane *
lane_acquire(uint32_t page_bytes, Device *device, bool needed)
{
	size_t bytes = (size_t) LANE_SLOTS * page_bytes;
	Lane *lane = take_warm(bytes);

	if (lane == NULL)
		lane = create(bytes, needed);
	if (lane == NULL && lanes_give_back())
		lane = create(bytes, needed);

	if (lane != NULL && lane->pinned_by == NULL && !device->is_host &&
		device->ops->pin(device, lane->memory, bytes))
		lane->pinned_by = device;
	return lane;
}

void
lane_release(Lane *lane)
{
	uint64_t limit = budget_limit(&host_budget);
	bool keep;

	pthread_mutex_lock(&free_lock);
	keep = free_bytes + lane->bytes <= limit / WARM_SHARE &&
		   budget_used(&host_budget) <= limit;
	if (keep)
	{
		lane->next = free_lanes;
		free_lanes = lane;
		free_bytes += lane->bytes;
	}
	pthread_mutex_unlock(&free_lock);
	if (!keep)
		destroy(lane);
}

bool
lanes_give_back(void)
{
	Lane *lanes;

	pthread_mutex_lock(&free_lock);
	lanes = free_lanes;
	free_lanes = NULL;
	free_bytes = 0;
	pthread_mutex_unlock(&free_lock);

	if (lanes == NULL)
		return false;
	while (lanes != NULL)
	{
		Lane *next = lanes->next;

		destroy(lanes);
		lanes = next;
	}
	return true;
}

void
host_budget_set_limit(uint64_t bytes)
{
	bool lowered = bytes < budget_limit(&host_budget);

	budget_set_limit(&host_budget, bytes);
	if (lowered)
		lanes_give_back();
	account(0);
}
