/*
 * comparer.h
 *	  The order that a call asks for, and PostgreSQL's own comparison in it.
 */
#ifndef GPUSORT_COMPARER_H
#define GPUSORT_COMPARER_H

#include "fmgr.h"
#include "utils/sortsupport.h"

#include "common/page.h"
#include "functions/items.h"

typedef int (*Comparator)(Datum a, Datum b, SortSupport support);

typedef struct Comparer
{
	Oid element_type;
	Oid collation;
	Oid ascending_operator;
	Oid descending_operator;

	/* Always ascending, and with abbreviations if the type has them. */
	SortSupportData support;
	Comparator compare;	 /* of whole values */
	ValueFormat numbers; /* its type is 0 unless the elements are plain numbers */

	/* These may change from call to call. */
	bool descending;
	bool nulls_first;
} Comparer;

typedef enum CollationSource
{
	COLLATION_OF_CALL,
	COLLATION_OF_KEYS, /* the second argument */
} CollationSource;

/*
 * The comparer of an element type.  It is kept in fn_extra.  The caller sets the
 * direction and the place of NULLs.
 */
extern Comparer *comparer_for_call(FunctionCallInfo fcinfo, CollationSource source,
								   const TypeCacheEntry *type);

/* For comparer_compare() alone. */
extern int comparer_compare_slices(Comparer *comparer, const Items *items, uint32 a,
								   uint32 b);

/* The first position whose item belongs before the one preceding it, or the count. */
extern uint32 comparer_find_misplaced(Comparer *comparer, Items *items);

/* Are the positions of the items that are not NULL in their stable order? */
extern bool comparer_confirms(Comparer *comparer, Items *items,
							  const uint32 *positions);

/* Calls a comparator, unless it is one that costs less than the call. */
static inline int
comparator_apply(Comparator compare, Datum a, Datum b, SortSupport support)
{
	if (compare == ssup_datum_signed_cmp)
		return (DatumGetInt64(a) > DatumGetInt64(b)) -
			   (DatumGetInt64(a) < DatumGetInt64(b));
	if (compare == ssup_datum_int32_cmp)
		return (DatumGetInt32(a) > DatumGetInt32(b)) -
			   (DatumGetInt32(a) < DatumGetInt32(b));
	if (compare == ssup_datum_unsigned_cmp)
		return (a > b) - (a < b);
	return compare(a, b, support);
}

/* Compares items that are not NULL as if the order were ascending. */
static pg_attribute_always_inline int
comparer_compare(Comparer *comparer, const Items *items, uint32 a, uint32 b)
{
	if (items->slices)
		return comparer_compare_slices(comparer, items, a, b);
	return comparator_apply(comparer->compare, item_value(items, a),
							item_value(items, b), &comparer->support);
}

/*
 * Does item a come before item b?  Neither may be NULL.  Of equal items, the one
 * at the lower position does.
 */
static inline bool
comparer_precedes(Comparer *comparer, const Items *items, uint32 a, uint32 b)
{
	int comparison = comparer_compare(comparer, items, a, b);

	if (comparison == 0)
		return a < b;
	return (comparison < 0) != comparer->descending;
}

#endif
