/*
 * backend_sort.c
 *	  Orders the positions of an array's items with the type's comparator.
 *
 * Unlike a tuplesort, this sort is stable, takes no setting up and copies no
 * values.  It is a merge sort of groups, each a list of equal items.  When a merge
 * meets two equal groups it links them into one:
 *
 *		a:0,2  c:1	 +	 a:4  b:3,5		->		a:0,2,4  b:3,5  c:1
 *
 * So n items with k distinct values cost n log k comparisons, as they would in a
 * quicksort.  Halves that are in order already cost one.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "functions/arrays.h"
#include "functions/backend_sort.h"

/* Fewer items than this do not repay making their abbreviations. */
#define MIN_ABBREVIATED_ITEMS 32

typedef enum KeyKind
{
	KEY_IS_VALUE,
	KEY_IS_ABBREVIATION,
	KEY_IS_UNUSED, /* the items are slices */
} KeyKind;

/* Members are indexes into the unsorted positions. */
typedef struct TieGroup
{
	Datum key;
	uint32 first;
	uint32 last;
} TieGroup;

typedef struct Sorter
{
	Comparer *comparer;
	const Items *items;
	const uint32 *positions;
	uint32 *next; /* for each member but a group's last, the one after it */
	KeyKind kind;
	Comparator compare_keys;
} Sorter;

static inline TieGroup
make_group(const Sorter *sorter, uint32 member)
{
	SortSupport support = &sorter->comparer->support;
	Datum key = 0;

	if (sorter->kind != KEY_IS_UNUSED)
		key = item_value(sorter->items, sorter->positions[member]);
	if (sorter->kind == KEY_IS_ABBREVIATION)
		key = support->abbrev_converter(key, support);
	return (TieGroup){key, member, member};
}

/* Compares as if the order were ascending. */
static pg_attribute_always_inline int
compare_groups(const Sorter *sorter, const TieGroup *a, const TieGroup *b)
{
	int comparison = 0;

	if (sorter->kind != KEY_IS_UNUSED)
		comparison = comparator_apply(sorter->compare_keys, a->key, b->key,
									  &sorter->comparer->support);
	if (sorter->kind == KEY_IS_VALUE || comparison != 0)
		return comparison;
	return comparer_compare(sorter->comparer, sorter->items,
							sorter->positions[a->first], sorter->positions[b->first]);
}

/* Returns the end of the output, which may grow into the right side's memory. */
static inline TieGroup *
merge_groups(const Sorter *sorter, const TieGroup *left, const TieGroup *left_end,
			 const TieGroup *right, const TieGroup *right_end, TieGroup *out)
{
	bool descending = sorter->comparer->descending;
	bool in_order = false;

	if (left_end - left > 2)
	{
		int comparison = compare_groups(sorter, left_end - 1, right);

		in_order = descending ? comparison > 0 : comparison < 0;
	}
	while (!in_order && left < left_end && right < right_end)
	{
		int comparison = compare_groups(sorter, left, right);
		bool take_right = (comparison > 0) != descending;
		const TieGroup *sides[] = {left, right};

		CHECK_FOR_INTERRUPTS();
		if (comparison == 0)
		{
			sorter->next[left->last] = right->first;
			*out++ = (TieGroup){left->key, left->first, right->last};
			left++;
			right++;
			continue;
		}

		/* A branch here would be mispredicted every other time. */
		*out++ = *sides[take_right];
		right += take_right;
		left += !take_right;
	}
	while (left < left_end)
		*out++ = *left++;
	while (right < right_end)
		*out++ = *right++;
	return out;
}

/*
 * Sorts "count" members from "first" on into "out", and returns the end of their
 * groups.  "spare" has room for half as many.
 */
static TieGroup *
sort_members(const Sorter *sorter, uint32 first, uint32 count, TieGroup *out,
			 TieGroup *spare)
{
	uint32 half = count / 2;
	const TieGroup *left_end;
	const TieGroup *right_end;

	if (count == 1)
	{
		*out = make_group(sorter, first);
		return out + 1;
	}
	right_end = sort_members(sorter, first + half, count - half, out + half, spare);
	left_end = sort_members(sorter, first, half, spare, out);
	return merge_groups(sorter, spare, left_end, out + half, right_end, out);
}

static void
sort_positions(Comparer *comparer, Items *items, KeyKind kind, uint32 *positions,
			   uint32 count)
{
	Size room = (Size) count + count / 2;
	TieGroup *groups = palloc_bulk(room * sizeof(TieGroup) + count * sizeof(uint32));
	Sorter sorter = {
		.comparer = comparer,
		.items = items,
		.positions = positions,
		.next = (uint32 *) (groups + room),
		.kind = items->slices ? KEY_IS_UNUSED : kind,
		.compare_keys =
			kind == KEY_IS_VALUE ? comparer->compare : comparer->support.comparator,
	};
	const TieGroup *end = sort_members(&sorter, 0, count, groups, groups + count);
	uint32 *sorted = (uint32 *) (groups + count);
	uint32 *out = sorted;

	for (const TieGroup *group = groups; group < end; group++)
		for (uint32 member = group->first;; member = sorter.next[member])
		{
			CHECK_FOR_INTERRUPTS();
			*out++ = positions[member];
			if (member == group->last)
				break;
		}
	memcpy(positions, sorted, count * sizeof(uint32));
	pfree(groups);
}

/*
 * Only a sort of the whole array abbreviates.  A part of it is a group that a key
 * left tied, and a shorter key would be no help.
 */
void
backend_sort(Comparer *comparer, Items *items, uint32 *positions, uint32 count)
{
	bool abbreviate = comparer->support.abbrev_converter != NULL && !items->slices &&
					  count >= MIN_ABBREVIATED_ITEMS && count == items->values;

	if (count < 2)
		return;
	items_index(items);
	sort_positions(comparer, items, abbreviate ? KEY_IS_ABBREVIATION : KEY_IS_VALUE,
				   positions, count);

	/* The abbreviations of some ICU collations contradict their comparator. */
	if (abbreviate && OidIsValid(comparer->collation))
		backend_correct(comparer, items, positions);
}

bool
backend_correct(Comparer *comparer, Items *items, uint32 *positions)
{
	if (comparer_confirms(comparer, items, positions))
		return false;
	items_list(items, false, positions);
	sort_positions(comparer, items, KEY_IS_VALUE, positions, items->values);
	return true;
}

void
backend_merge(Comparer *comparer, Items *items, uint32 *positions, uint32 count,
			  uint32 split)
{
	uint32 *left = palloc_bulk(split * sizeof(uint32));
	uint32 right = split;

	items_index(items);
	memcpy(left, positions, split * sizeof(uint32));
	for (uint32 i = 0, out = 0; i < split; out++)
	{
		CHECK_FOR_INTERRUPTS();
		if (right == count ||
			comparer_precedes(comparer, items, left[i], positions[right]))
			positions[out] = left[i++];
		else
			positions[out] = positions[right++];
	}
	pfree(left);
}
