/*
 * build.c
 *	  Makes the nodes that stand in for a Sort.
 *
 * A node that replaces another takes over its whole Plan header, and with it the
 * costs, the id, the initplans and the parameters that cause rescans.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/makefuncs.h"

#include "compat.h"
#include "planner/planner.h"

static int
highest_node_id(Plan *plan)
{
	int highest;
	ListCell *cell;

	if (plan == NULL)
		return 0;
	highest = plan->plan_node_id;
	foreach(cell, plan_children(plan))
	{
		int below = highest_node_id(*(Plan **) lfirst(cell));

		highest = Max(highest, below);
	}
	return highest;
}

/* Ids are the keys of the nodes' shared memory, so they must be unique. */
static int
new_node_id(const Place *place)
{
	ListCell *cell;

	if (*place->last_node_id < 0)
	{
		foreach(cell, lcons(place->stmt->planTree, list_copy(place->stmt->subplans)))
		{
			int highest = highest_node_id(lfirst(cell));

			*place->last_node_id = Max(*place->last_node_id, highest);
		}
	}
	return ++*place->last_node_id;
}

/* A list with the names and types of "model" that shows a child's columns. */
static List *
same_columns(List *model, int varno)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, model)
	{
		TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));

		entry->expr = (Expr *) makeVarFromTargetEntry(varno, entry);
		columns = lappend(columns, entry);
	}
	return columns;
}

static bool
passes_columns_through(const Plan *plan)
{
	ListCell *cell;

	foreach(cell, plan->targetlist)
	{
		const TargetEntry *entry = lfirst(cell);
		const Var *var = (const Var *) entry->expr;

		if (!IsA(var, Var) || var->varattno != entry->resno)
			return false;
	}
	return list_length(plan->targetlist) == list_length(plan->lefttree->targetlist);
}

static void
take_header(Plan *node, const Plan *header, Plan *child)
{
	NodeTag tag = nodeTag(node);

	*node = *header;
	NodeSetTag(node, tag);
	node->lefttree = child;
}

/* The header for a node that is added beside one of the plan's own. */
static Plan
new_header(const Plan *model, List *columns, const Place *place)
{
	Plan header = *model;

	header.plan_node_id = new_node_id(place);
	header.initPlan = NIL;
	header.targetlist = same_columns(columns, OUTER_VAR);
	return header;
}

static Plan *
make_custom(const CustomScanMethods *methods, const Plan *header, Plan *child,
			const SortSpec *spec)
{
	CustomScan *node = makeNode(CustomScan);

	take_header(&node->scan.plan, header, child);
	node->scan.plan.targetlist = same_columns(header->targetlist, INDEX_VAR);
	node->custom_scan_tlist = same_columns(header->targetlist, OUTER_VAR);
	node->custom_private = sort_spec_pack(spec);
	node->methods = methods;
	if (methods == &gpusort_node_methods)
		node->flags =
			CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_MARK_RESTORE;
	return &node->scan.plan;
}

static SortSpec
make_spec(const Sort *sort, const Place *place)
{
	Sort *keys = palloc(sizeof(Sort));

	*keys = *sort;
	keys->plan = (Plan){.type = T_Sort};
	return (SortSpec){.keys = keys, .bound = Max(place->bound, BOUND_NONE)};
}

/* Gather -> Feed -> input.  Neither adds to the input's cost. */
static Gather *
make_gather(const Plan *gather_header, const Plan *feed_header, Plan *input,
			const SortSpec *spec, int workers)
{
	Plan *feed = make_custom(&feed_node_methods, feed_header, input, spec);
	Gather *gather = makeNode(Gather);

	feed->parallel_aware = true;
	feed->plan_rows = input->plan_rows;
	take_header(&gather->plan, gather_header, feed);
	gather->plan.startup_cost = gather->plan.total_cost = input->total_cost;
	feed->startup_cost = feed->total_cost = input->total_cost;
	gather->plan.parallel_safe = false;
	gather->num_workers = workers;
	gather->rescan_param = -1;
	return gather;
}

/* A Parallel Append, or one that prunes, has state that a rescan relies on. */
static bool
can_own_workers(Plan *plan)
{
	ListCell *cell;

	if (!IsA(plan, Append))
		return IsA(plan, SeqScan) && plan->initPlan == NIL;
	if (plan->parallel_aware || append_prunes((Append *) plan) || plan->initPlan != NIL)
		return false;
	foreach(cell, ((Append *) plan)->appendplans)
	{
		if (!can_own_workers(lfirst(cell)))
			return false;
	}
	return true;
}

static void
make_partial(Plan *plan, int workers)
{
	ListCell *cell;

	plan->parallel_aware = IsA(plan, SeqScan);
	plan->plan_rows = ceil(plan->plan_rows / (workers + 1));
	foreach(cell, plan_children(plan))
		make_partial(*(Plan **) lfirst(cell), workers);
}

Plan *
build_sort(Sort *sort, const Place *place)
{
	SortSpec spec = make_spec(sort, place);
	Plan *input = sort->plan.lefttree;
	int workers = can_own_workers(input) ? workers_for_input(sort, place) : 0;

	if (workers > 0)
	{
		Plan gather = new_header(&sort->plan, sort->plan.targetlist, place);
		Plan feed = new_header(&sort->plan, sort->plan.targetlist, place);

		spec.own_workers = true;
		make_partial(input, workers);
		input = &make_gather(&gather, &feed, input, &spec, workers)->plan;
	}
	return make_custom(&gpusort_node_methods, &sort->plan, input, &spec);
}

Plan *
build_merged_sort(GatherMerge *merge, const Place *place)
{
	Sort *sort = castNode(Sort, merge->plan.lefttree);
	SortSpec spec = make_spec(sort, place);
	Plan header = new_header(&merge->plan, sort->plan.targetlist, place);
	Result *projection;
	Gather *gather;

	spec.own_workers = can_own_workers(sort->plan.lefttree) &&
					   place->stmt->subplans == NIL && !statement_prunes(place->stmt);
	gather = make_gather(&header, &sort->plan, sort->plan.lefttree, &spec,
						 merge->num_workers);
	gather->rescan_param = merge->rescan_param;
	gather->initParam = merge->initParam;
	if (passes_columns_through(&merge->plan))
		return make_custom(&gpusort_node_methods, &merge->plan, &gather->plan, &spec);

	header = new_header(&merge->plan, sort->plan.targetlist, place);
	projection = makeNode(Result);
	take_header(&projection->plan, &merge->plan,
				make_custom(&gpusort_node_methods, &header, &gather->plan, &spec));
	return &projection->plan;
}
