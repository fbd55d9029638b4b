/*
 * sort.c
 *	  A sort of any size, on any device, from admission to the last read.
 *
 * If no feeder had to spill, the leader takes over all blocks and the device
 * sorts them as one order.  Otherwise what is left in memory becomes a last run,
 * and the runs are merged.
 */
#include <sched.h>
#include <stdlib.h>

#include "engine/host_memory.h"
#include "engine/sort_internal.h"

/*
 * Runs have a maximum size, so that merge path is at work in every large sort,
 * and no single step of a device delays a cancel.
 */
#define DEFAULT_RUN_ROWS (1U << 22)

/* With the pages that no limit refuses, this stays below 2^31. */
#define MAX_MEMORY_ROWS (1U << 30)

SortStatus
sort_create(const SortConfig *config, Sort **result)
{
	Sort *sort = calloc(1, sizeof(Sort));
	SortStatus status = SORT_NO_MEMORY;

	*result = NULL;
	if (sort == NULL)
		return status;
	pthread_mutex_init(&sort->lock, NULL);
	sort->presorted = config->presorted;
	sort->min_threads = config->threads > 1 ? config->threads : 1;
	sort->shop.device = config->device;
	sort->shop.run_rows = config->run_rows ? config->run_rows : DEFAULT_RUN_ROWS;
	sort->shop.memory_rows =
		config->memory_rows && config->memory_rows < MAX_MEMORY_ROWS
			? config->memory_rows
			: MAX_MEMORY_ROWS;
	if (share_admit(&sort->share, config))
	{
		uint64_t most_feeders =
			sort->share.limit / sort->share.page_bytes / FEEDER_MIN_PAGES;

		sort->shop.page_bytes = sort->share.page_bytes;
		sort->expected_feeders = (uint64_t) config->feeders < most_feeders
									 ? config->feeders
									 : (int) most_feeders;
		if (!locales_open(&sort->shop.locales, config->nlocales, config->locales))
			status = SORT_NO_LOCALE;
		else if (feeder_create(sort) != NULL)
			status = SORT_OK;
	}
	if (status == SORT_OK)
		*result = sort;
	else
		sort_destroy(sort);
	return status;
}

void
sort_destroy(Sort *sort)
{
	Device *device = sort->shop.device;

	if (sort->order != NULL)
		device->ops->free_order(device, sort->order);
	merge_close(sort->merge);
	if (sort->run_buffer != NULL)
		host_free(sort->run_buffer, sort->shop.page_bytes);
	runs_free(sort->runs);
	free(sort->free_space.extents);
	for (int i = 0; i < sort->nfeeders; i++)
		feeder_destroy(sort->feeders[i]);
	locales_close(&sort->shop.locales);
	share_release(&sort->share);
	pthread_mutex_destroy(&sort->lock);
	free(sort);
}

uint32_t
sort_page_bytes(const Sort *sort)
{
	return sort->shop.page_bytes;
}

Feeder *
sort_leader(Sort *sort)
{
	return sort->feeders[0];
}

Feeder *
sort_join(Sort *sort)
{
	Feeder *feeder = NULL;

	pthread_mutex_lock(&sort->lock);
	if (sort->progress.phase == PHASE_LOADING)
		feeder = feeder_create(sort);
	pthread_mutex_unlock(&sort->lock);
	return feeder;
}

static void
enter_phase(Sort *sort, SortPhase phase)
{
	pthread_mutex_lock(&sort->lock);
	sort->progress.phase = phase;
	pthread_mutex_unlock(&sort->lock);
}

static SortStatus
sort_in_memory(Sort *sort, int threads)
{
	const BlockList *blocks = &sort_leader(sort)->blocks;
	SortStatus status = SORT_OK;

	if (blocks->count > 0)
		status =
			blocks_sort(&sort->shop, blocks, sort->presorted, threads, &sort->order);

	pthread_mutex_lock(&sort->lock);
	share_shrink(&sort->share,
				 sort->cost + (uint64_t) RUN_WRITING_PAGES * sort->shop.page_bytes);
	if (sort->order != NULL)
		sort->progress.runs = sort->order->runs;
	pthread_mutex_unlock(&sort->lock);
	return status;
}

