/*
 * merge_path.h
 *	  Sorts records with several threads: in runs, which merge path combines.
 */
#ifndef GPUSORT_MERGE_PATH_H
#define GPUSORT_MERGE_PATH_H

#include "engine/device.h"

/* Fewer rows than this are not worth waking another thread for. */
#define MIN_THREAD_ROWS 8192U

typedef struct Runs
{
	Record *records; /* where the result will be */
	Record *spare;
	uint32_t rows;
	int threads;
	Control *control;

	uint32_t count;
	uint32_t length;		/* of all runs but the last, unless there are starts */
	const uint32_t *starts; /* where runs begin that should be in order already */

	/* With two runs or more: make the result an array of the records' indices. */
	bool indices_only;
} Runs;

/* Sets the count and length of even runs that keep the threads busy. */
extern void runs_divide(Runs *runs, uint32_t max_length);

/* Which of the two arrays must hold the input, with its indices ascending. */
extern Record *runs_input(const Runs *runs);

/* If the control is cancelled, both arrays are left holding garbage. */
extern void runs_sort(const Runs *runs);

/* The last of "count" ascending starts that is at or before "row". */
extern uint32_t find_start(const uint32_t *starts, uint32_t count, uint32_t row);

#endif
