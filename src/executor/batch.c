/*
 * batch.c
 *	  Takes stored tuples apart a column at a time, and makes the sort's rows.
 *
 * Going down a column decides its width and alignment once for the batch, and
 * lets the processor wait for many tuples' cache lines at once.  Rows are minimal
 * tuples, so that the node can return them where they lie.  Values are copied
 * as they are stored: short, compressed, or as TOAST pointers.
 */
#include "postgres.h"

#include "compat.h"
#include "executor/batch.h"

#define PLAIN_HEADER_BYTES MAXALIGN(SizeofMinimalTupleHeader)

static uint8
alignment_bytes(char align)
{
	return att_align_nominal(1, align);
}

static BatchColumn *
need_column(Batch *batch, AttrNumber attnum)
{
	BatchColumn *column = &batch->columns[attnum - 1];

	if (column->values == NULL)
	{
		column->values = palloc(BATCH_ROWS * sizeof(Datum));
		column->nulls = palloc(BATCH_ROWS * sizeof(bool));
	}
	batch->ncolumns = Max(batch->ncolumns, attnum);
	return column;
}

Batch *
batch_create(TupleDesc desc, const AttrNumber *projection, int noutputs,
			 const AttrNumber *keys, int nkeys)
{
	Batch *batch = palloc0(sizeof(Batch));

	batch->desc = desc;
	batch->columns = palloc0(desc->natts * sizeof(BatchColumn));
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		batch->columns[i].length = attribute->attlen;
		batch->columns[i].by_value = attribute->attbyval;
		batch->columns[i].alignment = alignment_bytes(attribute->attalign);
	}
	if (projection == NULL)
	{
		for (int i = 0; i < nkeys; i++)
			need_column(batch, keys[i]);
		return batch;
	}
	batch->noutputs = noutputs;
	batch->outputs = palloc(noutputs * sizeof(BatchColumn *));
	for (int i = 0; i < noutputs; i++)
	{
		batch->outputs[i] = need_column(batch, projection[i]);
		if (batch->outputs[i]->length < 0)
			batch->infomask = HEAP_HASVARWIDTH;
	}
	return batch;
}

/* How many leading attributes of the tuple are stored, and not NULL? */
static inline int
leading_values(HeapTupleHeader tuple)
{
	int stored = HeapTupleHeaderGetNatts(tuple);
	int count = 0;

	if (!(tuple->t_infomask & HEAP_HASNULL))
		return stored;
	while (count < stored && !att_isnull(count, tuple->t_bits))
		count++;
	return count;
}

static pg_attribute_always_inline uint32
value_bytes(int length, Datum value)
{
	return att_addlength_datum(0, length, value);
}

/* Reads a column that has the same offset in every tuple. */
static pg_attribute_always_inline void
read_fixed(Datum *values, char *const *data, int rows, uint32 offset, bool by_value,
		   int length)
{
	for (int i = 0; i < rows; i++)
		values[i] = fetch_att(data[i] + offset, by_value, length);
}

static void
read_fixed_column(const BatchColumn *column, char *const *data, int rows, uint32 offset)
{
	if (!column->by_value)
		read_fixed(column->values, data, rows, offset, false, 0);
	else if (column->length == sizeof(Datum))
		read_fixed(column->values, data, rows, offset, true, sizeof(Datum));
	else if (column->length == sizeof(int32))
		read_fixed(column->values, data, rows, offset, true, sizeof(int32));
	else
		read_fixed(column->values, data, rows, offset, true, column->length);
}

/* Steps each tuple's pointer over a column, and reads it if it is needed. */
static pg_attribute_always_inline void
walk_column(Batch *batch, int index, char **data, int length, bool may_be_null)
{
	BatchColumn column = batch->columns[index];
	bool has_nulls = false;

	for (int i = 0; i < batch->rows; i++)
	{
		HeapTupleHeader tuple = batch->tuples[i];
		Datum value = 0;
		bool isnull = false;

		if (may_be_null && index >= (int) HeapTupleHeaderGetNatts(tuple))
		{
			if (column.values != NULL)
				value = getmissingattr(batch->desc, index + 1, &isnull);
		}
		else if (may_be_null && (tuple->t_infomask & HEAP_HASNULL) &&
				 att_isnull(index, tuple->t_bits))
			isnull = true;
		else
		{
			char *at = data[i];

			/* Padding is zeros, and a short header never is. */
			if (length != -1 || !VARATT_NOT_PAD_BYTE(at))
				at += TYPEALIGN(column.alignment, at) - (uintptr_t) at;
			value = fetch_att(at, length > 0 && column.by_value, length);
			data[i] = at + value_bytes(length, value);
		}
		if (column.values != NULL)
			column.values[i] = value;
		if (may_be_null && column.values != NULL)
			column.nulls[i] = isnull;
		has_nulls |= isnull;
	}
	batch->columns[index].has_nulls = has_nulls;
}

static inline bool
is_null(const BatchColumn *column, int row)
{
	return column->has_nulls && column->nulls[row];
}

static inline uint32
align_value(const BatchColumn *column, Datum value, uint32 offset)
{
	if (column->length == -1 && VARATT_IS_1B(DatumGetPointer(value)))
		return offset;
	return TYPEALIGN(column->alignment, offset);
}

static inline uint32
header_bytes(const Batch *batch, bool with_nulls)
{
	if (!with_nulls)
		return PLAIN_HEADER_BYTES;
	return MAXALIGN(SizeofMinimalTupleHeader + BITMAPLEN(batch->noutputs));
}

