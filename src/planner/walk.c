/*
 * walk.c
 *	  Finding one's way in a finished plan.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "planner/planner.h"

/* The Sorts in an Agg's chain only describe grouping sets, and are not children. */
List *
plan_children(Plan *plan)
{
	List *links = NIL;
	List *members = NIL;
	ListCell *cell;

	check_stack_depth();
	if (plan->lefttree != NULL)
		links = lappend(links, &plan->lefttree);
	if (plan->righttree != NULL)
		links = lappend(links, &plan->righttree);
	if (IsA(plan, SubqueryScan))
		links = lappend(links, &((SubqueryScan *) plan)->subplan);
	else if (IsA(plan, Append))
		members = ((Append *) plan)->appendplans;
	else if (IsA(plan, MergeAppend))
		members = ((MergeAppend *) plan)->mergeplans;
	else if (IsA(plan, CustomScan))
		members = ((CustomScan *) plan)->custom_plans;
	foreach(cell, members)
		links = lappend(links, &lfirst(cell));
	return links;
}

List *
only_seq_scans(Plan *plan)
{
	List *scans = NIL;
	ListCell *cell;

	if (plan->initPlan != NIL)
		return NIL;
	if (IsA(plan, SeqScan))
		return list_make1(plan);
	if (!IsA(plan, Append))
		return NIL;
	foreach(cell, ((Append *) plan)->appendplans)
	{
		List *more = only_seq_scans(lfirst(cell));

		if (more == NIL)
			return NIL;
		scans = list_concat(scans, more);
	}
	return scans;
}

bool
is_custom_node(const Plan *plan, const CustomScanMethods *methods)
{
	return IsA(plan, CustomScan) && ((const CustomScan *) plan)->methods == methods;
}
