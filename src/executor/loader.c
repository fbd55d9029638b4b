/*
 * loader.c
 *	  Takes one process's rows for a sort, and decides where they go.
 *
 * Estimates are often wrong and plans outlive them, so nothing is asked of the
 * service until gpusort.min_rows rows or work_mem bytes have really arrived.
 * Until then rows wait in the stash.  Afterwards the stash only collects single
 * rows into batches; those of a fused heap scan pass it by.
 *
 * The stash would slow a small sort by a tenth.  So where one is expected, the
 * first gpusort.min_rows single rows, the "head", go straight to core's sort.  They
 * can only be had back sorted, which pays once as many again have been stashed.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "executor/heap_scan.h"
#include "executor/loader.h"
#include "executor/sample.h"
#include "settings.h"

/* Enough for a batch of ordinary rows, and within the smallest work_mem. */
#define BATCH_BYTES 32768

static void add_slot(Loader *loader, TupleTableSlot *slot, bool count_row);

Loader *
loader_create(PlanState *node, TupleTableSlot *slot, bool is_leader)
{
	Loader *loader = palloc0(sizeof(Loader));

	loader->context = loader->stash.context = CurrentMemoryContext;
	loader->desc = slot->tts_tupleDescriptor;
	loader->spec = sort_spec_unpack((CustomScan *) node->plan);
	loader->expected_rows = node->plan->plan_rows + (double) loader->spec.offset;
	loader->is_leader = is_leader;
	loader->slot = slot;
	loader->stash_limit = (Size) work_mem * 1024;
	if (is_leader && loader->expected_rows < gpusort_min_rows)
		loader->head_rows = gpusort_min_rows;

	/* A bounded sort would not give them all back. */
	if (loader->spec.bound >= 0)
		loader->head_rows = Min(loader->head_rows, loader->spec.bound);
	if (!gpusort_enabled)
		loader->reason = FALLBACK_DISABLED;
	else if (node->state->es_epq_active != NULL)
		loader->reason = FALLBACK_FEW_ROWS;
	return loader;
}

static const KeyProperties *
key_properties(Loader *loader)
{
	const Sort *keys = loader->spec.keys;

	if (loader->encoder == NULL)
		loader->encoder = key_encoder_create(keys->numCols, keys->sortOperators,
											 keys->collations, keys->nullsFirst);
	return key_encoder_properties(loader->encoder);
}

static void
open_sort(Loader *loader, int workers)
{
	const KeyProperties *properties;
	SortRequest request;

	if (loader->client != NULL || loader->reason != FALLBACK_NONE)
		return;
	properties = key_properties(loader);
	request = (SortRequest){.expected_rows = loader->expected_rows,
							.feeders = workers + 1,
							.threads = 1,
							.nlocales = properties->nlocales,
							.locales = properties->locales};
	loader->client = client_open(&request, &loader->reason);
}

void
loader_share(Loader *loader, SharedLoad *shared, int workers)
{
	MemoryContext caller = MemoryContextSwitchTo(loader->context);

	if (workers > 0)
		open_sort(loader, workers);
	shared->has_ticket = loader->client != NULL;
	if (shared->has_ticket)
		shared->ticket = *client_ticket(loader->client);
	shared->processes = workers + 1;
	shared->expected_rows = loader->expected_rows;
	pg_atomic_init_u32(&shared->reach, 0);
	pg_atomic_init_u64(&shared->arrived, 0);
	pg_atomic_init_u64(&shared->sent, 0);
	pg_atomic_init_u32(&shared->flags, 0);
	loader->shared = shared;
	loader->head_rows = 0;
	MemoryContextSwitchTo(caller);
}

static pg_noinline void
send_wide_row(Loader *loader, const Batch *batch, int row, const Key *key)
{
	MemoryContext caller = MemoryContextSwitchTo(loader->context);
	char *tuple = palloc_extended(MAXALIGN(batch->row_lengths[row]), MCXT_ALLOC_HUGE);
	WideRow reference;

	batch_write_row(batch, row, tuple);
	reference =
		wide_row_write(&loader->wide_files, loader->client, (MinimalTuple) tuple);
	memcpy(writer_add(&loader->writer, key, sizeof(reference)), &reference,
		   sizeof(reference));
	loader->flags |= LOADED_WIDE_ROWS;
	pfree(tuple);
	MemoryContextSwitchTo(caller);
}

