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
 * page's visible tuples, under a pin.  We keep one page behind it, so that the
 * next page comes in from memory while the rows of this one are written.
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

/* A pinned page, and its visible tuples. */
typedef struct ScannedPage
{
	Buffer buffer;
	BlockNumber block;
	int count;
	OffsetNumber offsets[MaxHeapTuplesPerPage];
} ScannedPage;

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

/* Has core move to the next page with visible tuples, and takes over their list. */
static bool
next_page(ScanState *scan, ScannedPage *page)
{
	HeapScanDesc heap = (HeapScanDesc) scan->ss_currentScanDesc;

	if (!table_scan_getnextslot(&heap->rs_base, ForwardScanDirection,
								scan->ss_ScanTupleSlot))
		return false;
	IncrBufferRefCount(heap->rs_cbuf);
	page->buffer = heap->rs_cbuf;
	page->block = heap->rs_cblock;
	page->count = (int) (heap->rs_ntuples - heap->rs_cindex);
	memcpy(page->offsets, &heap->rs_vistuples[heap->rs_cindex],
		   page->count * sizeof(OffsetNumber));

	/* Core has counted the first tuple, and goes on after the one we name. */
	if (pgstat_should_count_relation(scan->ss_currentRelation))
		tuples_returned(scan->ss_currentRelation) += page->count - 1;
	heap->rs_cindex = heap->rs_ntuples - 1;
	return true;
}

/* Row security lives in the filter, so it runs just as core would run it. */
static inline bool
passes_filter(ScanState *scan, const ScannedPage *page, int index, HeapTupleHeader data,
			  uint32 length)
{
	HeapTuple tuple = &((HeapScanDesc) scan->ss_currentScanDesc)->rs_ctup;
	ExprContext *context = scan->ps.ps_ExprContext;

	tuple->t_data = data;
	tuple->t_len = length;
	ItemPointerSet(&tuple->t_self, page->block, page->offsets[index]);
	context->ecxt_scantuple =
		ExecStoreBufferHeapTuple(tuple, scan->ss_ScanTupleSlot, page->buffer);
	CHECK_FOR_INTERRUPTS();
	ResetExprContext(context);
	if (ExecQual(scan->ps.qual, context))
		return true;
	InstrCountFiltered1(scan, 1);
	return false;
}

static void
load_page(Loader *loader, ScanState *scan, const ScannedPage *page, Batch *batch)
{
	char *data = BufferGetPage(page->buffer);
	bool filtered = scan->ps.qual != NULL;

	for (int next = 0; next < page->count;)
	{
		int rows = 0;

		for (; next < page->count && rows < BATCH_ROWS; next++)
		{
			ItemId item = PageGetItemId(data, page->offsets[next]);
			HeapTupleHeader tuple = (HeapTupleHeader) PageGetItem(data, item);

			batch->tuples[rows] = tuple;
			batch->lengths[rows] = ItemIdGetLength(item);
			if (filtered)
				batch_prefetch(batch);
			rows += !filtered ||
					passes_filter(scan, page, next, tuple, ItemIdGetLength(item));
		}
		batch->rows = rows;
		if (rows > 0)
			loader_add_batch(loader, batch);
		if (scan->ps.instrument != NULL)
			scan->ps.instrument->tuplecount += rows;
	}
	ReleaseBuffer(page->buffer);
}

/* Returns false if the loader was refused before the end of the scan. */
static bool
load_pages(Loader *loader, ScanState *scan, Batch *batch)
{
	ScannedPage pages[2];
	bool more = next_page(scan, &pages[0]);

	for (int i = 0; more; i ^= 1)
	{
		bool refused = loader->state == LOADER_REFUSED;

		more = !refused && next_page(scan, &pages[i ^ 1]);
		if (more)
		{
			batch->upcoming = BufferGetPage(pages[i ^ 1].buffer);
			batch->upcoming_end = batch->upcoming + BLCKSZ;
			batch->upcoming += ((PageHeader) batch->upcoming)->pd_upper;
		}
		load_page(loader, scan, &pages[i], batch);
		if (refused)
			return false;
	}
	return true;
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
	bool finished;

	if (loader->state == LOADER_REFUSED)
		return original_method(current_fusion, node)(node);
	if (scan->ss_currentScanDesc == NULL)
		scan->ss_currentScanDesc = table_beginscan(scan->ss_currentRelation,
												   node->state->es_snapshot, 0, NULL);
	Assert(scan->ss_currentScanDesc->rs_flags & SO_ALLOW_PAGEMODE);

	scratch =
		AllocSetContextCreate(loader->context, "GpuSort scan", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	batch = make_batch(loader, scan);
	MemoryContextSwitchTo(caller);
	finished = load_pages(loader, scan, batch);
	MemoryContextDelete(scratch);

	/* The filter saw the last page after core had let go of it. */
	ExecClearTuple(scan->ss_ScanTupleSlot);

	/* The rest of a refused worker's rows are returned one by one. */
	return finished ? NULL : exec_fused_scan(node);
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
