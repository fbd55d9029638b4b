/*
 * result.h
 *	  A sorted result, read in either direction.
 */
#ifndef GPUSORT_RESULT_H
#define GPUSORT_RESULT_H

#include "executor/loader.h"

/* Rows whose keys tie, in the comparator's order. */
typedef struct TieGroup
{
	CoreSort sort;
	int64 first;
} TieGroup;

/* Where the leading rows of a page lie in it. */
typedef struct RowOffsets
{
	uint64 page_first;
	uint32 known;
	uint32 *offsets;
} RowOffsets;

typedef struct SortResult
{
	/* Rows that follow the current one in its page, and need no more work. */
	uint32 streak;
	const char *next;

	/* The last row returned; begin - 1 before the first, and end after the last. */
	int64 current;
	int64 begin;
	int64 end;
	int64 mark;

	Loader *loader;
	TupleTableSlot *slot;
	bool random_access;
	SortSummary summary;

	const SortPage *page;
	uint64 page_first;

	/* A merge join goes back and forth between the mark and another page or group. */
	RowOffsets offsets[2];
	TieGroup groups[2];
} SortResult;

/* Sorts what a finished loader has.  Rows are returned in the loader's slot. */
extern void result_open(SortResult *result, Loader *loader);
extern TupleTableSlot *result_step(SortResult *result, bool forward);

/* Makes "row" the current one, so that the next step begins beside it. */
extern void result_move(SortResult *result, int64 row);

/* Lets go of all but memory.  It may be called again, and on a zeroed result. */
extern void result_close(SortResult *result);

/* Far enough to hide a miss to DRAM behind the executor's work on a few rows. */
#define PREFETCH_BYTES 2048

/* The forward step when there is a streak.  This runs for nearly every row. */
static inline TupleTableSlot *
result_step_in_streak(SortResult *result)
{
	MinimalTuple tuple = (MinimalTuple) result->next;
	MinimalTupleTableSlot *slot = (MinimalTupleTableSlot *) result->slot;

	__builtin_prefetch(result->next + PREFETCH_BYTES);
	__builtin_prefetch(result->next + PREFETCH_BYTES + 64);
	result->next += MAXALIGN(tuple->t_len);
	result->streak--;
	result->current++;

	/* Unless the parent has changed the slot, it needs only a new pointer. */
	if (unlikely(slot->base.tts_flags & (TTS_FLAG_SHOULDFREE | TTS_FLAG_EMPTY)))
		return ExecStoreMinimalTuple(tuple, result->slot, false);
	slot->base.tts_nvalid = 0;
	slot->off = 0;
	slot->mintuple = tuple;
	slot->minhdr.t_len = tuple->t_len + MINIMAL_TUPLE_OFFSET;
	slot->minhdr.t_data = (HeapTupleHeader) ((char *) tuple - MINIMAL_TUPLE_OFFSET);
	return result->slot;
}

#endif
