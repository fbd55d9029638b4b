/*
 * watchdog.h
 *	  Notices a thread that hangs or crashes, and which GPU it was using.
 */
#ifndef GPUSORT_WATCHDOG_H
#define GPUSORT_WATCHDOG_H

#include <stdint.h>

/* Makes room for so many threads to be watched. */
extern void watchdog_start(int threads);

/* Bracket a piece of work, for the sort with this id or for a chore (0). */
extern void watch_begin(uint64_t sort_id);
extern void watch_end(void);

/* Shows that work outside the engine, which counts its own steps, is getting on. */
extern void watch_step(void);

/* What to blame if the calling thread hangs or crashes: a device, or all GPUs. */
extern void watch_device(int device);
extern void watch_driver(void);

/*
 * For the main thread, every "tick_ms" while there may be work.  Asks to be
 * killed if a piece of work has made no progress for "timeout_ms".
 */
extern void watchdog_tick(uint32_t tick_ms, uint32_t timeout_ms);

/* When a thread last finished some work for a sort, or 0. */
extern int64_t watchdog_last_work(void);

#endif
