/*
 * stash.h
 *	  A queue of minimal tuples in backend memory.
 */
#ifndef GPUSORT_STASH_H
#define GPUSORT_STASH_H

#include "access/htup_details.h"

/* Starts zeroed, but for the context. */
typedef struct Stash
{
	MemoryContext context;
	struct StashChunk *first;
	struct StashChunk *last;
	Size read; /* bytes taken from the first chunk */
	int64 rows;
	Size bytes;
} Stash;

/* Returns MAXALIGN(length) bytes, which the caller fills with a tuple. */
extern char *stash_add(Stash *stash, uint32 length);

/*
 * Takes up to "max" tuples, and returns how many.  They are valid until the next
 * call on the stash, which is also when their memory is freed.
 */
extern int stash_take(Stash *stash, MinimalTuple *tuples, int max);

/* Lists up to "max" of the first tuples without taking them, and returns how many. */
extern int stash_peek(const Stash *stash, MinimalTuple *tuples, int max);

#endif
