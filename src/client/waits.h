/*
 * waits.h
 *	  Waiting, in a way that can be cancelled and shows in pg_stat_activity.
 */
#ifndef GPUSORT_WAITS_H
#define GPUSORT_WAITS_H

typedef enum WaitKind
{
	WAIT_CONNECT,
	WAIT_LOAD,
	WAIT_SORT,
	WAIT_READ,
	WAIT_SUPERVISOR,
} WaitKind;

/* Waits for the latch, for the socket unless it is -1, and for the time unless -1. */
extern void wait_for_event(WaitKind kind, int socket, int64 timeout_ms);

#endif
