/*
 * parallel.h
 *	  Spreads a loop over a pool of threads that all sorts share.
 */
#ifndef GPUSORT_PARALLEL_H
#define GPUSORT_PARALLEL_H

#include <stdint.h>

typedef void (*ParallelTask)(void *arg, uint32_t task);

/* How many cores the process may use, by its affinity and its cgroup's quota. */
extern int parallel_cores(void);

/*
 * Runs tasks 0 to count - 1 on at most "threads" threads, and returns when all
 * are done.  The caller's thread is one of them, so a busy pool delays nothing,
 * and a task may call this again.
 */
extern void parallel_for(int threads, uint32_t count, ParallelTask task, void *arg);

#endif
