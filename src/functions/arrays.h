/*
 * arrays.h
 *	  Makes flat arrays, with no more passes over their memory than are needed.
 */
#ifndef GPUSORT_ARRAYS_H
#define GPUSORT_ARRAYS_H

#include "utils/array.h"

/* palloc() for work that may be very large.  The memory is not zeroed. */
extern void *palloc_bulk(Size bytes);

/* As DatumGetArrayTypeP(): a copy unless the datum is a plain array already. */
extern ArrayType *flat_array_from(Datum datum);

/* These leave the data to the caller.  The bitmap, if any, says all are NULL. */
extern ArrayType *flat_array_like(const ArrayType *model);
extern ArrayType *flat_array_of_int4(int count);

/* A new array of a's items and then b's, with a's bounds.  Neither is empty. */
extern ArrayType *flat_array_join(const ArrayType *a, const ArrayType *b);

static inline Size
flat_array_data_bytes(const ArrayType *array)
{
	return ARR_SIZE(array) - ARR_DATA_OFFSET(array);
}

static inline int
flat_array_elements(const ArrayType *array)
{
	return ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
}

#endif
