/*
 * sample.c
 *	  Uses a loader's stash as the sample that decides how far its keys go.
 *
 * All keys of a sort must have one reach, so in a parallel load the choice of the
 * first process to make one holds for the others.
 */
#include "postgres.h"

#include "executor/sample.h"

typedef struct StashSample
{
	const Loader *loader;
	int ncolumns;
	MinimalTuple *tuples;
} StashSample;

/* A reach has a column at least, so its word is never 0. */
typedef union SharedReach
{
	KeyReach reach;
	uint32 word;
} SharedReach;

static_assert(sizeof(KeyReach) == sizeof(uint32));

static int
read_stash(const KeySample *sample, int first, KeyColumn *columns)
{
	const StashSample *source = sample->source;
	Batch *batch = source->loader->stashed;

	batch_fill(batch, source->tuples + first, Min(sample->rows - first, BATCH_ROWS));
	batch_deform(batch);
	for (int i = 0; i < source->ncolumns; i++)
		columns[i] =
			batch_key_column(batch, source->loader->spec.keys->sortColIdx[i], 0);
	return batch->rows;
}

static KeyReach
choose_reach(Loader *loader)
{
	const SharedLoad *shared = loader->shared;
	int rows = (int) Min(loader->stash.rows, KEY_SAMPLE_ROWS);
	StashSample source = {loader, key_encoder_properties(loader->encoder)->columns,
						  palloc(rows * sizeof(MinimalTuple))};
	KeySample sample = {
		.rows = stash_peek(&loader->stash, source.tuples, rows),
		.total_rows = shared != NULL ? shared->expected_rows : loader->expected_rows,
		.processes = shared != NULL ? shared->processes : 1,
		.read = read_stash,
		.source = &source,
	};
	KeyReach reach;

	sample.total_rows = Max(sample.total_rows, (double) loader->stash.rows);
	reach = key_choose_reach(loader->encoder, &sample);
	pfree(source.tuples);
	return reach;
}

void
sample_settle_reach(Loader *loader)
{
	SharedLoad *shared = loader->shared;
	SharedReach settled = {.word =
							   shared != NULL ? pg_atomic_read_u32(&shared->reach) : 0};

	if (settled.word == 0)
	{
		SharedReach own = {.reach = choose_reach(loader)};

		if (shared == NULL ||
			pg_atomic_compare_exchange_u32(&shared->reach, &settled.word, own.word))
			settled = own;
	}
	key_encoder_set_reach(loader->encoder, settled.reach);
}
