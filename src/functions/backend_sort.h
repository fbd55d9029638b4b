/*
 * backend_sort.h
 *	  Orders the positions of an array's items with the type's comparator.
 *
 * The items must not be NULL.  Equal ones end up in the order of their positions.
 */
#ifndef GPUSORT_BACKEND_SORT_H
#define GPUSORT_BACKEND_SORT_H

#include "functions/comparer.h"

extern void backend_sort(Comparer *comparer, Items *items, uint32 *positions,
						 uint32 count);

/* For positions that are in order before index "split", and from it on. */
extern void backend_merge(Comparer *comparer, Items *items, uint32 *positions,
						  uint32 count, uint32 split);

#endif
