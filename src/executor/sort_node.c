/*
 * sort_node.c
 *	  The GpuSort node, which keeps every promise that core's Sort makes.
 *
 * The planner has left out Material nodes on the strength of the Sort that this
 * replaces, so backward scans, marks and cheap rewinds are not optional.
 *
 * All that one load acquires belongs to a memory context of its own.  An error
 * skips the end of the node, but deletes that context, which ends the sort in
 * the service; temporary files go with their resource owner.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "portability/instr_time.h"
#include "utils/memutils.h"

#include "executor/feed_node.h"
#include "executor/report.h"

#define RANDOM_ACCESS_FLAGS (EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)

typedef struct GpuSortState
{
	CustomScanState base;
	SortResult result; /* zeroed until the load */
	bool random_access;
	Opener opener;
	MemoryContext context;
	SortReport report;
} GpuSortState;

static double
lap_ms(instr_time *since)
{
	instr_time start = *since;
	instr_time elapsed;

	INSTR_TIME_SET_CURRENT(*since);
	elapsed = *since;
	INSTR_TIME_SUBTRACT(elapsed, start);
	return INSTR_TIME_GET_MILLISEC(elapsed);
}

static void
load(GpuSortState *state)
{
	PlanState *node = &state->base.ss.ps;
	PlanState *child = outerPlanState(node);
	EState *estate = node->state;
	ScanDirection direction = estate->es_direction;
	MemoryContext caller;
	Loader *loader;
	instr_time clock;
	double load_ms;

	INSTR_TIME_SET_CURRENT(clock);
	if (state->context == NULL)
		state->context = AllocSetContextCreate(estate->es_query_cxt, "GpuSort",
											   ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(state->context);
	loader = loader_create(node, node->ps_ResultTupleSlot, true);
	loader->random_access = state->random_access;
	MemoryContextSwitchTo(caller);

	estate->es_direction = ForwardScanDirection;
	if (is_fed_in_parallel(child))
		feed_load(loader, child, state->opener);
	else
	{
		loader_drain(loader, child, true);
		loader_finish(loader);
	}
	estate->es_direction = direction;
	load_ms = lap_ms(&clock);

	MemoryContextSwitchTo(state->context);
	result_open(&state->result, loader);
	MemoryContextSwitchTo(caller);
	if (node->instrument != NULL)
		report_record(&state->report, &state->result, load_ms, lap_ms(&clock));
}

static pg_noinline TupleTableSlot *
sort_exec(CustomScanState *node)
{
	GpuSortState *state = (GpuSortState *) node;

	CHECK_FOR_INTERRUPTS();
	if (state->result.loader == NULL)
		load(state);
	return result_step(&state->result,
					   ScanDirectionIsForward(node->ss.ps.state->es_direction));
}

/* Stands in for ExecCustomScan, since returning rows is half of a sort's time. */
static TupleTableSlot *
sort_next(PlanState *node)
{
	GpuSortState *state = (GpuSortState *) node;

	if (likely(state->result.streak > 0 && !INTERRUPTS_PENDING_CONDITION() &&
			   ScanDirectionIsForward(node->state->es_direction)))
		return result_step_in_streak(&state->result);
	return sort_exec(&state->base);
}

static void
sort_begin(CustomScanState *node, EState *estate, int eflags)
{
	GpuSortState *state = (GpuSortState *) node;
	PlanState *plan_state = &node->ss.ps;

	state->random_access = (eflags & RANDOM_ACCESS_FLAGS) != 0;
	state->opener = (Opener){GetUserId(), GetCurrentCommandId(false)};
	outerPlanState(node) = ExecInitNode(outerPlan(plan_state->plan), estate,
										eflags & ~RANDOM_ACCESS_FLAGS);

	/* This also tells parents, which compile the slot's type into expressions. */
	ExecInitResultSlot(plan_state, &TTSOpsMinimalTuple);
	plan_state->ps_ProjInfo = NULL;
	plan_state->ExecProcNode = sort_next;
}

static void
discard_result(GpuSortState *state)
{
	result_close(&state->result);
	state->result = (SortResult){0};
	if (state->context != NULL)
		MemoryContextReset(state->context);
}

static void
sort_end(CustomScanState *node)
{
	discard_result((GpuSortState *) node);
	ExecEndNode(outerPlanState(node));
}

static void
sort_rescan(CustomScanState *node)
{
	GpuSortState *state = (GpuSortState *) node;
	PlanState *child = outerPlanState(node);

	if (state->result.loader == NULL)
		return;
	ExecClearTuple(node->ss.ps.ps_ResultTupleSlot);
	if (state->random_access && child->chgParam == NULL)
	{
		result_move(&state->result, state->result.begin - 1);
		return;
	}
	discard_result(state);

	/* A child with changed parameters rescans itself when it is next called. */
	if (child->chgParam == NULL)
		ExecReScan(child);
}

static void
sort_mark(CustomScanState *node)
{
	SortResult *result = &((GpuSortState *) node)->result;

	result->mark = result->current;
}

static void
sort_restore(CustomScanState *node)
{
	SortResult *result = &((GpuSortState *) node)->result;

	result_move(result, result->mark);
}

static void
sort_explain(CustomScanState *node, List *ancestors, ExplainState *es)
{
	report_explain(&node->ss.ps, &((GpuSortState *) node)->report, ancestors, es);
}

static const CustomExecMethods sort_exec_methods = {
	.CustomName = "GpuSort",
	.BeginCustomScan = sort_begin,
	.ExecCustomScan = sort_exec,
	.EndCustomScan = sort_end,
	.ReScanCustomScan = sort_rescan,
	.MarkPosCustomScan = sort_mark,
	.RestrPosCustomScan = sort_restore,
	.ExplainCustomScan = sort_explain,
};

static Node *
sort_create_state(CustomScan *plan)
{
	GpuSortState *state =
		(GpuSortState *) newNode(sizeof(GpuSortState), T_CustomScanState);

	state->base.methods = &sort_exec_methods;
	return (Node *) state;
}

const CustomScanMethods gpusort_node_methods = {"GpuSort", sort_create_state};