/* Spills what is left, and lists all runs in the order of their feeders. */
static SortStatus
collect_runs(Sort *sort, int threads)
{
	Feeder *leader = sort_leader(sort);
	SortStatus status = leader->blocks.count ? feeder_spill(leader, threads) : SORT_OK;
	Run **end = &sort->runs;

	if (status != SORT_OK)
		return status;
	for (int i = 0; i < sort->nfeeders; i++)
	{
		*end = sort->feeders[i]->runs;
		sort->feeders[i]->runs = NULL;
		for (; *end != NULL; end = &(*end)->next)
			sort->nruns++;
	}

	pthread_mutex_lock(&sort->lock);
	sort->progress.phase = PHASE_MERGING;
	pthread_mutex_unlock(&sort->lock);
	return SORT_OK;
}

SortStatus
sort_finish(Sort *sort, bool random_access)
{
	SortStatus status = SORT_OK;
	int threads;

	if (sort->progress.phase == PHASE_RETURNING)
		return SORT_BAD_INPUT;
	if (control_cancelled(&sort->shop.control))
		return SORT_CANCELLED;
	if (sort->progress.phase == PHASE_LOADING)
	{
		enter_phase(sort, PHASE_SORTING);
		for (int i = 1; status == SORT_OK && i < sort->nfeeders; i++)
			status = feeder_adopt(sort_leader(sort), sort->feeders[i]);
	}

	threads = sort->nfeeders > sort->min_threads ? sort->nfeeders : sort->min_threads;
	if (status == SORT_OK && sort->progress.phase == PHASE_SORTING)
		status = sort->progress.runs == 0 ? sort_in_memory(sort, threads)
										  : collect_runs(sort, threads);
	if (status == SORT_OK && sort->progress.phase == PHASE_MERGING)
		status = passes_run(sort, random_access, threads);
	if (status == SORT_OK)
		enter_phase(sort, PHASE_RETURNING);
	return status;
}

SortStatus
sort_read(Sort *sort, uint64_t first, uint64_t max_rows, SortPage *page)
{
	Device *device = sort->shop.device;

	if (sort->progress.phase != PHASE_RETURNING || first >= sort->progress.rows ||
		max_rows == 0)
		return SORT_BAD_INPUT;
	if (control_cancelled(&sort->shop.control))
		return SORT_CANCELLED;
	if (max_rows > sort->progress.rows - first)
		max_rows = sort->progress.rows - first;

	if (sort->order != NULL)
		return device->ops->gather(device, sort->order, PAGE_ROWS, (uint32_t) first,
								   (uint32_t) max_rows, page);
	if (sort->merge != NULL)
		return merge_read(sort->merge, first, max_rows, page);
	return run_read_rows(&sort->shop, sort->runs, sort->run_buffer, first, max_rows,
						 page);
}

void
sort_cancel(Sort *sort)
{
	__atomic_store_n(&sort->shop.control.cancelled, 1, __ATOMIC_RELAXED);
}

/* Never waits for a device.  Whoever else holds the lock is about to let go. */
void
sort_progress(Sort *sort, SortProgress *progress)
{
	bool locked;

	while (!(locked = pthread_mutex_trylock(&sort->lock) == 0) &&
		   !share_begin_peek(&sort->share))
		sched_yield();
	*progress = sort->progress;
	progress->memory = sort->share.bytes;
	if (locked)
		pthread_mutex_unlock(&sort->lock);
	else
		share_end_peek();
	progress->steps = sort_steps(sort);
}

uint64_t
sort_steps(Sort *sort)
{
	return __atomic_load_n(&sort->shop.control.steps, __ATOMIC_RELAXED);
}
