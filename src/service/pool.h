/*
 * pool.h
 *	  The sockets, and the threads that serve them.
 */
#ifndef GPUSORT_POOL_H
#define GPUSORT_POOL_H

/* Work for which the main thread must not wait. */
typedef enum Chore
{
	CHORE_APPLY_SETTINGS = 1,
	CHORE_GIVE_BACK = 2,
} Chore;

/* All of these are for the main thread.  This one listens, and starts the pool. */
extern void pool_start(void);

/*
 * Waits up to "timeout_ms" (-1: for ever), and sees to new clients and to those
 * that hang up.  Returns whether the supervisor has something to say.
 */
extern bool pool_attend(int timeout_ms, bool pausing);

extern void pool_order(Chore chore);

/* Is there a client or a chore that the pool has not finished with? */
extern bool pool_is_busy(void);

#endif
