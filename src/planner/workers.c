/*
 * workers.c
 *	  Decides whether workers may scan the input of a Sort that has none.
 *
 * Core plans many large sorts without workers: cursors and INSERT ... SELECT
 * never get any, and elsewhere it counts the cost of sending each row to the
 * leader.  Since core has then not proved the scan safe in a worker, we must.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_proc.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "compat.h"
#include "planner/planner.h"

/*
 * A fused scan is cheaper than the planner thinks, and is half done before workers
 * have started.  They pay from this many times parallel_setup_cost.
 */
#define WORTH_WORKERS 8

/* The work that workers would share: the scan, and making the keys. */
static double
cost_of_load(const Sort *sort)
{
	const Plan *input = sort->plan.lefttree;
	double per_row = 0;

	for (int i = 0; i < sort->numCols; i++)
		per_row +=
			key_class_cost(key_class(sort->sortOperators[i], sort->collations[i]));
	return input->total_cost + input->plan_rows * per_row * cpu_operator_cost;
}

static bool
statement_allows_workers(const PlannedStmt *stmt)
{
	return (stmt->commandType == CMD_SELECT || stmt->commandType == CMD_INSERT) &&
		   !stmt->hasModifyingCTE && stmt->rowMarks == NIL && !statement_prunes(stmt);
}

static bool
expressions_are_safe(const Plan *scan)
{
	PlannerGlobal global = {.maxParallelHazard = PROPARALLEL_UNSAFE};
	PlannerInfo root = {.glob = &global};
	Node *expressions = (Node *) list_make2(scan->targetlist, scan->qual);

	return bms_is_empty(scan->extParam) && !contain_subplans(expressions) &&
		   is_parallel_safe(&root, expressions);
}

int
workers_for_input(const Sort *sort, const Place *place)
{
	Plan *input = sort->plan.lefttree;
	RelOptInfo whole = {.reloptkind = RELOPT_BASEREL, .rel_parallel_workers = -1};
	double pages = 0;
	int workers;
	ListCell *cell;

	if (!place->may_add_workers || !statement_allows_workers(place->stmt) ||
		keys_need_comparator(sort) ||
		cost_of_load(sort) < parallel_setup_cost * WORTH_WORKERS)
		return 0;
	foreach(cell, only_seq_scans(input))
	{
		Scan *scan = lfirst(cell);
		Relation table =
			table_open(rt_fetch(scan->scanrelid, place->stmt->rtable)->relid, NoLock);
		bool is_temporary = RelationUsesLocalBuffers(table);

		workers = RelationGetParallelWorkers(table, -1);
		pages += RelationGetNumberOfBlocks(table);
		table_close(table, NoLock);
		if (is_temporary || workers == 0 || !expressions_are_safe(&scan->plan))
			return 0;
		whole.rel_parallel_workers = Max(whole.rel_parallel_workers, workers);
	}
	return compute_parallel_worker(&whole, pages, -1, max_parallel_workers_per_gather);
}
