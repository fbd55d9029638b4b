/*
 * encoder.h
 *	  The inside of a KeyEncoder.
 */
#ifndef GPUSORT_ENCODER_H
#define GPUSORT_ENCODER_H

#include "keys/column.h"

struct KeyEncoder
{
	KeyProperties properties;
	int sort_columns;
	int encodable_columns;
	bool partial; /* keys end before the sort columns do */
	int libc_columns;
	ColumnEncoder *columns;
	MemoryContext scratch;
	pg_attribute_aligned(8) Key keys[KEY_BATCH_ROWS];
};

#endif
