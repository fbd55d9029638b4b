/*
 * core_sort.c
 *	  Core's tuplesort, with rows addressed by position.
 *
 * It sorts inputs that the service does not get, and the groups of rows that
 * their keys could not tell apart.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "executor/core_sort.h"

void
core_sort_begin(CoreSort *sort, TupleDesc desc, const Sort *keys, int kilobytes,
				bool random_access, int64 bound)
{
	int options = (random_access ? TUPLESORT_RANDOMACCESS : TUPLESORT_NONE) |
				  (bound >= 0 ? TUPLESORT_ALLOWBOUNDED : TUPLESORT_NONE);

	*sort =
		(CoreSort){.state = tuplesort_begin_heap(
					   desc, keys->numCols, keys->sortColIdx, keys->sortOperators,
					   keys->collations, keys->nullsFirst, kilobytes, NULL, options)};
	if (bound >= 0)
		tuplesort_set_bound(sort->state, Max(bound, 1));
}

void
core_sort_put(CoreSort *sort, TupleTableSlot *slot)
{
	tuplesort_puttupleslot(sort->state, slot);
	sort->rows++;
}

void
core_sort_fetch(CoreSort *sort, int64 row, TupleTableSlot *slot)
{
	if (row < sort->next - row)
	{
		tuplesort_rescan(sort->state);
		sort->next = 0;
	}
	for (; sort->next > row; sort->next--)
	{
		CHECK_FOR_INTERRUPTS();
		(void) tuplesort_gettupleslot(sort->state, false, false, slot, NULL);
	}
	if ((row > sort->next &&
		 !tuplesort_skiptuples(sort->state, row - sort->next, true)) ||
		!tuplesort_gettupleslot(sort->state, true, false, slot, NULL))
		elog(ERROR, "row " INT64_FORMAT " is missing from a sort", row);
	sort->next = row + 1;
}

void
core_sort_reset(CoreSort *sort)
{
	tuplesort_reset(sort->state);
	sort->rows = sort->next = 0;
}

void
core_sort_end(CoreSort *sort)
{
	if (sort->state != NULL)
		tuplesort_end(sort->state);
	*sort = (CoreSort){0};
}