static void
send_batch(Loader *loader, Batch *batch)
{
	int ncolumns = key_encoder_properties(loader->encoder)->columns;
	bool inexact = false;

	batch_deform(batch);
	for (int row = 0; row < batch->rows;)
	{
		const Key *key;
		int count;

		for (int i = 0; i < ncolumns; i++)
			loader->key_columns[i] =
				batch_key_column(batch, loader->spec.keys->sortColIdx[i], row);
		count =
			key_encode(loader->encoder, loader->key_columns, batch->rows - row, &key);
		for (; count > 0; count--, row++, key++)
		{
			uint32 bytes = MAXALIGN(batch->row_lengths[row]);

			batch_prefetch(batch);
			inexact |= key->inexact;
			if (likely(bytes <= loader->writer.max_row_bytes))
				batch_write_row(batch, row, writer_add(&loader->writer, key, bytes));
			else
				send_wide_row(loader, batch, row, key);
		}
	}
	if (inexact)
		loader->flags |= LOADED_INEXACT_KEYS;
}

/* Passes the stash's rows on to the service or to core's sort. */
static void
empty_stash(Loader *loader)
{
	MinimalTuple tuples[BATCH_ROWS];
	int count;

	while ((count = stash_take(&loader->stash, tuples, BATCH_ROWS)) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		if (loader->state == LOADER_SORTING)
		{
			for (int i = 0; i < count; i++)
				core_sort_put(&loader->core,
							  ExecStoreMinimalTuple(tuples[i], loader->slot, false));
			ExecClearTuple(loader->slot);
			continue;
		}
		batch_fill(loader->stashed, tuples, count);
		send_batch(loader, loader->stashed);
	}
}

static bool
get_slots(Loader *loader)
{
	if (!loader->is_leader)
	{
		if (loader->shared->has_ticket)
			loader->client = client_attach(&loader->shared->ticket);
		return loader->client != NULL;
	}
	open_sort(loader, 0);
	return loader->client != NULL && client_join(loader->client, &loader->reason);
}

static void
begin_core_sort(Loader *loader)
{
	MemoryContext caller = MemoryContextSwitchTo(loader->context);

	core_sort_begin(&loader->core, loader->desc, loader->spec.keys, work_mem,
					loader->random_access, loader->spec.bound);
	MemoryContextSwitchTo(caller);
}

void
loader_fall_back(Loader *loader, FallbackReason reason)
{
	loader->state = LOADER_SORTING;
	loader->reason = reason;
	if (loader->core.state == NULL)
		begin_core_sort(loader);
}

static void
send_head(Loader *loader)
{
	tuplesort_performsort(loader->core.state);
	for (int64 row = 0; row < loader->core.rows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		core_sort_fetch(&loader->core, row, loader->slot);
		add_slot(loader, loader->slot, false);
	}
	ExecClearTuple(loader->slot);
	core_sort_end(&loader->core);
}

static void
decide(Loader *loader, bool large)
{
	MemoryContext caller = MemoryContextSwitchTo(loader->context);

	if (large && get_slots(loader))
	{
		const KeyProperties *properties = key_properties(loader);

		loader->state = LOADER_SENDING;
		loader->key_columns = palloc(properties->columns * sizeof(KeyColumn));
		loader->stashed = batch_create(
			loader->desc, NULL, 0, loader->spec.keys->sortColIdx, properties->columns);
		writer_init(&loader->writer, loader->client);
		sample_settle_reach(loader);
		if (properties->shortened)
			loader->flags |= LOADED_SHORT_KEYS;
	}
	else if (loader->is_leader)
		loader_fall_back(loader, large || loader->reason == FALLBACK_DISABLED
									 ? loader->reason
									 : FALLBACK_FEW_ROWS);
	else
		loader->state = LOADER_REFUSED;
	if (loader->state != LOADER_REFUSED)
		empty_stash(loader);
	if (loader->state == LOADER_SENDING && loader->core.state != NULL)
		send_head(loader);
	MemoryContextSwitchTo(caller);
}

/*
 * "rows" have just been stashed, and no other process has counted them.  A process
 * that is still counting waits for its share of min_rows, so that it has a sample.
 */
