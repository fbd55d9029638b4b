/*
 * paths.c
 *	  Tells the planner that a large ORDER BY is cheap.
 *
 * cost_sort has no hook, so we offer ordinary Sort paths at our own price, and the
 * rewrite converts them later.  They displace index scans and incremental sorts
 * that would be slower, and make parallel plans of joins and aggregates pay, as
 * no row passes through a tuple queue.  Only sorts that the rewrite is certain
 * to take are offered.  The prices are those of the CPU device, since a plan may
 * run when no GPU is to be had.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"

#include "planner/planner.h"
#include "settings.h"

/* In units of cpu_operator_cost, which is some 7 ns of a sequential scan's time. */
#define COST_OF_SETUP 100000
#define COST_PER_ROW 2
#define COST_PER_BYTE 0.04

/* The cost of one row's keys, or -1 if some key needs a comparator. */
static double
cost_of_keys(const Query *query, List *columns)
{
	double cost = 0;
	ListCell *cell;

	foreach(cell, query->sortClause)
	{
		SortGroupClause *clause = lfirst(cell);
		KeyClass class = key_class(
			clause->sortop, exprCollation(get_sortgroupclause_expr(clause, columns)));

		if (class == KEY_UNENCODABLE)
			return -1;
		cost += key_class_cost(class);
	}
	return cost;
}

static Path *
cheap_sort(PlannerInfo *root, RelOptInfo *ordered, Path *input, double key_cost)
{
	Path *path = &create_sort_path(root, ordered, input, root->sort_pathkeys, -1)->path;
	double per_row = COST_PER_ROW + key_cost + COST_PER_BYTE * input->pathtarget->width;

	path->startup_cost =
		input->total_cost + cpu_operator_cost * (COST_OF_SETUP + per_row * input->rows);
	path->total_cost = path->startup_cost + cpu_operator_cost * input->rows;
	return path;
}

static Path *
cheap_parallel_sort(PlannerInfo *root, RelOptInfo *ordered, Path *partial, double rows,
					double key_cost)
{
	Path *sort = cheap_sort(root, ordered, partial, key_cost);
	Path *path = &create_gather_merge_path(root, ordered, sort, sort->pathtarget,
										   root->sort_pathkeys, NULL, &rows)
					  ->path;

	path->startup_cost = sort->startup_cost + parallel_setup_cost;
	path->total_cost = path->startup_cost + cpu_operator_cost * rows;
	return path;
}

static void
offer(PlannerInfo *root, RelOptInfo *ordered, Path *path)
{
	PathTarget *target = root->upper_targets[UPPERREL_ORDERED];

	if (path->pathtarget != target)
		path = apply_projection_to_path(root, ordered, path, target);
	add_path(ordered, path);
}

static bool
needs_sort(const PlannerInfo *root, const Path *path)
{
	return !pathkeys_contained_in(root->sort_pathkeys, path->pathkeys);
}

/*
 * Under a LIMIT the sort may stay core's.  A subquery is often planned as if all
 * its rows were wanted, and a cheap sort would then displace the index scan that
 * gives an outer query its first rows at once.
 */
static bool
may_stop_early(const PlannerInfo *root)
{
	bool in_subquery = root->parent_root != NULL;

	for (; root != NULL; root = root->parent_root)
	{
		if (root->parse->limitCount != NULL ||
			(in_subquery && root->tuple_fraction > 0))
			return true;
	}
	return false;
}

/* What a path of "ordered" sorts in the leader, or NULL. */
static Path *
sorted_input(Path *path, const RelOptInfo *ordered)
{
	if (IsA(path, ProjectionPath))
		path = ((ProjectionPath *) path)->subpath;
	if (path->parent == ordered &&
		(IsA(path, SortPath) || IsA(path, IncrementalSortPath)))
		return ((SortPath *) path)->subpath;
	return NULL;
}

static bool
is_indexed_table(PlannerInfo *root, const RelOptInfo *rel)
{
	const RangeTblEntry *entry;

	if (rel->reloptkind != RELOPT_BASEREL || rel->indexlist == NIL ||
		root->parse->hasTargetSRFs)
		return false;
	entry = planner_rt_fetch(rel->relid, root);
	return !entry->inh && entry->relkind != RELKIND_PARTITIONED_TABLE &&
		   entry->tablesample == NULL;
}

/*
 * The serial paths that are worth sorting.  The input's own list must not be read:
 * core has put those that needed no sort in "ordered" as they were, and has freed
 * any that lost there, even the cheapest.  So take what core's sorts read, and
 * make anew the scan whose sort may have lost to an index.
 */
static List *
serial_inputs(PlannerInfo *root, RelOptInfo *input, const RelOptInfo *ordered)
{
	List *paths = NIL;
	ListCell *cell;

	foreach(cell, ordered->pathlist)
	{
		Path *path = sorted_input(lfirst(cell), ordered);

		if (path != NULL)
			paths = lappend(paths, path);
	}
	if (is_indexed_table(root, input))
		paths = lappend(paths, create_seqscan_path(root, input, NULL, 0));
	return paths;
}

/* Core's Gather Merge leaves the leader's share out of its estimate. */
static double
estimated_rows(const RelOptInfo *ordered)
{
	double rows = 0;
	ListCell *cell;

	foreach(cell, ordered->pathlist)
		rows = Max(rows, ((Path *) lfirst(cell))->rows);
	return rows;
}

/*
 * A function may read just one row of a query, as SELECT INTO does, without the
 * planner's knowing.  So it keeps a plan that has its first row early.
 */
static bool
best_path_streams(const RelOptInfo *ordered)
{
	const Path *best = linitial(ordered->pathlist);

	return best->startup_cost < best->total_cost / 2;
}

void
offer_ordered_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered,
					bool for_client)
{
	double rows = estimated_rows(ordered);
	double key_cost;
	List *inputs;
	ListCell *cell;

	if (rows < gpusort_min_rows || root->sort_pathkeys == NIL ||
		root->parse->setOperations != NULL || !enable_sort || may_stop_early(root) ||
		(!for_client && best_path_streams(ordered)))
		return;
	key_cost = cost_of_keys(root->parse, root->processed_tlist);
	if (key_cost < 0 || !gpusort_is_installed())
		return;

	inputs = serial_inputs(root, input, ordered);
	foreach(cell, inputs)
	{
		Path *path = lfirst(cell);

		if (path->rows >= gpusort_min_rows)
			offer(root, ordered, cheap_sort(root, ordered, path, key_cost));
	}
	if (ordered->consider_parallel && input->partial_pathlist != NIL &&
		enable_gathermerge && needs_sort(root, linitial(input->partial_pathlist)))
		offer(root, ordered,
			  cheap_parallel_sort(root, ordered, linitial(input->partial_pathlist),
								  rows, key_cost));
}
