/*
 * comparer.c
 *	  The order that a call asks for, and PostgreSQL's own comparison in it.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "functions/comparer.h"
#include "keys/keys.h"

/*
 * The call's own collation is derived from all of its arguments, but only the
 * keys of gpu_sort_by_key() may have a say in the order.  Their expression is asked
 * only if the values can have had one too.  The planner keeps a call's collation,
 * but may replace an argument by a part of it that has another; if the two no
 * longer account for the call's, there is no telling what the keys' was.
 */
static Oid
find_collation(FunctionCallInfo fcinfo, CollationSource source)
{
	const FuncExpr *call = (const FuncExpr *) fcinfo->flinfo->fn_expr;
	Oid of_call = PG_GET_COLLATION();
	Oid of_keys;

	if (source != COLLATION_OF_KEYS || call == NULL || !IsA(call, FuncExpr) ||
		!type_is_collatable(exprType(linitial(call->args))))
		return of_call;
	of_keys = exprCollation(lsecond(call->args));
	if (!OidIsValid(of_keys) || of_keys == of_call ||
		(OidIsValid(of_call) ? of_call == exprCollation(linitial(call->args))
							 : of_keys != DEFAULT_COLLATION_OID))
		return of_keys;
	ereport(ERROR, errcode(ERRCODE_INDETERMINATE_COLLATION),
			errmsg("could not determine which collation to sort the keys by"),
			errdetail("An argument is made of parts that differ in collation."),
			errhint("Add the same COLLATE clause to each part."));
}

static Comparer *
comparer_create(Oid element_type, Oid collation)
{
	const TypeCacheEntry *type =
		lookup_type_cache(element_type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	Comparer *comparer;
	SortSupport support;

	if (!OidIsValid(type->lt_opr) || !OidIsValid(type->gt_opr))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("cannot sort an array of type %s", format_type_be(element_type)),
				errdetail("The type has no default ordering."));
	if (!OidIsValid(collation) && type_is_collatable(element_type))
		ereport(ERROR, errcode(ERRCODE_INDETERMINATE_COLLATION),
				errmsg("could not determine which collation to sort the array by"),
				errhint("Add a COLLATE clause to the array."));

	comparer = palloc0(sizeof(Comparer));
	comparer->element_type = element_type;
	comparer->collation = collation;
	comparer->ascending_operator = type->lt_opr;
	comparer->descending_operator = type->gt_opr;
	comparer->numbers = key_value_format(type->lt_opr);

	support = &comparer->support;
	support->ssup_cxt = CurrentMemoryContext;
	support->ssup_collation = collation;
	support->abbreviate = true;
	PrepareSortSupportFromOrderingOp(comparer->ascending_operator, support);
	comparer->compare = support->abbrev_converter != NULL
							? support->abbrev_full_comparator
							: support->comparator;
	return comparer;
}

Comparer *
comparer_for_call(FunctionCallInfo fcinfo, CollationSource source,
				  const TypeCacheEntry *type)
{
	Comparer *comparer = fcinfo->flinfo->fn_extra;

	/* The type changes between calls only for columns such as pg_statistic's. */
	if (comparer == NULL || comparer->element_type != type->type_id)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		comparer = comparer_create(type->type_id, find_collation(fcinfo, source));
		fcinfo->flinfo->fn_extra = comparer;
		MemoryContextSwitchTo(caller);
	}
	return comparer;
}

/* Slices compare as arrays do: element by element, with NULL above any value. */
int
comparer_compare_slices(Comparer *comparer, const Items *items, uint32 a, uint32 b)
{
	const char *left = item_data(items, a);
	const char *right = item_data(items, b);

	for (uint32 i = 0; i < items->width; i++)
	{
		bool left_null = element_is_null(items, a * items->width + i);
		bool right_null = element_is_null(items, b * items->width + i);
		int comparison;

		CHECK_FOR_INTERRUPTS();
		if (left_null != right_null)
			return left_null ? 1 : -1;
		if (left_null)
			continue;
		comparison = comparer->compare(element_value(items, left),
									   element_value(items, right), &comparer->support);
		if (comparison != 0)
			return comparison;
		left += element_bytes(items, left);
		right += element_bytes(items, right);
	}
	return 0;
}

static inline bool
pair_is_in_order(Comparer *comparer, const Items *items, uint32 a, uint32 b)
{
	bool a_null = item_is_null(items, a);
	bool b_null = item_is_null(items, b);

	if (a_null || b_null)
		return comparer->nulls_first ? a_null : b_null;
	return comparer_precedes(comparer, items, a, b);
}

/* Inlined, so that a constant width turns the copy into a load. */
static pg_attribute_always_inline bool
numbers_of_width_are_sorted(const Comparer *comparer, const Items *items, uint8 width)
{
	const ValueFormat format = {.type = comparer->numbers.type, .width = width};
	const char *end = items->data + (Size) items->values * width;
	uint64 invert = comparer->descending ? PG_UINT64_MAX : 0;
	uint64 previous = 0;

	for (const char *next = items->data; next < end; next += width)
	{
		uint64 key = 0;

		CHECK_FOR_INTERRUPTS();
		memcpy(&key, next, width);
		key = value_key(key, &format) ^ invert;
		if (key < previous)
			return false;
		previous = key;
	}
	return true;
}

/* Several times as fast as the comparator, but does not tell where the order fails. */
static bool
numbers_are_sorted(const Comparer *comparer, const Items *items)
{
	if (!items_have_nulls_at_end(items, comparer->nulls_first))
		return false;
	switch (comparer->numbers.width)
	{
		case 8:
			return numbers_of_width_are_sorted(comparer, items, 8);
		case 4:
			return numbers_of_width_are_sorted(comparer, items, 4);
		case 2:
			return numbers_of_width_are_sorted(comparer, items, 2);
		default:
			return numbers_of_width_are_sorted(comparer, items, 1);
	}
}

uint32
comparer_find_misplaced(Comparer *comparer, Items *items)
{
	if (comparer->numbers.type != VALUE_NONE && !items->slices &&
		numbers_are_sorted(comparer, items))
		return items->count;

	items_index(items);
	for (uint32 position = 1; position < items->count; position++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!pair_is_in_order(comparer, items, position - 1, position))
			return position;
	}
	return items->count;
}

bool
comparer_confirms(Comparer *comparer, Items *items, const uint32 *positions)
{
	items_index(items);
	for (uint32 i = 1; i < items->values; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!comparer_precedes(comparer, items, positions[i - 1], positions[i]))
			return false;
	}
	return true;
}
