/*
 * loader.h
 *	  Takes one process's rows for a sort, and decides where they go.
 */
#ifndef GPUSORT_LOADER_H
#define GPUSORT_LOADER_H

#include "port/atomics.h"

#include "client/writer.h"
#include "executor/batch.h"
#include "executor/core_sort.h"
#include "executor/nodes.h"
#include "executor/stash.h"
#include "executor/wide_rows.h"

/* What the reader and EXPLAIN must know of the rows. */
#define LOADED_INEXACT_KEYS 0x01
#define LOADED_WIDE_ROWS 0x02
#define LOADED_UNCHECKED_KEYS 0x04
#define LOADED_BY_FUSED_SCAN 0x08
#define LOADED_SHORT_KEYS 0x10

/* In shared memory, for a load with workers. */
typedef struct SharedLoad
{
	bool has_ticket;
	SortTicket ticket;
	int processes;
	double expected_rows;	  /* of them all */
	pg_atomic_uint32 reach;	  /* of the keys; 0 until some process has chosen it */
	pg_atomic_uint64 arrived; /* rows seen by processes that have not decided */
	pg_atomic_uint64 sent;	  /* rows in the service from workers that are done */
	pg_atomic_uint32 flags;
} SharedLoad;

typedef enum LoaderState
{
	LOADER_UNDECIDED, /* rows wait in the stash */
	LOADER_SENDING,	  /* rows go to the service */
	LOADER_SORTING,	  /* the leader's rows go to core's sort */
	LOADER_REFUSED,	  /* a worker must return its rows through Gather */
} LoaderState;

typedef struct Loader
{
	MemoryContext context;
	TupleDesc desc;
	SortSpec spec;
	double expected_rows;
	bool random_access;
	bool is_leader;
	SharedLoad *shared; /* NULL without workers */

	LoaderState state;
	bool at_end;		   /* the child has no more rows */
	FallbackReason reason; /* may be set before the state follows */
	Stash stash;
	Size stash_limit;
	int64 head_rows;	  /* that are still to go to core's sort before the decision */
	TupleTableSlot *slot; /* for rows from the stash */

	SortClient *client;
	KeyEncoder *encoder;
	KeyColumn *key_columns;
	Batch *stashed; /* takes the stash's rows apart */
	PageWriter writer;
	WideFiles wide_files;
	uint64 rows_sent; /* in the leader, the workers' too once it has finished */
	uint32 flags;

	CoreSort core;
} Loader;

/* The loader and all that it makes live in the current memory context. */
extern Loader *loader_create(PlanState *node, TupleTableSlot *slot, bool is_leader);

/* In the leader: lets up to "workers" workers feed the sort too. */
extern void loader_share(Loader *loader, SharedLoad *shared, int workers);

/*
 * Takes the child's rows, until its end or until the loader is refused.  Rows from
 * a Gather have been counted in shared memory already.
 */
extern void loader_drain(Loader *loader, PlanState *child, bool count_rows);
extern void loader_add_batch(Loader *loader, Batch *batch);

/*
 * After the last row.  The leader's state is then SENDING or SORTING, and a
 * worker's is REFUSED if it still has rows in its stash.
 */
extern void loader_finish(Loader *loader);

/* In the leader: begins core's sort, and sends later rows there. */
extern void loader_fall_back(Loader *loader, FallbackReason reason);

#endif
