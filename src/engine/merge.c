/*
 * merge.c
 *	  Merges runs on disk, a window at a time, on the device.
 *
 * Each run has one current page.  Among the runs with more on disk, the one whose
 * page ends lowest is the one that must be read next, and no unread row can come
 * before the end of that page.  We read on like this while memory lasts.  The end
 * of that lowest page is then the bound, and the window is every row up to it:
 *
 *		run 0	 1 4 7 | 9 12 15		the pages before a bar are used up
 *		run 1	 2 3 8 | 10 11 13		13 is the bound
 *		run 2	 5 6 14					14 and 15 wait for the next window
 *
 * The device combines the window's pieces by merge path.  Only the choice of the
 * bound is made here, and it is made in the true order.  That matters with libc
 * collations, whose runs are not in key order: their windows hold the right rows,
 * and are sorted and repaired like any other blocks.
 */
#include <errno.h>
#include <stdlib.h>

#include "engine/host_memory.h"
#include "engine/merge.h"
#include "engine/parallel.h"
#include "engine/share.h"

/* A page of a run, on the host and on the device. */
typedef struct RunBlock
{
	SortPage *page;
	Block block; /* its rows are those not yet merged */
	uint64_t cost;
} RunBlock;

typedef struct Way
{
	const Run *run;
	uint64_t offset; /* of the first page not yet read */
	RunBlock current;
	RunBlock next;	   /* only at depth 2, and may be empty */
	SortStatus status; /* of reading it, on some thread */
	int error;
	BlockList used; /* earlier pages whose last rows are in the window */
} Way;

struct Merge
{
	Workshop *shop;
	MergePlan plan;
	uint64_t memory; /* for the current and used blocks */
	uint64_t page_cost;
	PageBuffer buffer;

	BlockList window; /* borrows the ways' blocks */
	Order *order;	  /* of the window, once it is needed */
	uint64_t window_start;
	SavedKey bound;
	SavedKey previous_bound;

	uint32_t nways;
	Way ways[];
};

uint64_t
merge_memory_needed(const Workshop *shop, uint32_t pages, uint64_t page_cost)
{
	return (uint64_t) (RUN_WRITING_PAGES + pages) * shop->page_bytes +
		   (pages + 1) * page_cost;
}

static SortStatus
way_read(Merge *merge, Way *way, RunBlock *into)
{
	CheckedPage checked;
	SortStatus status =
		run_read_page(merge->shop, way->run, &way->offset, into->page, &checked);

	if (status != SORT_OK)
		return status;
	into->cost = block_cost(merge->shop, into->page);
	return block_load(merge->shop, &checked, &into->block);
}

static bool
way_has_more(const Way *way)
{
	return way->next.block.page != NULL || way->offset < way->run->bytes;
}

static void
way_read_next(void *arg, uint32_t number)
{
	Merge *merge = arg;
	Way *way = &merge->ways[number];

	if (way->next.block.page == NULL && way_has_more(way) && way->status == SORT_OK)
	{
		way->status = way_read(merge, way, &way->next);
		way->error = errno;
	}
}

/* Replaces the current page, whose block is gone.  Runs tend to need it in turn. */
static SortStatus
way_advance(Merge *merge, Way *way)
{
	RunBlock spent = way->current;

	if (merge->plan.depth == 1)
		return way_read(merge, way, &way->current);
	if (way->next.block.page == NULL)
		parallel_for(merge->plan.threads, merge->nways, way_read_next, merge);
	way->current = way->next;
	way->next = spent;
	errno = way->error;
	return way->status;
}

static const Entry *
way_last_entry(const Way *way)
{
	return page_entry(way->current.page, way->current.page->rows - 1);
}

/* The run to read next, or NULL if all have been read. */
static Way *
lowest_way(Merge *merge)
{
	Way *lowest = NULL;

	for (Way *way = merge->ways; way < merge->ways + merge->nways; way++)
	{
		if (way_has_more(way) &&
			(lowest == NULL || entry_compare(&merge->shop->locales, way_last_entry(way),
											 way_last_entry(lowest)) < 0))
			lowest = way;
	}
	return lowest;
}

