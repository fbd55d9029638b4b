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

/* 16 can return a sorted value without a copy, which makes any type worth it. */
#if PG_VERSION_NUM >= 160000
#define datum_sort_suits(attribute) true
#define tuplesort_peek_datum(state, forward, value, isnull)                            \
	tuplesort_getdatum(state, forward, false, value, isnull, NULL)
#else
#define datum_sort_suits(attribute) ((attribute)->attbyval)
#define tuplesort_peek_datum(state, forward, value, isnull)                            \
	tuplesort_getdatum(state, forward, value, isnull, NULL)
#endif

/* 17 added login triggers. */
#define SERVER_HAS_LOGIN_TRIGGERS (PG_VERSION_NUM >= 170000)
#if SERVER_HAS_LOGIN_TRIGGERS
#include "utils/evtcache.h"
#define any_login_trigger() (EventCacheLookup(EVT_Login) != NIL)
#else
#define any_login_trigger() false
#endif

/* 17 lets extensions name their wait events. */
#if PG_VERSION_NUM < 170000
#define WaitEventExtensionNew(name) ((void) (name), PG_WAIT_EXTENSION)
#endif

/* 16 renamed the counters that pgstat_count_heap_getnext() adds one to. */
#if PG_VERSION_NUM >= 160000
#define tuples_returned(table) ((table)->pgstat_info->counts.tuples_returned)
#else
#define tuples_returned(table) ((table)->pgstat_info->t_counts.t_tuples_returned)
#endif

/* 18 split explain.h, and has a range table entry for GROUP BY that is no table. */
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#define explain_table_count(es) ((es)->rtable_size)
#else
#define explain_table_count(es) list_length((es)->rtable)
#endif

/* 18 lists partition pruning in the statement, and every worker runs all of it. */
#if PG_VERSION_NUM >= 180000
#define append_prunes(append) ((append)->part_prune_index >= 0)
#define statement_prunes(stmt) ((stmt)->partPruneInfos != NIL)
#else
#define append_prunes(append) ((append)->part_prune_info != NULL)
#define statement_prunes(stmt) false
#endif

#endif
