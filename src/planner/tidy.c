/*
 * tidy.c
 *	  Trims a statement that does nothing but sort a table.
 *
 * Once the sort takes a few nanoseconds a row, two things that core never had to
 * mind become most of the time:
 *
 * - ORDER BY name COLLATE "C" adds a hidden copy of the column, which travels
 *	 with each row and is then removed by a projection.
 * - The plan's cost calls for JIT compilation in every worker, although a fused
 *	 scan evaluates no expression.
 */
#include "postgres.h"

#include "jit/jit.h"

#include "planner/planner.h"

/* The table's column that output "resno" of a scan shows, or 0. */
static AttrNumber
scan_column(const Plan *scan, int resno)
{
	return plain_column(list_nth_node(TargetEntry, scan->targetlist, resno - 1)->expr);
}

/* An earlier output that shows the same as "resno" in all scans, or 0. */
static int
find_original(List *scans, int resno)
{
	for (int earlier = 1; earlier < resno; earlier++)
	{
		bool same = true;
		ListCell *cell;

		foreach(cell, scans)
			same &=
				scan_column(lfirst(cell), resno) != 0 &&
				scan_column(lfirst(cell), resno) == scan_column(lfirst(cell), earlier);
		if (same)
			return earlier;
	}
	return 0;
}

/* Drops the last column from a plan and all below it. */
static void
drop_copy(Plan *plan, int copy, int original)
{
	ListCell *cell;

	plan->targetlist = list_copy_head(plan->targetlist, copy - 1);
	if (IsA(plan, CustomScan))
	{
		CustomScan *node = (CustomScan *) plan;
		Sort *keys = sort_spec_unpack(node).keys;

		node->custom_scan_tlist = list_copy_head(node->custom_scan_tlist, copy - 1);
		for (int i = 0; i < keys->numCols; i++)
		{
			if (keys->sortColIdx[i] == copy)
				keys->sortColIdx[i] = (AttrNumber) original;
		}
	}
	foreach(cell, plan_children(plan))
		drop_copy(*(Plan **) lfirst(cell), copy, original);
}

static bool
has_expressions(List *scans)
{
	ListCell *cell;

	foreach(cell, scans)
	{
		const Plan *scan = lfirst(cell);

		if (scan->qual != NIL)
			return true;
		for (int resno = 1; resno <= list_length(scan->targetlist); resno++)
		{
			if (scan_column(scan, resno) == 0)
				return true;
		}
	}
	return false;
}

void
tidy_statement(PlannedStmt *stmt)
{
	Plan *top = stmt->planTree;
	Plan *plan = top;
	List *scans;

	/* WITH TIES refers to the sort columns by number. */
	if (IsA(plan, Limit) && ((Limit *) plan)->limitOption != LIMIT_OPTION_WITH_TIES)
		plan = plan->lefttree;
	if (!is_custom_node(plan, &gpusort_node_methods))
		return;
	plan = plan->lefttree;
	if (IsA(plan, Gather) && is_custom_node(plan->lefttree, &feed_node_methods))
		plan = plan->lefttree->lefttree;
	scans = only_seq_scans(plan);
	if (scans == NIL || stmt->rowMarks != NIL)
		return;

	while (llast_node(TargetEntry, top->targetlist)->resjunk)
	{
		int copy = list_length(top->targetlist);
		int original = find_original(scans, copy);

		if (original == 0)
			break;
		drop_copy(top, copy, original);
	}
	if (!has_expressions(scans))
		stmt->jitFlags = PGJIT_NONE;
}
