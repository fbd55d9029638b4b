/*
 * result.c
 *	  A sorted result, read in either direction.
 *
 * Rows are addressed by position, so backward scans, marks, rewinds, OFFSET and
 * LIMIT are all the same thing.  A row comes from one of three places:
 *
 * - core's sort, if the service did not get the input;
 * - a page from the service, where it is returned as it lies;
 * - a tie group: rows whose inexact keys are equal, which are put in order by
 *	 core's sort when the first of them is needed.  One group can be the whole
 *	 input.  Sorting it again gives the same order, so it need not be kept.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "executor/result.h"

/* Tie flags are looked at again after each restore, so do not look far. */
#define MAX_STREAK_AMONG_TIES 64

/* Rows of this size in all fit the smallest work_mem, with tuplesort's overhead. */
#define SMALL_GROUP_BYTES 8192

/* Gets the page that holds a row, and returns the row's index in it. */
static uint32
find_row(SortResult *result, int64 row)
{
	if (result->page == NULL || (uint64) row - result->page_first >= result->page->rows)
		result->page =
			client_read(result->loader->client, row, result->end, &result->page_first);
	return (uint32) (row - result->page_first);
}

static inline uint32
row_bytes(const char *row)
{
	return row_is_wide(row) ? sizeof(WideRow) : MAXALIGN(((MinimalTuple) row)->t_len);
}

/* A page that begins with the same row has the same offsets. */
static RowOffsets *
offsets_of_page(SortResult *result)
{
	RowOffsets *latest = &result->offsets[0];

	if (latest->page_first != result->page_first)
	{
		RowOffsets other = result->offsets[1];

		result->offsets[1] = *latest;
		*latest = other;
		if (latest->page_first != result->page_first)
			latest->known = 0;
		latest->page_first = result->page_first;
	}
	if (latest->offsets == NULL)
		latest->offsets = palloc(client_page_bytes(result->loader->client) /
								 MAXALIGN(SizeofMinimalTupleHeader) * sizeof(uint32));
	return latest;
}

static const char *
row_in_page(SortResult *result, uint32 index)
{
	const char *page = (const char *) result->page;
	RowOffsets *rows;

	if (index == 0)
		return page + sizeof(SortPage);
	rows = offsets_of_page(result);
	if (rows->known == 0)
		rows->offsets[rows->known++] = sizeof(SortPage);
	for (; rows->known <= index; rows->known++)
	{
		uint32 before = rows->offsets[rows->known - 1];

		rows->offsets[rows->known] = before + row_bytes(page + before);
	}
	return page + rows->offsets[index];
}

/* Puts a row in the slot in the order of its key, and returns where it lay. */
static const char *
fetch_by_key(SortResult *result, int64 row)
{
	Loader *loader = result->loader;
	const char *place = row_in_page(result, find_row(result, row));

	if (row_is_wide(place))
		ExecStoreMinimalTuple(
			wide_row_read(&loader->wide_files, loader->client, (const WideRow *) place),
			result->slot, true);
	else
		ExecStoreMinimalTuple((MinimalTuple) place, result->slot, false);
	return place;
}

static bool
ties_with_previous(SortResult *result, int64 row)
{
	uint32 index;

	if ((uint64) row >= result->summary.rows)
		return false;
	index = find_row(result, row);
	return page_ties(result->page) != NULL && page_ties(result->page)[index];
}

static bool
group_holds(const TieGroup *group, int64 row)
{
	return row >= group->first && row < group->first + group->sort.rows;
}

/* Is the group that begins at "row" known to be small, from its page alone? */
static bool
group_is_small(SortResult *result, int64 row)
{
	uint32 index = find_row(result, row);

	for (uint32 bytes = 0; bytes < SMALL_GROUP_BYTES;)
	{
		const char *place = row_in_page(result, index);

		if (row_is_wide(place) || ++index == result->page->rows)
			return false;
		bytes += row_bytes(place);
		if (!page_ties(result->page)[index])
			return bytes < SMALL_GROUP_BYTES;
	}
	return false;
}

static TieGroup *
load_group(SortResult *result, int64 row)
{
	Loader *loader = result->loader;
	TieGroup *group = &result->groups[group_holds(&result->groups[0], result->mark)];

	ExecClearTuple(result->slot);
	while (ties_with_previous(result, row))
		row--;

	/*
	 * Where a tuplesort ends its runs, and so the order of equal rows, depends on
	 * what it sorted before a reset.  A group that may spill gets a new one.
	 */
	if (group->sort.state != NULL && group_is_small(result, row))
		core_sort_reset(&group->sort);
	else
	{
		core_sort_end(&group->sort);
		core_sort_begin(&group->sort, loader->desc, loader->spec.keys,
						result->random_access ? work_mem / 2 : work_mem,
						result->random_access, -1);
	}
	group->first = row;
	do
	{
		CHECK_FOR_INTERRUPTS();
		(void) fetch_by_key(result, row);
		core_sort_put(&group->sort, result->slot);
	} while (ties_with_previous(result, ++row));
	tuplesort_performsort(group->sort.state);
	return group;
}

/*
 * How many rows of the page, from "index" on, are known to be in no group?  The
 * last may tie with the next page's first, and is treated as if it did.
 */
static uint32
settled_rows(const SortPage *page, uint32 index)
{
	const uint8 *ties = page_ties(page);
	uint32 end = Min(page->rows, index + MAX_STREAK_AMONG_TIES);
	uint32 next = index;

	if (ties == NULL)
		return page->rows - index;
	while (next < end && !ties[next])
		next++;
	return next > index ? next - index - 1 : 0;
}

