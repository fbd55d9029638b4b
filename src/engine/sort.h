/*
 * sort.h
 *	  A sort of any size, on any device: the engine as the service sees it.
 *
 * A sort takes pages from its feeders, is finished once, and is then read.
 * Different feeders may be used by different threads at once, but each by one
 * thread at a time.  sort_join(), sort_cancel() and sort_progress() may be
 * called at any time; everything else on the sort needs all feeders idle.
 *
 * No call waits for a client or for another sort.  One that needs disk space
 * returns SORT_NEEDS_SPACE, and is repeated after feeder_grant_space().  After
 * any other failure the sort can only be destroyed.
 */
#ifndef GPUSORT_SORT_H
#define GPUSORT_SORT_H

#include "engine/budget.h"
#include "engine/device.h"

#define SORT_MIN_MEMORY ((uint64_t) 1 << 20)

typedef struct Sort Sort;
typedef struct Feeder Feeder;

typedef struct SortConfig
{
	Device *device;
	Budget *device_budget; /* for the CPU device, the same as host_budget */
	Budget *host_budget;
	uint64_t memory_limit; /* lowers the sort's fair share; 0 leaves it */
	int feeders;		   /* how many are expected, with the leader */
	int threads;		   /* to use even if fewer feeders than this come */
	bool presorted;		   /* the input is runs in order; see feeder_add() */

	/* The locales that the entries' texts refer to. */
	int nlocales;
	const char *locales[SORT_MAX_LOCALES];

	/* For tests; 0 gives the defaults. */
	uint32_t run_rows;	  /* rows in one radix-sorted run */
	uint32_t memory_rows; /* rows in memory at once, which row indices bound */
} SortConfig;

typedef enum SortPhase
{
	PHASE_LOADING,
	PHASE_SORTING,
	PHASE_MERGING,
	PHASE_RETURNING,
} SortPhase;

typedef struct SortProgress
{
	SortPhase phase;
	uint64_t rows;		  /* taken in so far */
	uint64_t runs;		  /* sorted runs, in memory or on disk */
	uint64_t memory;	  /* bytes reserved now */
	uint64_t peak_memory; /* the most bytes in use at once */
	uint64_t disk;		  /* bytes of temporary files */
	uint64_t steps;		  /* keeps rising while a long call is at work */
} SortProgress;

/*
 * Admits a sort, reserving the least with which it can finish.  Fails with
 * SORT_NO_MEMORY or SORT_NO_LOCALE.
 */
extern SortStatus sort_create(const SortConfig *config, Sort **result);

/* Frees the sort and its feeders, and closes their files. */
extern void sort_destroy(Sort *sort);

/* No page that goes in or comes out is larger than this. */
extern uint32_t sort_page_bytes(const Sort *sort);

/* The feeder that the sort was created with, whose file also takes the merges. */
extern Feeder *sort_leader(Sort *sort);

/* Another feeder, or NULL if there is no memory for one or the load is over. */
extern Feeder *sort_join(Sort *sort);

/*
 * Takes a page of entries or values, from 8-aligned memory of sort_page_bytes()
 * that is not trusted.  In a presorted sort, starts_run marks where a run begins.
 * Rows that tie keep their order if they all came through one feeder.
 */
extern SortStatus feeder_add(Feeder *feeder, const SortPage *page, bool starts_run);

/*
 * After SORT_NEEDS_SPACE: the size that the feeder's file must have.  The first
 * grant passes the descriptor, which the sort then owns; later ones pass -1.
 */
extern uint64_t feeder_space_wanted(const Feeder *feeder);
extern SortStatus feeder_grant_space(Feeder *feeder, int fd, uint64_t size);

/*
 * Ends the load and sorts.  Space is asked of the leader.  Without random_access
 * each read must begin at or after the end of the one before.
 */
extern SortStatus sort_finish(Sort *sort, bool random_access);

/* Fills a page with 1 to max_rows rows, from row "first" of the result on. */
extern SortStatus sort_read(Sort *sort, uint64_t first, uint64_t max_rows,
							SortPage *page);

/* Makes running and later calls return SORT_CANCELLED soon. */
extern void sort_cancel(Sort *sort);
extern void sort_progress(Sort *sort, SortProgress *progress);

/* SortProgress.steps alone.  This takes no lock, so a hung call cannot delay it. */
extern uint64_t sort_steps(Sort *sort);

#endif
