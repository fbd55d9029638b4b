/*
 * choice.c
 *	  Which sorts to take.
 *
 * Taking a sort that turns out small costs little, as the node then uses core's
 * tuplesort.  Missing one that turns out large costs a lot.  So a full scan of a
 * large table anywhere below is reason enough, whatever the estimate, and so is an
 * estimate that falls short by no more than estimates often do.
 */
#include "postgres.h"

#include "access/table.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"

#include "planner/planner.h"
#include "settings.h"

/* Core's top-N heap turns most rows away with one comparison, up to this share. */
#define HEAP_MAX_SHARE 0.01

/* What tuplesort needs for a row besides its data: headers, and a SortTuple. */
#define TUPLESORT_ROW_OVERHEAD 56

#define COMMON_UNDERESTIMATE 20

/* The planner guesses this many groups when it knows nothing. */
#define GUESSED_GROUPS 200

bool
gpusort_is_installed(void)
{
	return OidIsValid(get_extension_oid("gpusort", true));
}

double
key_class_cost(KeyClass class)
{
	static const double costs[] = {
		[KEY_FIXED] = 1, [KEY_VARIABLE] = 4, [KEY_COLLATED] = 20};

	Assert(class != KEY_UNENCODABLE);
	return costs[class];
}

bool
keys_need_comparator(const Sort *sort)
{
	for (int i = 0; i < sort->numCols; i++)
	{
		if (key_class(sort->sortOperators[i], sort->collations[i]) == KEY_UNENCODABLE)
			return true;
	}
	return false;
}

static bool
is_large_table(const Scan *scan, const PlannedStmt *stmt)
{
	Relation table = table_open(rt_fetch(scan->scanrelid, stmt->rtable)->relid, NoLock);
	BlockNumber pages;
	double tuples;
	double visible;

	estimate_rel_size(table, NULL, &pages, &tuples, &visible);
	table_close(table, NoLock);
	return tuples >= gpusort_min_rows;
}

static bool
scans_large_table(Plan *plan, const PlannedStmt *stmt)
{
	ListCell *cell;

	if (IsA(plan, SeqScan))
		return is_large_table((Scan *) plan, stmt);
	if (IsA(plan, Limit) || (IsA(plan, Agg) && plan->plan_rows < GUESSED_GROUPS))
		return false;
	foreach(cell, plan_children(plan))
	{
		if (scans_large_table(*(Plan **) lfirst(cell), stmt))
			return true;
	}
	return false;
}

/* Scans of small tables alone cannot have been underestimated by much. */
static bool
may_be_large(Plan *input, double rows, const PlannedStmt *stmt)
{
	return rows >= gpusort_min_rows || scans_large_table(input, stmt) ||
		   (rows * COMMON_UNDERESTIMATE >= gpusort_min_rows &&
			only_seq_scans(input) == NIL);
}

/* A heap that outgrows work_mem is given up for a full external sort. */
static bool
top_n_is_better(const Sort *sort, double rows, int64 bound)
{
	double heap_bytes =
		(double) bound * (sort->plan.plan_width + TUPLESORT_ROW_OVERHEAD);

	if (bound == BOUND_NONE)
		return false;
	return bound < gpusort_min_rows ||
		   ((double) bound < rows * HEAP_MAX_SHARE && heap_bytes < work_mem * 1024.0);
}

bool
sort_is_worth_taking(const Sort *sort, double rows, const Place *place)
{
	if (sort->numCols == 0)
		return false;
	if (gpusort_min_rows > 0 && (top_n_is_better(sort, rows, place->bound) ||
								 !may_be_large(sort->plan.lefttree, rows, place->stmt)))
		return false;
	return key_class(sort->sortOperators[0], sort->collations[0]) != KEY_UNENCODABLE &&
		   gpusort_is_installed();
}
