/*
 * stash.c
 *	  A queue of minimal tuples in backend memory.
 */
#include "postgres.h"

#include "executor/stash.h"

#define FIRST_CHUNK_BYTES 4096
#define MAX_CHUNK_BYTES 65536

typedef struct StashChunk
{
	struct StashChunk *next;
	Size size;
	Size used;
	char data[FLEXIBLE_ARRAY_MEMBER];
} StashChunk;

char *
stash_add(Stash *stash, uint32 length)
{
	StashChunk *chunk = stash->last;
	Size bytes = MAXALIGN(length);

	/* An emptied stash keeps its last chunk, which is in the cache. */
	if (stash->rows == 0 && chunk != NULL && chunk == stash->first)
		chunk->used = stash->read = 0;
	if (chunk == NULL || bytes > chunk->size - chunk->used)
	{
		Size size = chunk ? Min(chunk->size * 2, MAX_CHUNK_BYTES) : FIRST_CHUNK_BYTES;

		size = Max(size, bytes);
		chunk = MemoryContextAllocHuge(stash->context, sizeof(StashChunk) + size);
		*chunk = (StashChunk){.size = size};
		*(stash->last ? &stash->last->next : &stash->first) = chunk;
		stash->last = chunk;
	}
	chunk->used += bytes;
	stash->bytes += bytes;
	stash->rows++;
	return chunk->data + chunk->used - bytes;
}

int
stash_take(Stash *stash, MinimalTuple *tuples, int max)
{
	StashChunk *chunk = stash->first;
	int count = 0;

	if (stash->rows == 0)
		return 0;
	while (stash->read == chunk->used)
	{
		stash->first = chunk->next;
		stash->read = 0;
		pfree(chunk);
		chunk = stash->first;
	}
	for (; count < max && stash->read < chunk->used; count++)
	{
		tuples[count] = (MinimalTuple) (chunk->data + stash->read);
		stash->read += MAXALIGN(tuples[count]->t_len);
		stash->bytes -= MAXALIGN(tuples[count]->t_len);
	}
	stash->rows -= count;
	return count;
}

int
stash_peek(const Stash *stash, MinimalTuple *tuples, int max)
{
	Size at = stash->read;
	int count = 0;

	for (StashChunk *chunk = stash->first; chunk != NULL; chunk = chunk->next, at = 0)
	{
		for (; count < max && at < chunk->used; count++)
		{
			tuples[count] = (MinimalTuple) (chunk->data + at);
			at += MAXALIGN(tuples[count]->t_len);
		}
	}
	return count;
}
