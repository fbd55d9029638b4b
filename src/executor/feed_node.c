/*
 * feed_node.c
 *	  The Feed node, through which all processes of a parallel plan load one sort.
 *
 * Feed sends its child's rows to the service and returns none, so the tuple
 * queues stay empty, while core's Gather takes care of workers, snapshots, errors
 * and instrumentation.  A worker with too few rows to bother, or that the service
 * has no room for, returns them instead, and the leader takes them from Gather.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/parallel.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "executor/feed_node.h"

typedef struct FeedState
{
	CustomScanState base;
	Loader *loader; /* the leader's is that of the GpuSort */
} FeedState;

static void
feed_begin(CustomScanState *node, EState *estate, int eflags)
{
	outerPlanState(node) = ExecInitNode(outerPlan(node->ss.ps.plan), estate, eflags);
	node->ss.ps.resultopsset = true;
	node->ss.ps.resultopsfixed = false;
}

static TupleTableSlot *
feed_exec(CustomScanState *node)
{
	Loader *loader = ((FeedState *) node)->loader;
	MinimalTuple tuple;

	if (loader->state != LOADER_REFUSED)
	{
		loader_drain(loader, outerPlanState(node), true);
		if (!loader->is_leader)
			loader_finish(loader);
		if (loader->state != LOADER_REFUSED)
			return NULL;
	}
	if (stash_take(&loader->stash, &tuple, 1) > 0)
		return ExecStoreMinimalTuple(tuple, loader->slot, false);
	return loader->at_end ? NULL : ExecProcNode(outerPlanState(node));
}

static void
feed_end(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

static void
feed_rescan(CustomScanState *node)
{
	if (outerPlanState(node)->chgParam == NULL)
		ExecReScan(outerPlanState(node));
}

static Size
feed_estimate_dsm(CustomScanState *node, ParallelContext *context)
{
	return sizeof(SharedLoad);
}

static void
feed_initialize_dsm(CustomScanState *node, ParallelContext *context, void *shared)
{
	loader_share(((FeedState *) node)->loader, shared, context->nworkers);
}

static void
feed_initialize_worker(CustomScanState *node, shm_toc *toc, void *shared)
{
	PlanState *state = &node->ss.ps;
	MemoryContext caller = MemoryContextSwitchTo(state->state->es_query_cxt);
	TupleTableSlot *slot = ExecInitExtraTupleSlot(
		state->state, ExecGetResultType(state), &TTSOpsMinimalTuple);
	Loader *loader = loader_create(state, slot, false);

	loader->shared = shared;
	((FeedState *) node)->loader = loader;
	MemoryContextSwitchTo(caller);
}

static const CustomExecMethods feed_exec_methods = {
	.CustomName = "Feed",
	.BeginCustomScan = feed_begin,
	.ExecCustomScan = feed_exec,
	.EndCustomScan = feed_end,
	.ReScanCustomScan = feed_rescan,
	.EstimateDSMCustomScan = feed_estimate_dsm,
	.InitializeDSMCustomScan = feed_initialize_dsm,
	.ReInitializeDSMCustomScan = feed_initialize_dsm,
	.InitializeWorkerCustomScan = feed_initialize_worker,
};

static Node *
feed_create_state(CustomScan *plan)
{
	FeedState *state = (FeedState *) newNode(sizeof(FeedState), T_CustomScanState);

	state->base.methods = &feed_exec_methods;
	return (Node *) state;
}

const CustomScanMethods feed_node_methods = {"Feed", feed_create_state};

bool
is_fed_in_parallel(const PlanState *child)
{
	const PlanState *below = IsA(child, GatherState) ? outerPlanState(child) : NULL;

	return below != NULL && IsA(below, CustomScanState) &&
		   ((const CustomScanState *) below)->methods == &feed_exec_methods;
}

/* A function's variable can be a pointer into a table that workers cannot read. */
static bool
points_into_temporary_table(ParamListInfo parameters)
{
	for (int i = 0; parameters != NULL && i < parameters->numParams; i++)
	{
		ParamExternData workspace;
		const ParamExternData *parameter =
			parameters->paramFetch != NULL
				? parameters->paramFetch(parameters, i + 1, true, &workspace)
				: &parameters->params[i];
		struct varatt_external pointer;

		if (!OidIsValid(parameter->ptype) || parameter->isnull ||
			get_typlen(parameter->ptype) != -1 ||
			!VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(parameter->value)))
			continue;
		VARATT_EXTERNAL_GET_POINTER(pointer, DatumGetPointer(parameter->value));
		if (isTempToastNamespace(get_rel_namespace(pointer.va_toastrelid)))
			return true;
	}
	return false;
}

/*
 * Core gives no workers to cursors, INSERT ... SELECT or a fetch of a few rows,
 * since it would have to stay in parallel mode between rows.  A sort needs the
 * mode only until its first row.  Workers check privileges again, so since a cursor
 * was opened neither the user nor the catalogs may have changed.  They refuse an
 * INSERT's range table if transactions are read-only by default.
 */
static bool
can_enter_parallel_mode(const Loader *loader, const EState *estate, Opener opener)
{
	return loader->spec.own_workers && loader->reason == FALLBACK_NONE &&
		   max_parallel_workers_per_gather > 0 && IsUnderPostmaster &&
		   !IsInParallelMode() && GetUserId() == opener.user &&
		   GetCurrentCommandId(false) == opener.command &&
		   IsMVCCSnapshot(estate->es_snapshot) &&
		   (estate->es_plannedstmt->commandType == CMD_SELECT ||
			!DefaultXactReadOnly) &&
		   !points_into_temporary_table(estate->es_param_list_info);
}

/*
 * Gather makes new descriptors for the scans without ending those of an earlier
 * load, and they point into shared memory that goes with the workers.
 */
static void
end_scans(PlanState *gather)
{
	List *scans = direct_scans(outerPlanState(outerPlanState(gather)));
	ListCell *cell;

	foreach(cell, scans)
	{
		ScanState *scan = lfirst(cell);

		if (scan->ss_currentScanDesc != NULL)
			table_endscan(scan->ss_currentScanDesc);
		scan->ss_currentScanDesc = NULL;
	}
	list_free(scans);
}

void
feed_load(Loader *loader, PlanState *gather, Opener opener)
{
	EState *estate = gather->state;
	bool enter = can_enter_parallel_mode(loader, estate, opener);
	bool had_row_context = estate->es_per_tuple_exprcontext != NULL;

	((FeedState *) outerPlanState(gather))->loader = loader;
	if (enter)
	{
		end_scans(gather);
		PushActiveSnapshot(estate->es_snapshot);
		EnterParallelMode();
		estate->es_use_parallel_mode = true;
	}

	/* Gather ends only after its workers have, and raises their errors. */
	loader_drain(loader, gather, false);
	loader_finish(loader);

	/* In core's parallel mode, the workers exit while rows are being returned. */
	if (enter)
	{
		end_scans(gather);
		ExecShutdownNode(gather);
		estate->es_use_parallel_mode = false;
		ExitParallelMode();
		PopActiveSnapshot();
	}

	/* Starting workers makes this, and core would then reset it for every row. */
	if (!had_row_context && estate->es_per_tuple_exprcontext != NULL)
	{
		FreeExprContext(estate->es_per_tuple_exprcontext, true);
		estate->es_per_tuple_exprcontext = NULL;
	}
}
