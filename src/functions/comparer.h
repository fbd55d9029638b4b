/*
 * comparer.h
 *	  The order that a call asks for, and PostgreSQL's own comparison in it.
 */
#ifndef GPUSORT_COMPARER_H
#define GPUSORT_COMPARER_H

#include "fmgr.h"
#include "utils/sortsupport.h"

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
	Comparator compare; /* of whole values */

	/* These may change from call to call. */
	bool descending;
	bool nulls_first;
} Comparer;

#define COLLATION_OF_CALL (-1)

/*
 * The comparer of an element type, in the collation of the given argument or of
 * the whole call.  It is kept in fn_extra.  The caller sets the direction and the
 * place of NULLs.
 */
extern Comparer *comparer_for_call(FunctionCallInfo fcinfo, int argument,
								   const TypeCacheEntry *type);

/* Compares items that are not NULL as if the order were ascending. */
extern int comparer_compare(Comparer *comparer, const Items *items, uint32 a, uint32 b);

/*
 * The first index whose item belongs before the one preceding it, or "count" if
 * there is none.  Indexes are into "order", where equal items must be in the
 * order of their positions; without it, they are the positions themselves.
 */
extern uint32 comparer_find_misplaced(Comparer *comparer, Items *items,
									  const uint32 *order, uint32 count);

/* Does a come first, given their ascending comparison?  This makes sorts stable. */
static inline bool
comparer_precedes(const Comparer *comparer, int comparison, uint32 a, uint32 b)
{
	if (comparison == 0)
		return a < b;
	return (comparison < 0) != comparer->descending;
}

#endif
