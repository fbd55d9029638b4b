/*
 * backend_sort.h
 *	  Orders the positions of an array's items with the type's comparator.
 *
 * The items must not be NULL.  Equal ones keep the order that they came in.
 */
#ifndef GPUSORT_BACKEND_SORT_H
#define GPUSORT_BACKEND_SORT_H

#include "functions/comparer.h"

/* Sorts the given positions. */
extern void backend_sort(Comparer *comparer, Items *items, uint32 *positions,
						 uint32 count);

/* For positions that are in order before index "split", and from it on. */
extern void backend_merge(Comparer *comparer, Items *items, uint32 *positions,
						  uint32 count, uint32 split);

/*
 * Checks the order of all the items that are not NULL.  If it is wrong, makes it
 * anew by the comparator alone, and returns true.
 */
extern bool backend_correct(Comparer *comparer, Items *items, uint32 *positions);

#endif
