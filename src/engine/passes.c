/*
 * passes.c
 *	  Decides which runs to merge, until few enough are left to read from.
 *
 * A result that is read forward only comes straight from the last merge.  One
 * with random access is written out as a single run, as core's tuplesort does.
 * Earlier merges combine neighbours, which keeps the sort stable, and no more of
 * them than it takes to get down to one last merge.
 */
#include "engine/host_memory.h"
#include "engine/sort_internal.h"

/* Finding the next page to read takes a comparison for each way. */
#define MAX_WAYS 512U

/* Pages in a window, beyond the ways' own.  More would only go cold. */
#define WINDOW_PAGES_PER_WAY 2U
#define MIN_WINDOW_PAGES 32U

/* Leaves a fifth for the window, which would otherwise be tiny. */
static bool
merge_fits(const Sort *sort, uint32_t pages, uint32_t buffers, uint64_t page_cost)
{
	return pages < buffers && merge_memory_needed(&sort->shop, pages, page_cost) <=
								  sort->plan.memory / 5 * 4;
}

/* Fits the share to the widest useful merge, or the merge to the share. */
static void
plan_merges(Sort *sort, int threads)
{
	Share *share = &sort->share;
	uint32_t ways = sort->nruns < MAX_WAYS ? (uint32_t) sort->nruns : MAX_WAYS;
	uint32_t depth = threads > 1 ? 2 : 1;
	uint64_t least = (uint64_t) SORT_MIN_PAGES * share->page_bytes;
	uint64_t page_cost = 0;
	uint64_t wanted;
	uint32_t buffers;

	for (const Run *run = sort->runs; run != NULL; run = run->next)
	{
		if (run->max_page_cost > page_cost)
			page_cost = run->max_page_cost;
	}
	wanted = merge_memory_needed(&sort->shop, ways * depth, page_cost) +
			 (ways * WINDOW_PAGES_PER_WAY + MIN_WINDOW_PAGES) * page_cost;

	pthread_mutex_lock(&sort->lock);
	(void) share_grow(share, wanted < share->limit ? wanted : share->limit);
	share_shrink(share, wanted > least ? wanted : least);
	buffers = share_buffers(share, ways * depth + 1);
	sort->plan = (MergePlan){.memory = share->bytes, .threads = threads};
	pthread_mutex_unlock(&sort->lock);

	/* Fewer passes matter more than reading ahead. */
	sort->plan.depth = merge_fits(sort, ways * depth, buffers, page_cost) ? depth : 1;
	while (ways > 2 && !merge_fits(sort, ways, buffers, page_cost))
		ways--;
	sort->ways = ways;
}

/* Replaces "ways" runs at the cursor with their merger. */
static SortStatus
merge_runs(Sort *sort, uint32_t ways, bool indexed)
{
	Run *first = *sort->next_to_merge;
	Run *last = first;
	uint64_t bytes = first->bytes;
	uint64_t pages = first->pages;
	SortStatus status = SORT_OK;
	Merge *merge = NULL;
	RunWriter writer;
	Extent extent;
	Run *merged;

	for (uint32_t i = 1; i < ways; i++)
	{
		last = last->next;
		bytes += last->bytes;
		pages += last->pages;
	}
	bytes = run_space_needed(&sort->shop, bytes, pages);
	if (!free_space_take(&sort->free_space, bytes, &extent) &&
		(status = spill_file_extend(&sort_leader(sort)->file, bytes, &extent)) !=
			SORT_OK)
		return status;

	if ((status = run_writer_open(&writer, &sort->shop, extent, pages, indexed)) ==
			SORT_OK &&
		(status = merge_open(&sort->shop, first, ways, &sort->plan, &merge)) == SORT_OK)
		status = merge_write(merge, &writer);
	merge_close(merge);
	merged = run_writer_close(&writer, status == SORT_OK);
	if (merged == NULL)
		return status;

	merged->next = last->next;
	last->next = NULL;
	for (const Run *run = first; run != NULL; run = run->next)
		free_space_add(&sort->free_space, run->extent);
	runs_free(first);
	*sort->next_to_merge = merged;
	sort->next_to_merge = &merged->next;
	sort->runs_ahead -= ways;
	sort->nruns -= ways - 1;
	return SORT_OK;
}

static SortStatus
open_indexed_run(Sort *sort)
{
	pthread_mutex_lock(&sort->lock);
	share_shrink(&sort->share, sort->shop.page_bytes);
	pthread_mutex_unlock(&sort->lock);
	sort->run_buffer = host_alloc(sort->shop.page_bytes);
	return sort->run_buffer ? SORT_OK : SORT_NO_MEMORY;
}

SortStatus
passes_run(Sort *sort, bool random_access, int threads)
{
	SortStatus status = SORT_OK;

	while (status == SORT_OK)
	{
		uint64_t excess;
		uint32_t ways;

		/* Merged pages may be fuller than any before, so plan each pass anew. */
		if (sort->runs_ahead < 2 || sort->nruns <= sort->ways)
		{
			plan_merges(sort, threads);
			sort->next_to_merge = &sort->runs;
			sort->runs_ahead = sort->nruns;
		}
		if (sort->nruns <= sort->ways)
			break;
		excess = sort->nruns - sort->ways;
		ways = excess < sort->ways ? (uint32_t) excess + 1 : sort->ways;
		if (ways > sort->runs_ahead)
			ways = (uint32_t) sort->runs_ahead;
		status = merge_runs(sort, ways, false);
	}
	if (status != SORT_OK)
		return status;
	if (!random_access)
		return merge_open(&sort->shop, sort->runs, (uint32_t) sort->nruns, &sort->plan,
						  &sort->merge);
	status = merge_runs(sort, (uint32_t) sort->nruns, true);
	return status == SORT_OK ? open_indexed_run(sort) : status;
}
