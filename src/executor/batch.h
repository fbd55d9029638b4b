/*
 * batch.h
 *	  Takes stored tuples apart a column at a time, and makes the sort's rows.
 */
#ifndef GPUSORT_BATCH_H
#define GPUSORT_BATCH_H

#include "access/htup_details.h"

#include "keys/keys.h"

#define BATCH_ROWS KEY_BATCH_ROWS

/* One attribute of the tuples. */
typedef struct BatchColumn
{
	int16 length;
	bool by_value;
	uint8 alignment; /* in bytes */
	bool has_nulls;	 /* if not, "nulls" is not set */

	/* These have BATCH_ROWS elements, or are NULL if the column is not needed. */
	Datum *values;
	bool *nulls;
} BatchColumn;

typedef struct Batch
{
	/* The caller fills these.  Lengths are those of heap tuples. */
	int rows;
	HeapTupleHeader tuples[BATCH_ROWS];
	uint32 lengths[BATCH_ROWS];

	/* Memory that the next batches will read; see batch_prefetch(). */
	const char *upcoming;
	const char *upcoming_end;

	TupleDesc desc;
	int ncolumns; /* up to the last one needed */
	BatchColumn *columns;

	/* The columns of a row, or NULL if a row is a copy of its tuple. */
	int noutputs;
	BatchColumn **outputs;
	bool row_has_nulls[BATCH_ROWS];
	uint16 infomask;

	/* The length of each row as a minimal tuple; set by batch_deform(). */
	uint32 row_lengths[BATCH_ROWS];
} Batch;

/*
 * "projection" has the attribute number of each column of the rows, or is NULL.
 * The first nkeys columns named in "keys" are needed too.
 */
extern Batch *batch_create(TupleDesc desc, const AttrNumber *projection, int noutputs,
						   const AttrNumber *keys, int nkeys);

/* Fills a batch with up to BATCH_ROWS minimal tuples. */
extern void batch_fill(Batch *batch, const MinimalTuple *tuples, int count);
extern void batch_deform(Batch *batch);

/* A sort column, numbered as in the rows, from row "first" of the batch on. */
extern KeyColumn batch_key_column(const Batch *batch, AttrNumber key, int first);

/* Writes a row, with its padding, to MAXALIGN(row_lengths[row]) bytes. */
extern void batch_write_row(const Batch *batch, int row, char *to);

/* Called for each row, so that the fetches overlap with the work on it. */
static inline void
batch_prefetch(Batch *batch)
{
	if (batch->upcoming < batch->upcoming_end)
	{
		for (size_t line = 0; line < 3; line++)
			__builtin_prefetch(batch->upcoming + line * 64, 0, 2);
		batch->upcoming += (size_t) 3 * 64;
	}
}

#endif
