/*
 * rewrite.c
 *	  Walks a finished plan, and replaces the Sorts that are worth it.
 */
#include "postgres.h"

#include "common/int.h"

#include "planner/planner.h"

/* A LIMIT or OFFSET: its value, "absent", or BOUND_UNKNOWN. */
static int64
limit_value(const Node *expr, int64 absent)
{
	const Const *constant = (const Const *) expr;

	if (expr == NULL || (IsA(expr, Const) && constant->constisnull))
		return absent;

	/* A negative one is left to raise its error when the query runs. */
	if (!IsA(expr, Const) || DatumGetInt64(constant->constvalue) < 0)
		return BOUND_UNKNOWN;
	return DatumGetInt64(constant->constvalue);
}

static int64
limit_bound(const Limit *limit)
{
	int64 count = limit_value(limit->limitCount, BOUND_NONE);
	int64 offset = limit_value(limit->limitOffset, 0);
	int64 bound;

	if (count == BOUND_NONE || limit->limitOption == LIMIT_OPTION_WITH_TIES)
		return BOUND_NONE;
	if (count == BOUND_UNKNOWN || offset == BOUND_UNKNOWN)
		return BOUND_UNKNOWN;
	return pg_add_s64_overflow(count, offset, &bound) ? BOUND_NONE : bound;
}

/* Follows ExecSetTupleBound, which has no case for a CustomScan. */
static int64
bound_for_children(const Plan *plan, int64 bound)
{
	switch (nodeTag(plan))
	{
		case T_Limit:
			return limit_bound((const Limit *) plan);
		case T_Append:
		case T_MergeAppend:
		case T_Result:
		case T_SubqueryScan:
		case T_Gather:
		case T_GatherMerge:
			return plan->qual == NIL ? bound : BOUND_NONE;
		default:
			return BOUND_NONE;
	}
}

/* Has a GpuSort skip the rows, so that they never leave the service. */
static void
push_offset_down(Limit *limit)
{
	CustomScan *node = (CustomScan *) limit->plan.lefttree;
	int64 offset = limit_value(limit->limitOffset, 0);
	SortSpec spec;

	if (offset <= 0 || !is_custom_node(&node->scan.plan, &gpusort_node_methods))
		return;
	spec = sort_spec_unpack(node);
	spec.offset = offset;
	node->custom_private = sort_spec_pack(&spec);
	node->scan.plan.plan_rows = Max(node->scan.plan.plan_rows - (double) offset, 1);
	limit->limitOffset = NULL;
}

/*
 * One sort for all workers is far faster, unless the leader would then be left
 * alone with the comparator's work.
 */
static bool
is_worth_merging(const GatherMerge *merge, const Place *place)
{
	const Sort *sort = (const Sort *) merge->plan.lefttree;

	return IsA(sort, Sort) &&
		   sort_is_worth_taking(sort, merge->plan.plan_rows, place) &&
		   !keys_need_comparator(sort);
}

static bool rewrite_children(Plan *plan, const Place *place);

/* Returns whether it made any GpuSort. */
static bool
rewrite(Plan **link, const Place *place)
{
	Plan *plan = *link;
	Place inside = *place;
	bool taken;

	if (IsA(plan, GatherMerge) && is_worth_merging((GatherMerge *) plan, place))
	{
		inside.may_add_workers = false;
		(void) rewrite_children(plan->lefttree, &inside);
		*link = build_merged_sort((GatherMerge *) plan, place);
		return true;
	}
	if (IsA(plan, Sort) && sort_is_worth_taking((Sort *) plan, plan->plan_rows, place))
	{
		(void) rewrite_children(plan, place);
		*link = build_sort((Sort *) plan, place);
		return true;
	}

	/* Another extension's node may rely on the types of its children. */
	if (IsA(plan, CustomScan) || IsA(plan, ForeignScan))
		return false;
	if (IsA(plan, Gather) || IsA(plan, GatherMerge))
		inside.may_add_workers = false;
	taken = rewrite_children(plan, &inside);
	if (taken && IsA(plan, Limit))
		push_offset_down((Limit *) plan);
	return taken;
}

static bool
rewrite_children(Plan *plan, const Place *place)
{
	Place below = *place;
	bool taken = false;
	ListCell *cell;

	below.bound = bound_for_children(plan, place->bound);
	foreach(cell, plan_children(plan))
		taken |= rewrite(lfirst(cell), &below);
	return taken;
}

void
rewrite_sorts(PlannedStmt *stmt)
{
	int last_node_id = -1;
	Place place = {.stmt = stmt, .last_node_id = &last_node_id, .bound = BOUND_NONE};
	ListCell *cell;

	foreach(cell, stmt->subplans)
	{
		if (lfirst(cell) != NULL)
			(void) rewrite((Plan **) &lfirst(cell), &place);
	}
	place.may_add_workers = true;
	if (stmt->planTree != NULL && rewrite(&stmt->planTree, &place))
		tidy_statement(stmt);
}