static void
fetch_from_service(SortResult *result, int64 row)
{
	TieGroup *group = &result->groups[group_holds(&result->groups[1], row)];

	if (!group_holds(group, row))
	{
		uint32 index = find_row(result, row);
		int64 settled = settled_rows(result->page, index);

		if (settled > 0)
		{
			const char *place = fetch_by_key(result, row);

			result->next = place + row_bytes(place);
			if (!(result->loader->flags & LOADED_WIDE_ROWS))
				result->streak = Min(settled, result->end - row) - 1;
			return;
		}
		group = load_group(result, row);
	}
	core_sort_fetch(&group->sort, row - group->first, result->slot);
}

TupleTableSlot *
result_step(SortResult *result, bool forward)
{
	Loader *loader = result->loader;
	MemoryContext caller;
	int64 row = result->current + (forward ? 1 : -1);

	if (forward && result->streak > 0)
		return result_step_in_streak(result);
	result_move(result, Max(Min(row, result->end), result->begin - 1));
	if (row < result->begin || row >= result->end)
	{
		/* Another sort of the query may have a use for the memory. */
		if (!result->random_access)
			result_close(result);
		return ExecClearTuple(result->slot);
	}
	if (loader->state == LOADER_SORTING)
	{
		core_sort_fetch(&loader->core, row, result->slot);
		return result->slot;
	}
	caller = MemoryContextSwitchTo(loader->context);
	fetch_from_service(result, row);
	MemoryContextSwitchTo(caller);
	return result->slot;
}

void
result_move(SortResult *result, int64 row)
{
	result->current = row;
	result->streak = 0;
}

static int
compare_slots(const Sort *keys, SortSupport support, TupleTableSlot *a,
			  TupleTableSlot *b)
{
	int order = 0;

	for (int i = 0; order == 0 && i < keys->numCols; i++)
	{
		bool a_null;
		bool b_null;
		Datum a_value = slot_getattr(a, keys->sortColIdx[i], &a_null);
		Datum b_value = slot_getattr(b, keys->sortColIdx[i], &b_null);

		order = ApplySortComparator(a_value, a_null, b_value, b_null, &support[i]);
	}
	return order;
}

/* Checks each adjacent pair of the whole result with the real comparators. */
static bool
order_is_right(SortResult *result)
{
	const Sort *keys = result->loader->spec.keys;
	SortSupport support = palloc0(keys->numCols * sizeof(SortSupportData));
	TupleTableSlot *previous =
		MakeSingleTupleTableSlot(result->loader->desc, &TTSOpsMinimalTuple);
	TupleTableSlot *slot;
	bool right = true;

	for (int i = 0; i < keys->numCols; i++)
	{
		support[i].ssup_cxt = CurrentMemoryContext;
		support[i].ssup_collation = keys->collations[i];
		support[i].ssup_nulls_first = keys->nullsFirst[i];
		PrepareSortSupportFromOrderingOp(keys->sortOperators[i], &support[i]);
	}
	while (right && !TTS_EMPTY(slot = result_step(result, true)))
	{
		CHECK_FOR_INTERRUPTS();
		right =
			TTS_EMPTY(previous) || compare_slots(keys, support, previous, slot) <= 0;

		/* Within a streak the row stays where it is. */
		if (result->streak > 0)
			ExecStoreMinimalTuple(((MinimalTupleTableSlot *) slot)->mintuple, previous,
								  false);
		else
			ExecCopySlot(previous, slot);
	}
	ExecDropSingleTupleTableSlot(previous);
	return right;
}

static void
close_service(SortResult *result)
{
	Loader *loader = result->loader;

	ExecClearTuple(result->slot);
	core_sort_end(&result->groups[0].sort);
	core_sort_end(&result->groups[1].sort);
	wide_files_close(&loader->wide_files);
	if (loader->client != NULL)
		client_close(loader->client);
	loader->client = NULL;
	result->page = NULL;
}

static void
move_to_core(SortResult *result)
{
	Loader *loader = result->loader;

	ExecClearTuple(result->slot);
	core_sort_end(&result->groups[0].sort);
	loader_fall_back(loader, FALLBACK_ORDER);
	for (int64 row = 0; row < result->end; row++)
	{
		CHECK_FOR_INTERRUPTS();
		(void) fetch_by_key(result, row);
		core_sort_put(&loader->core, result->slot);
	}
}

void
result_open(SortResult *result, Loader *loader)
{
	const SortSpec *spec = &loader->spec;
	bool unchecked = loader->flags & LOADED_UNCHECKED_KEYS;

	*result =
		(SortResult){.loader = loader, .slot = loader->slot, .current = -1, .mark = -1};

	/* A check reads everything twice, and an offset can fall inside a group. */
	result->random_access = loader->random_access || unchecked ||
							((loader->flags & LOADED_INEXACT_KEYS) && spec->offset > 0);
	if (loader->state == LOADER_SENDING)
	{
		client_finish(loader->client, loader->rows_sent, result->random_access,
					  &result->summary);
		result->end = (int64) result->summary.rows;
		if (unchecked && !order_is_right(result))
			move_to_core(result);
	}
	if (loader->state == LOADER_SORTING)
	{
		close_service(result);
		tuplesort_performsort(loader->core.state);
		result->end = loader->core.rows;
		stats_count_fallback(loader->reason);
	}

	if (spec->bound >= 0)
		result->end = Min(result->end, spec->bound);
	result->begin = Min(spec->offset, result->end);
	result->mark = result->begin - 1;
	result_move(result, result->mark);
}

void
result_close(SortResult *result)
{
	if (result->loader == NULL)
		return;
	close_service(result);
	core_sort_end(&result->loader->core);
}
