/*
 * heap_scan.c
 *	  Moves a sequential scan's rows to a loader a page at a time.
 *
 * The call chain of an ordinary scan costs more per row than all the rest of a
 * load.  So for the length of the load we stand in for the scan's ExecProcNode.
 * One call then consumes the whole scan and returns no row.  The nodes above,
 * such as an Append over partitions, work as always, and so does EXPLAIN.
 *
 * Core still moves from page to page, which is where it prunes, decides what is
 * visible and checks for serialization conflicts.  We only read its list of the
 * page's visible tuples, under its pin.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "executor/heap_scan.h"

struct Fusion
{
	Loader *loader;
	List *scans;
	List *originals; /* each scan's own ExecProcNodeMtd */
	Fusion *outer;
};

/* A scan's filter can call a function that sorts. */
static Fusion *current_fusion;

static bool
can_fuse(const ScanState *scan)
{
	const EState *estate = scan->ps.state;
	ListCell *cell;

	if (scan->ss_currentRelation->rd_tableam != GetHeapamTableAmRoutine() ||
		!IsMVCCSnapshot(estate->es_snapshot) || estate->es_epq_active != NULL)
		return false;
	foreach(cell, scan->ps.plan->targetlist)
	{
		if (plain_column(lfirst_node(TargetEntry, cell)->expr) == 0)
			return false;
	}
	return true;
}

static Batch *
make_batch(const Loader *loader, const ScanState *scan)
{
	List *outputs = scan->ps.plan->targetlist;
	AttrNumber *projection = NULL;
	ListCell *cell;

	/* Core projects if the table has dropped columns or unstored defaults. */
	if (scan->ps.ps_ProjInfo != NULL)
	{
		projection = palloc(list_length(outputs) * sizeof(AttrNumber));
		foreach(cell, outputs)
			projection[foreach_current_index(cell)] =
				plain_column(lfirst_node(TargetEntry, cell)->expr);
	}
	return batch_create(RelationGetDescr(scan->ss_currentRelation), projection,
						list_length(outputs), loader->spec.keys->sortColIdx,
						loader->spec.keys->numCols);
}

/* Row security lives in the filter, so it runs just as core would run it. */
static inline bool
passes_filter(ScanState *scan, HeapScanDesc heap, OffsetNumber offset,
			  HeapTupleHeader tuple, uint32 length)
{
	ExprContext *context = scan->ps.ps_ExprContext;

	heap->rs_ctup.t_data = tuple;
	heap->rs_ctup.t_len = length;
	ItemPointerSet(&heap->rs_ctup.t_self, heap->rs_cblock, offset);
	context->ecxt_scantuple =
		ExecStoreBufferHeapTuple(&heap->rs_ctup, scan->ss_ScanTupleSlot, heap->rs_cbuf);
	CHECK_FOR_INTERRUPTS();
	ResetExprContext(context);
	if (ExecQual(scan->ps.qual, context))
		return true;
	InstrCountFiltered1(scan, 1);
	return false;
}

static void
load_page(Loader *loader, ScanState *scan, HeapScanDesc heap, Batch *batch)
{
	char *page = BufferGetPage(heap->rs_cbuf);
	int count = (int) heap->rs_ntuples;
	int first = (int) heap->rs_cindex;
	bool filtered = scan->ps.qual != NULL;

	for (int next = first; next < count;)
	{
		int rows = 0;

		for (; next < count && rows < BATCH_ROWS; next++)
		{
			ItemId item = PageGetItemId(page, heap->rs_vistuples[next]);
			HeapTupleHeader tuple = (HeapTupleHeader) PageGetItem(page, item);

			batch->tuples[rows] = tuple;
			batch->lengths[rows] = ItemIdGetLength(item);
			rows += !filtered || passes_filter(scan, heap, heap->rs_vistuples[next],
											   tuple, ItemIdGetLength(item));
		}
		batch->rows = rows;
		if (rows > 0)
			loader_add_batch(loader, batch);
		if (scan->ps.instrument != NULL)
			scan->ps.instrument->tuplecount += rows;
	}

	/* Core has counted the first tuple, and goes on after the one we name. */
	if (pgstat_should_count_relation(scan->ss_currentRelation))
		tuples_returned(scan->ss_currentRelation) += count - first - 1;
	heap->rs_cindex = count - 1;
}

static ExecProcNodeMtd
original_method(const Fusion *fusion, const PlanState *node)
{
	for (int i = 0; i < list_length(fusion->scans); i++)
	{
		if (list_nth(fusion->scans, i) == node)
			return (ExecProcNodeMtd) list_nth(fusion->originals, i);
	}
	elog(ERROR, "fused scan not found");
}

static TupleTableSlot *
exec_fused_scan(PlanState *node)
{
	Loader *loader = current_fusion->loader;
	ScanState *scan = (ScanState *) node;
	MemoryContext scratch;
	MemoryContext caller;
	Batch *batch;

	if (scan->ss_currentScanDesc == NULL)
		scan->ss_currentScanDesc = table_beginscan(scan->ss_currentRelation,
												   node->state->es_snapshot, 0, NULL);
	Assert(scan->ss_currentScanDesc->rs_flags & SO_ALLOW_PAGEMODE);

	scratch =
		AllocSetContextCreate(loader->context, "GpuSort scan", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	batch = make_batch(loader, scan);
	MemoryContextSwitchTo(caller);
	while (loader->state != LOADER_REFUSED &&
		   table_scan_getnextslot(scan->ss_currentScanDesc, ForwardScanDirection,
								  scan->ss_ScanTupleSlot))
		load_page(loader, scan, (HeapScanDesc) scan->ss_currentScanDesc, batch);
	MemoryContextDelete(scratch);

	/* The rest of a refused worker's rows are returned one by one. */
	if (loader->state == LOADER_REFUSED)
		return original_method(current_fusion, node)(node);
	return NULL;
}

Fusion *
fusion_begin(Loader *loader, PlanState *child)
{
	MemoryContext caller = MemoryContextSwitchTo(loader->context);
	Fusion *fusion = palloc0(sizeof(Fusion));
	ListCell *cell;

	fusion->loader = loader;
	foreach(cell, direct_scans(child))
	{
		PlanState *scan = lfirst(cell);

		if (!can_fuse((ScanState *) scan))
			continue;
		fusion->scans = lappend(fusion->scans, scan);
		fusion->originals = lappend(fusion->originals, (void *) scan->ExecProcNodeReal);
		ExecSetExecProcNode(scan, exec_fused_scan);
	}
	fusion->outer = current_fusion;
	current_fusion = fusion;
	MemoryContextSwitchTo(caller);
	return fusion;
}

void
fusion_end(Fusion *fusion)
{
	ListCell *scan;
	ListCell *original;

	forboth(scan, fusion->scans, original, fusion->originals)
		ExecSetExecProcNode(lfirst(scan), (ExecProcNodeMtd) lfirst(original));
	current_fusion = fusion->outer;
}