/* INSERT stores a row as it is, so only one with a NULL may have a bitmap. */
static void
find_null_rows(Batch *batch)
{
	memset(batch->row_has_nulls, 0, sizeof(batch->row_has_nulls));
	for (int i = 0; i < batch->noutputs; i++)
	{
		const BatchColumn *column = batch->outputs[i];

		for (int row = 0; column->has_nulls && row < batch->rows; row++)
			batch->row_has_nulls[row] |= column->nulls[row];
	}
}

static void
measure_rows(Batch *batch)
{
	uint32 *lengths = batch->row_lengths;
	uint32 common = 0;
	int next = 0;

	find_null_rows(batch);
	for (; next < batch->noutputs; next++)
	{
		const BatchColumn *column = batch->outputs[next];

		if (column->length < 0 || column->has_nulls)
			break;
		common = TYPEALIGN(column->alignment, common) + column->length;
	}
	for (int i = 0; i < BATCH_ROWS; i++)
		lengths[i] = header_bytes(batch, batch->row_has_nulls[i]) + common;

	for (; next < batch->noutputs; next++)
	{
		const BatchColumn column = *batch->outputs[next];

		for (int i = 0; i < batch->rows; i++)
		{
			if (!is_null(&column, i))
				lengths[i] = align_value(&column, column.values[i], lengths[i]) +
							 value_bytes(column.length, column.values[i]);
		}
	}
}

void
batch_fill(Batch *batch, const MinimalTuple *tuples, int count)
{
	for (int i = 0; i < count; i++)
	{
		batch->tuples[i] =
			(HeapTupleHeader) ((char *) tuples[i] - MINIMAL_TUPLE_OFFSET);
		batch->lengths[i] = tuples[i]->t_len + MINIMAL_TUPLE_OFFSET;
	}
	batch->rows = count;
}

void
batch_deform(Batch *batch)
{
	char *data[BATCH_ROWS];
	int rows = batch->rows;
	int plain = batch->ncolumns; /* columns before the first NULL of any tuple */
	uint32 offset = 0;
	int next = 0;

	for (int i = 0; i < rows; i++)
	{
		HeapTupleHeader tuple = batch->tuples[i];
		int leading = leading_values(tuple);

		data[i] = (char *) tuple + tuple->t_hoff;
		plain = Min(plain, leading);
	}
	for (; next < plain && batch->columns[next].length > 0; next++)
	{
		BatchColumn *column = &batch->columns[next];

		offset = TYPEALIGN(column->alignment, offset);
		column->has_nulls = false;
		if (column->values != NULL)
			read_fixed_column(column, data, rows, offset);
		offset += column->length;
	}
	for (int i = 0; next < batch->ncolumns && i < rows; i++)
		data[i] += offset;
	for (; next < batch->ncolumns; next++)
	{
		if (next < plain && batch->columns[next].length == -1)
			walk_column(batch, next, data, -1, false);
		else
			walk_column(batch, next, data, batch->columns[next].length, true);
	}

	if (batch->outputs != NULL)
		measure_rows(batch);
	else
	{
		for (int i = 0; i < rows; i++)
			batch->row_lengths[i] = batch->lengths[i] - MINIMAL_TUPLE_OFFSET;
	}
}

KeyColumn
batch_key_column(const Batch *batch, AttrNumber key, int first)
{
	const BatchColumn *column =
		batch->outputs ? batch->outputs[key - 1] : &batch->columns[key - 1];

	return (KeyColumn){column->values + first,
					   column->has_nulls ? column->nulls + first : NULL};
}

static pg_attribute_always_inline void
form_row(const Batch *batch, int row, char *to, bool with_nulls)
{
	MinimalTuple tuple = (MinimalTuple) to;
	uint32 offset = header_bytes(batch, with_nulls);
	int noutputs = batch->noutputs;

	memset(to, 0, offset);
	tuple->t_infomask2 = noutputs;
	tuple->t_infomask = batch->infomask | (with_nulls ? HEAP_HASNULL : 0) |
						(batch->tuples[row]->t_infomask & HEAP_HASEXTERNAL);
	tuple->t_hoff = offset + MINIMAL_TUPLE_OFFSET;

	for (int i = 0; i < noutputs; i++)
	{
		const BatchColumn *column = batch->outputs[i];
		Datum value = column->values[row];
		uint32 bytes;

		if (with_nulls && is_null(column, row))
			continue;
		if (with_nulls)
			tuple->t_bits[i / 8] |= 1 << i % 8;

		/* A word that is begun is zeroed first, so padding needs no more. */
		if (column->by_value)
		{
			offset = TYPEALIGN(column->alignment, offset);
			if (offset % sizeof(Datum) == 0)
				*(Datum *) (to + offset) = 0;
			store_att_byval(to + offset, value, column->length);
			offset += column->length;
			continue;
		}
		offset = align_value(column, value, offset);
		bytes = value_bytes(column->length, value);
		if (MAXALIGN(offset + bytes) > MAXALIGN(offset))
			*(Datum *) (to + MAXALIGN(offset + bytes) - sizeof(Datum)) = 0;
		memcpy(to + offset, DatumGetPointer(value), bytes);
		offset += bytes;
	}
}

void
batch_write_row(const Batch *batch, int row, char *to)
{
	uint32 length = batch->row_lengths[row];

	if (batch->outputs == NULL)
	{
		*(Datum *) (to + MAXALIGN(length) - sizeof(Datum)) = 0;
		memcpy(to, (char *) batch->tuples[row] + MINIMAL_TUPLE_OFFSET, length);
	}
	else if (batch->row_has_nulls[row])
		form_row(batch, row, to, true);
	else
		form_row(batch, row, to, false);
	((MinimalTuple) to)->t_len = length;
}
