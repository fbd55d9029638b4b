/*
 * merge.h
 *	  Merges runs on disk, a window at a time, on the device.
 */
#ifndef GPUSORT_MERGE_H
#define GPUSORT_MERGE_H

#include "engine/run.h"

typedef struct Merge Merge;

typedef struct MergePlan
{
	uint64_t memory;
	int threads;

	/* 1, or 2 for each run's next page too, which lets the threads read together. */
	uint32_t depth;
} MergePlan;

/* The least memory to hold "pages" pages that cost up to page_cost, and go on. */
extern uint64_t merge_memory_needed(const Workshop *shop, uint32_t pages,
									uint64_t page_cost);

/* Merges "ways" runs from the list.  Of rows that tie, earlier runs' come first. */
extern SortStatus merge_open(Workshop *shop, const Run *runs, uint32_t ways,
							 const MergePlan *plan, Merge **result);

/* Writes the whole result as a run. */
extern SortStatus merge_write(Merge *merge, RunWriter *writer);

/* As sort_read(), forward only. */
extern SortStatus merge_read(Merge *merge, uint64_t first, uint64_t max_rows,
							 SortPage *page);
extern void merge_close(Merge *merge);

#endif