/* Reads pages while they fit, and sets *bound to the way that ends the window. */
static SortStatus
read_window(Merge *merge, Way **bound)
{
	uint64_t cost = 0;
	uint64_t rows = 0;
	uint32_t blocks = merge->nways;
	Way *way;

	for (uint32_t i = 0; i < merge->nways; i++)
		cost += merge->ways[i].current.cost;
	while ((way = lowest_way(merge)) != NULL)
	{
		SortStatus status;

		if (way->current.block.rows == 0)
		{
			cost -= way->current.cost;
			block_free(merge->shop, &way->current.block);
		}
		else if (cost + merge->page_cost > merge->memory ||
				 rows >= merge->shop->memory_rows || ++blocks > INDEX_MAX_BLOCKS)
			break;
		else if ((status = blocks_reserve(&way->used, 1)) != SORT_OK)
			return status;
		else
		{
			rows += way->current.block.rows;
			blocks_append(&way->used, &way->current.block);
			way->current.block = (Block){0};
		}
		if ((status = way_advance(merge, way)) != SORT_OK)
			return status;
		cost += way->current.cost;
	}
	*bound = way;
	return SORT_OK;
}

/* How many of the way's unmerged rows come no later than the bound? */
static uint32_t
rows_within(const Merge *merge, const Way *way, const Way *bound)
{
	uint32_t low = 0;
	uint32_t high = way->current.block.rows;

	if (bound == NULL || way == bound)
		return high;
	while (low < high)
	{
		uint32_t middle = low + (high - low) / 2;
		int order = entry_compare(
			&merge->shop->locales,
			page_entry(way->current.page, way->current.block.first_row + middle),
			way_last_entry(bound));

		if (order < 0 || (order == 0 && way < bound))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static SortStatus
add_to_window(Merge *merge, Way *way, uint32_t rows)
{
	BlockList *window = &merge->window;
	uint32_t first = window->count;
	SortStatus status = blocks_reserve(window, way->used.count + 1);

	if (status != SORT_OK)
		return status;
	for (uint32_t i = 0; i < way->used.count; i++)
		blocks_append(window, &way->used.blocks[i]);
	if (rows > 0)
	{
		Block part = way->current.block;

		part.rows = rows;
		blocks_append(window, &part);
		way->current.block.first_row += rows;
		way->current.block.rows -= rows;
	}
	for (uint32_t i = first; i < window->count; i++)
		window->blocks[i].starts_run = i == first;
	return SORT_OK;
}

static void
drop_window(Merge *merge)
{
	Device *device = merge->shop->device;

	if (merge->order != NULL)
		device->ops->free_order(device, merge->order);
	merge->order = NULL;
	for (uint32_t i = 0; i < merge->nways; i++)
		blocks_free(merge->shop, &merge->ways[i].used);
	merge->window_start += merge->window.rows;
	merge->window.count = merge->window.rows = 0;
}

/* The window is empty only after the last row. */
static SortStatus
next_window(Merge *merge)
{
	Way *bound = NULL;
	SortStatus status;

	drop_window(merge);
	status = read_window(merge, &bound);
	for (Way *way = merge->ways; status == SORT_OK && way < merge->ways + merge->nways;
		 way++)
		status = add_to_window(merge, way, rows_within(merge, way, bound));
	merge->previous_bound = merge->bound;
	if (bound != NULL)
		saved_key_set(&merge->bound, way_last_entry(bound));
	return status;
}

static SortStatus
sort_window(Merge *merge)
{
	return blocks_sort(merge->shop, &merge->window, true, merge->plan.threads,
					   &merge->order);
}

SortStatus
merge_open(Workshop *shop, const Run *runs, uint32_t ways, const MergePlan *plan,
		   Merge **result)
{
	Merge *merge = calloc(1, sizeof(Merge) + ways * sizeof(Way));
	uint32_t pages = ways * plan->depth;
	SortStatus status = SORT_OK;
	uint64_t bytes = 0;

	*result = merge;
	if (merge == NULL)
		return SORT_NO_MEMORY;
	merge->shop = shop;
	merge->plan = *plan;
	for (const Run *run = runs; merge->nways < ways; run = run->next)
	{
		merge->ways[merge->nways++].run = run;
		bytes += run->bytes;
		if (run->max_page_cost > merge->page_cost)
			merge->page_cost = run->max_page_cost;
	}
	merge->memory = plan->memory - merge_memory_needed(shop, pages, 0) -
					(pages - ways) * merge->page_cost;
	if (!page_buffer_alloc(shop, pages, bytes, &merge->buffer))
		return SORT_NO_MEMORY;
	for (size_t i = 0; i < pages; i++)
	{
		Way *way = &merge->ways[i % ways];

		(i < ways ? &way->current : &way->next)->page =
			(SortPage *) (merge->buffer.memory + i * shop->page_bytes);
	}
	for (uint32_t i = 0; status == SORT_OK && i < ways; i++)
		status = way_advance(merge, &merge->ways[i]);
	return status;
}

SortStatus
merge_write(Merge *merge, RunWriter *writer)
{
	for (;;)
	{
		SortStatus status = next_window(merge);

		if (status != SORT_OK || merge->window.rows == 0)
			return status;
		if ((status = sort_window(merge)) != SORT_OK ||
			(status = run_writer_add(writer, merge->order)) != SORT_OK)
			return status;
	}
}

/*
 * The device cannot know whether a window's first row ties with the last of the
 * window before, which was that window's bound.
 */
static SortStatus
first_row_ties(Merge *merge, bool *ties)
{
	Device *device = merge->shop->device;
	SortPage *page = host_alloc(merge->shop->page_bytes);
	SortStatus status;

	if (page == NULL)
		return SORT_NO_MEMORY;
	status = device->ops->gather(device, merge->order, PAGE_ENTRIES, 0, 1, page);
	*ties = status == SORT_OK &&
			entry_ties_with(page_entry(page, 0), merge->previous_bound.words);
	host_free(page, merge->shop->page_bytes);
	return status;
}

SortStatus
merge_read(Merge *merge, uint64_t first, uint64_t max_rows, SortPage *page)
{
	Device *device = merge->shop->device;
	SortStatus status = SORT_OK;
	bool ties = false;
	uint32_t start;
	uint32_t left;

	if (first < merge->window_start)
		return SORT_BAD_INPUT;

	/* Windows that are skipped need no sorting. */
	while (first - merge->window_start >= merge->window.rows)
	{
		if ((status = next_window(merge)) != SORT_OK)
			return status;
		if (merge->window.rows == 0)
			return SORT_BAD_INPUT;
	}
	if (merge->order == NULL && (status = sort_window(merge)) != SORT_OK)
		return status;

	start = (uint32_t) (first - merge->window_start);
	left = merge->window.rows - start;
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): sort_window() set it */
	if (start == 0 && first > 0 && merge->order->inexact)
		status = first_row_ties(merge, &ties);
	if (status == SORT_OK)
		status =
			device->ops->gather(device, merge->order, PAGE_ROWS, start,
								max_rows < left ? (uint32_t) max_rows : left, page);
	if (status == SORT_OK && ties)
	{
		uint32_t tail = ((volatile SortPage *) page)->tail;

		if (tail < merge->shop->page_bytes)
			((uint8_t *) page)[tail] = 1;
	}
	return status;
}

void
merge_close(Merge *merge)
{
	if (merge == NULL)
		return;
	drop_window(merge);
	for (uint32_t i = 0; i < merge->nways; i++)
	{
		block_free(merge->shop, &merge->ways[i].current.block);
		block_free(merge->shop, &merge->ways[i].next.block);
	}
	page_buffer_free(merge->shop, &merge->buffer);
	free(merge->window.blocks);
	free(merge);
}
