/*
 * backend_sort.c
 *	  Orders the positions of an array's items with the type's comparator.
 *
 * This is a merge sort of pairs: an item's position, and a key that saves the
 * way to its data.  Unlike a tuplesort it is stable, takes no setting up and
 * copies no values, and its merge step is all that gpu_merge() needs.  Halves that
 * are in order already cost one comparison, so nearly sorted input is cheap.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "functions/arrays.h"
#include "functions/backend_sort.h"

#define INSERTION_SORT_PAIRS 4

/* Fewer items than this do not repay making their abbreviations. */
#define MIN_ABBREVIATED_ITEMS 32

typedef enum KeyKind
{
	KEY_IS_VALUE,
	KEY_IS_ABBREVIATION,
	KEY_IS_UNUSED, /* the items are slices */
} KeyKind;

typedef struct Pair
{
	Datum key;
	uint32 position;
} Pair;

typedef struct Sorter
{
	Comparer *comparer;
	const Items *items;
	KeyKind kind;
	Comparator compare_keys;
	Pair *pairs;
	Pair *spare; /* holds the left side of a merge */
} Sorter;

static inline bool
precedes(const Sorter *sorter, const Pair *a, const Pair *b)
{
	Comparer *comparer = sorter->comparer;
	int comparison = 0;

	if (sorter->kind != KEY_IS_UNUSED)
		comparison = sorter->compare_keys(a->key, b->key, &comparer->support);
	if (sorter->kind != KEY_IS_VALUE && comparison == 0)
		comparison =
			comparer_compare(comparer, sorter->items, a->position, b->position);
	return comparer_precedes(comparer, comparison, a->position, b->position);
}

static void
merge_pairs(const Sorter *sorter, Pair *pairs, uint32 count, uint32 split)
{
	const Pair *left = sorter->spare;
	const Pair *left_end = left + split;
	const Pair *right = pairs + split;
	const Pair *right_end = pairs + count;

	if (precedes(sorter, right - 1, right))
		return;
	memcpy(sorter->spare, pairs, split * sizeof(Pair));
	while (left < left_end && right < right_end)
	{
		bool take_right = precedes(sorter, right, left);

		CHECK_FOR_INTERRUPTS();
		*pairs++ = *(take_right ? right : left);
		right += take_right;
		left += !take_right;
	}
	memcpy(pairs, left, (left_end - left) * sizeof(Pair));
}

static void
insertion_sort(const Sorter *sorter, Pair *pairs, uint32 count)
{
	for (uint32 i = 1; i < count; i++)
	{
		Pair pair = pairs[i];
		uint32 place = i;

		for (; place > 0 && precedes(sorter, &pair, &pairs[place - 1]); place--)
			pairs[place] = pairs[place - 1];
		pairs[place] = pair;
	}
}

static void
sort_pairs(const Sorter *sorter, Pair *pairs, uint32 count)
{
	uint32 split = count / 2;

	CHECK_FOR_INTERRUPTS();
	if (count <= INSERTION_SORT_PAIRS)
	{
		insertion_sort(sorter, pairs, count);
		return;
	}
	sort_pairs(sorter, pairs, split);
	sort_pairs(sorter, pairs + split, count - split);
	merge_pairs(sorter, pairs, count, split);
}

static void
sorter_begin(Sorter *sorter, Comparer *comparer, Items *items, bool abbreviate,
			 const uint32 *positions, uint32 count, uint32 spare)
{
	SortSupport support = &comparer->support;
	Pair *pairs = palloc_bulk(((Size) count + spare) * sizeof(Pair));

	*sorter = (Sorter){
		.comparer = comparer,
		.items = items,
		.kind = items->slices ? KEY_IS_UNUSED
				: abbreviate  ? KEY_IS_ABBREVIATION
							  : KEY_IS_VALUE,
		.compare_keys = abbreviate ? support->comparator : comparer->compare,
		.pairs = pairs,
		.spare = pairs + count,
	};
	items_index(items);
	for (uint32 i = 0; i < count; i++)
	{
		Datum key = items->slices ? 0 : item_value(items, positions[i]);

		CHECK_FOR_INTERRUPTS();
		if (sorter->kind == KEY_IS_ABBREVIATION)
			key = support->abbrev_converter(key, support);
		pairs[i] = (Pair){key, positions[i]};
	}
}

static void
sorter_end(Sorter *sorter, uint32 *positions, uint32 count)
{
	for (uint32 i = 0; i < count; i++)
		positions[i] = sorter->pairs[i].position;
	pfree(sorter->pairs);
}

static void
sort_positions(Comparer *comparer, Items *items, bool abbreviate, uint32 *positions,
			   uint32 count)
{
	Sorter sorter;

	sorter_begin(&sorter, comparer, items, abbreviate, positions, count, count / 2);
	sort_pairs(&sorter, sorter.pairs, count);
	sorter_end(&sorter, positions, count);
}

void
backend_sort(Comparer *comparer, Items *items, uint32 *positions, uint32 count)
{
	bool abbreviate = comparer->support.abbrev_converter != NULL && !items->slices &&
					  count >= MIN_ABBREVIATED_ITEMS;

	sort_positions(comparer, items, abbreviate, positions, count);

	/* The abbreviations of some ICU collations contradict their comparator. */
	if (abbreviate && OidIsValid(comparer->collation) &&
		comparer_find_misplaced(comparer, items, positions, count) < count)
		sort_positions(comparer, items, false, positions, count);
}

void
backend_merge(Comparer *comparer, Items *items, uint32 *positions, uint32 count,
			  uint32 split)
{
	Sorter sorter;

	if (split == 0 || split == count)
		return;
	sorter_begin(&sorter, comparer, items, false, positions, count, split);
	merge_pairs(&sorter, sorter.pairs, count, split);
	sorter_end(&sorter, positions, count);
}
