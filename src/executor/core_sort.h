/*
 * core_sort.h
 *	  Core's tuplesort, with rows addressed by position.
 */
#ifndef GPUSORT_CORE_SORT_H
#define GPUSORT_CORE_SORT_H

#include "nodes/plannodes.h"
#include "utils/tuplesort.h"

typedef struct CoreSort
{
	Tuplesortstate *state; /* NULL until begun */
	bool lone_column;	   /* it sorts values, not rows */
	int64 rows;			   /* put in so far */
	int64 next;			   /* the row that a forward fetch would return */
} CoreSort;

/* "bound" is -1, or how many rows will be fetched at most. */
extern void core_sort_begin(CoreSort *sort, TupleDesc desc, const Sort *keys,
							int kilobytes, bool random_access, int64 bound);
extern void core_sort_put(CoreSort *sort, TupleTableSlot *slot);

/* After tuplesort_performsort().  Going back needs random access. */
extern void core_sort_fetch(CoreSort *sort, int64 row, TupleTableSlot *slot);

/* Empties the sort for another use. */
extern void core_sort_reset(CoreSort *sort);
extern void core_sort_end(CoreSort *sort);

#endif
