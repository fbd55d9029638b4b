/*
 * shared.h
 *	  The little that gpusort keeps in the server's shared memory.
 */
#ifndef GPUSORT_SHARED_H
#define GPUSORT_SHARED_H

#include "port/atomics.h"

#include "client/client.h"

typedef enum Counter
{
	COUNTER_CPU_SORTS,
	COUNTER_GPU_SORTS,
	COUNTER_ROWS,
	COUNTER_MICROSECONDS,
	COUNTER_SPILLS,
	COUNTER_SPILL_BYTES,
	COUNTER_SERVICE_FAILURES,
	COUNTER_GPU_FAULTS,
	COUNTER_FALLBACKS, /* plus a FallbackReason */
} Counter;

#define COUNTERS (COUNTER_FALLBACKS + FALLBACK_REASONS)

/* Why the service is not being started for now. */
typedef enum Outage
{
	OUTAGE_NO_WORKER_SLOT,
	OUTAGE_CANNOT_START,
	OUTAGE_FAILED,
	OUTAGE_VERSION,
} Outage;

/* Starts zeroed.  Times are those of clock_ms(), or 0. */
typedef struct SharedState
{
	pg_atomic_uint64 supervisor_latch; /* its address, while one runs */
	pg_atomic_uint64 start_asked_at;
	pg_atomic_uint64 outage_until;
	pg_atomic_uint64 outage;
	pg_atomic_uint64 doubted_since; /* the service has been silent since then */
	pg_atomic_uint64 stats_reset;	/* a TimestampTz */
	pg_atomic_uint64 counters[COUNTERS];
} SharedState;

/* NULL if the server has no shared memory left. */
extern SharedState *shared_state(void);

extern void stats_count(Counter counter, uint64 amount);

#endif
