/*
 * sort_internal.h
 *	  The state of a sort, shared by sort.c, feeder.c and passes.c.
 */
#ifndef GPUSORT_SORT_INTERNAL_H
#define GPUSORT_SORT_INTERNAL_H

#include <pthread.h>

#include "engine/merge.h"
#include "engine/share.h"

/* Feeders fill and spill blocks of their own, so none waits for another. */
struct Feeder
{
	Sort *sort;
	BlockList blocks;
	uint64_t cost; /* of the blocks */
	SpillFile file;
	Run *runs;
	Run **runs_end;
};

struct Sort
{
	Workshop shop;
	bool presorted;
	int expected_feeders;
	int min_threads;

	/* Guards the fields down to "progress". */
	pthread_mutex_t lock;
	Share share;
	Feeder *feeders[SORT_MAX_FEEDERS];
	int nfeeders;
	uint64_t charged; /* the part of the share that feeders use or may count on */
	uint64_t cost;	  /* of the blocks in memory */
	uint64_t rows;
	uint32_t blocks;
	SortProgress progress;

	/* Merging, which SORT_NEEDS_SPACE can interrupt between any two merges. */
	Run *runs;
	uint64_t nruns;
	uint32_t ways; /* how many runs one merge can take */
	MergePlan plan;
	Run **next_to_merge;
	uint64_t runs_ahead; /* from next_to_merge on */
	FreeSpace free_space;

	/* The result is the leader's blocks in an order, a merge, or one indexed run. */
	Order *order;
	Merge *merge;
	SortPage *run_buffer;
};

/* feeder.c.  The lock must be held for feeder_create(). */
extern Feeder *feeder_create(Sort *sort);
extern SortStatus feeder_adopt(Feeder *feeder, Feeder *other);
extern SortStatus feeder_spill(Feeder *feeder, int threads);
extern void feeder_destroy(Feeder *feeder);

/* passes.c: merges sort->runs until the result can be read. */
extern SortStatus passes_run(Sort *sort, bool random_access, int threads);

#endif
