/*
 * compat.h
 *	  The differences between the supported versions of PostgreSQL.
 *
 * Each shim names the release that caused it, so that the rest of the source
 * reads as if there were one version.
 */
#ifndef GPUSORT_COMPAT_H
#define GPUSORT_COMPAT_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "gpusort supports PostgreSQL 15 to 18"
#endif

/* 16 moved the varlena macros out of postgres.h. */
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "access/stratnum.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"

/* 18 reports a CompareType in place of a B-tree strategy. */
static inline bool
ordering_operator_properties(Oid sort_operator, Oid *family, Oid *type,
							 bool *descending)
{
#if PG_VERSION_NUM >= 180000
	CompareType order;
	const CompareType greater = COMPARE_GT;
#else
	int16 order;
	const int16 greater = BTGreaterStrategyNumber;
#endif
	bool found = get_ordering_op_properties(sort_operator, family, type, &order);

	*descending = found && order == greater;
	return found;
}

/* 18 dropped lc_collate_is_c(). */
static inline bool
collation_is_bytewise(Oid collation)
{
#if PG_VERSION_NUM >= 180000
	return pg_newlocale_from_collation(collation)->collate_is_c;
#else
	return lc_collate_is_c(collation);
#endif
}

/* 17 lets extensions name their wait events. */
#if PG_VERSION_NUM < 170000
#define WaitEventExtensionNew(name) ((void) (name), PG_WAIT_EXTENSION)
#endif

#endif