static bool
is_large(Loader *loader, int rows)
{
	uint64 arrived = loader->stash.rows;

	if (loader->shared != NULL)
	{
		uint64 in_all = pg_atomic_add_fetch_u64(&loader->shared->arrived, rows);

		if (rows == 0 ||
			arrived * loader->shared->processes >= (uint64) gpusort_min_rows)
			arrived = Max(arrived, in_all);
	}
	return arrived >= (uint64) gpusort_min_rows ||
		   loader->stash.bytes > loader->stash_limit;
}

/* The stash gets what the head has left of work_mem. */
static void
end_head(Loader *loader)
{
	loader->head_rows = 0;
	if (loader->core.state != NULL)
		loader->stash_limit -=
			Min(loader->stash_limit, MemoryContextMemAllocated(loader->context, true));
}

static inline void
add_to_head(Loader *loader, TupleTableSlot *slot)
{
	if (unlikely(loader->core.state == NULL))
		begin_core_sort(loader);
	core_sort_put(&loader->core, slot);
	if (unlikely(--loader->head_rows == 0))
		end_head(loader);
}

static void
add_slot(Loader *loader, TupleTableSlot *slot, bool count_row)
{
	MinimalTuple tuple;
	bool should_free;

	if (loader->state == LOADER_SORTING)
	{
		core_sort_put(&loader->core, slot);
		return;
	}
	tuple = ExecFetchSlotMinimalTuple(slot, &should_free);
	memcpy(stash_add(&loader->stash, tuple->t_len), tuple, tuple->t_len);
	if (should_free)
		pfree(tuple);

	if (loader->state == LOADER_UNDECIDED)
	{
		if (is_large(loader, count_row))
			decide(loader, true);
	}
	else if (loader->state == LOADER_SENDING &&
			 (loader->stash.rows == BATCH_ROWS || loader->stash.bytes >= BATCH_BYTES))
		empty_stash(loader);
}

void
loader_add_batch(Loader *loader, Batch *batch)
{
	loader->flags |= LOADED_BY_FUSED_SCAN;
	if (loader->state == LOADER_SENDING)
	{
		send_batch(loader, batch);
		return;
	}
	if (loader->head_rows > 0)
		end_head(loader);
	batch_deform(batch);
	for (int i = 0; i < batch->rows; i++)
		batch_write_row(batch, i, stash_add(&loader->stash, batch->row_lengths[i]));
	if (loader->state == LOADER_SORTING)
		empty_stash(loader);
	else if (loader->state == LOADER_UNDECIDED && is_large(loader, batch->rows))
		decide(loader, true);
}

void
loader_drain(Loader *loader, PlanState *child, bool count_rows)
{
	Fusion *fusion = fusion_begin(loader, child);

	PG_TRY();
	{
		while (loader->state != LOADER_REFUSED)
		{
			TupleTableSlot *slot = ExecProcNode(child);

			if (TupIsNull(slot))
			{
				loader->at_end = true;
				break;
			}
			if (loader->head_rows > 0)
				add_to_head(loader, slot);
			else
				add_slot(loader, slot, count_rows);
		}
	}
	PG_FINALLY();
	{
		fusion_end(fusion);
	}
	PG_END_TRY();
}

void
loader_finish(Loader *loader)
{
	SharedLoad *shared = loader->shared;

	if (loader->is_leader && shared != NULL)
	{
		loader->rows_sent = pg_atomic_read_u64(&shared->sent);
		loader->flags |= pg_atomic_read_u32(&shared->flags);
	}
	if (loader->state == LOADER_UNDECIDED)
		decide(loader, loader->rows_sent > 0 ||
						   ((loader->is_leader || loader->stash.rows > 0) &&
							is_large(loader, 0)));
	loader->shared = NULL;
	if (loader->state != LOADER_SENDING)
	{
		if (loader->rows_sent > 0)
			elog(ERROR, "the leader has lost the sort that its workers fed");
		return;
	}

	empty_stash(loader);
	writer_flush(&loader->writer);
	wide_files_close(&loader->wide_files);
	loader->rows_sent += loader->writer.rows_sent;
	if (loader->writer.needs_check || key_properties(loader)->needs_check)
		loader->flags |= LOADED_UNCHECKED_KEYS;
	if (!loader->is_leader)
	{
		client_leave(loader->client);
		pg_atomic_fetch_or_u32(&shared->flags, loader->flags);
		pg_atomic_fetch_add_u64(&shared->sent, (int64) loader->rows_sent);
	}
}
