/*
 * core_sort.c
 *	  Core's tuplesort, with rows addressed by position.
 *
 * It sorts inputs that the service does not get, and the groups of rows that
 * their keys could not tell apart.  Like core's Sort, it takes a lone column out
 * of its row, which is much faster but allows only one key.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat.h"
#include "executor/core_sort.h"

void
core_sort_begin(CoreSort *sort, TupleDesc desc, const Sort *keys, int kilobytes,
				bool random_access, int64 bound)
{
	int options = (random_access ? TUPLESORT_RANDOMACCESS : TUPLESORT_NONE) |
				  (bound >= 0 ? TUPLESORT_ALLOWBOUNDED : TUPLESORT_NONE);

	*sort = (CoreSort){.lone_column = desc->natts == 1 && keys->numCols == 1 &&
									  datum_sort_suits(TupleDescAttr(desc, 0))};
	if (sort->lone_column)
		sort->state = tuplesort_begin_datum(
			TupleDescAttr(desc, 0)->atttypid, keys->sortOperators[0],
			keys->collations[0], keys->nullsFirst[0], kilobytes, NULL, options);
	else
		sort->state = tuplesort_begin_heap(desc, keys->numCols, keys->sortColIdx,
										   keys->sortOperators, keys->collations,
										   keys->nullsFirst, kilobytes, NULL, options);
	if (bound >= 0)
		tuplesort_set_bound(sort->state, Max(bound, 1));
}

void
core_sort_put(CoreSort *sort, TupleTableSlot *slot)
{
	if (sort->lone_column)
	{
		slot_getsomeattrs(slot, 1);
		tuplesort_putdatum(sort->state, slot->tts_values[0], slot->tts_isnull[0]);
	}
	else
		tuplesort_puttupleslot(sort->state, slot);
	sort->rows++;
}

static inline bool
step(CoreSort *sort, bool forward, TupleTableSlot *slot)
{
	if (!sort->lone_column)
		return tuplesort_gettupleslot(sort->state, forward, false, slot, NULL);
	ExecClearTuple(slot);
	if (!tuplesort_peek_datum(sort->state, forward, slot->tts_values, slot->tts_isnull))
		return false;
	ExecStoreVirtualTuple(slot);
	return true;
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
		(void) step(sort, false, slot);
	}
	if ((row > sort->next &&
		 !tuplesort_skiptuples(sort->state, row - sort->next, true)) ||
		!step(sort, true, slot))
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
