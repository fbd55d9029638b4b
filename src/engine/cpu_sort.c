/*
 * cpu_sort.c
 *	  Sorts a list of blocks on the CPU.
 *
 * The blocks' summaries say which key bits vary.  One pass over the entries makes
 * records of the first 64 of those bits, the records are sorted in runs and
 * merged, and rows whose words tie are refined if their keys may yet differ.
 * Only the records' indices are kept.
 */
#include <stdlib.h>

#include "engine/cpu_device.h"
#include "engine/cpu_word.h"
#include "engine/host_memory.h"
#include "engine/parallel.h"
#include "engine/radix.h"

/* Wide entries are too far apart for the hardware to see the pattern. */
#define PREFETCH_ROWS (2 * WORD_BATCH_ROWS)

typedef struct Sorter
{
	const SortJob *job;
	CpuOrder *order;
	uint32_t *block_starts; /* how many rows come before each block */
	WordMaker maker;
	Runs runs;
} Sorter;

/* Fills in what the blocks tell without a look at their rows. */
static void
survey_blocks(Sorter *sorter)
{
	const SortJob *job = sorter->job;
	CpuOrder *order = sorter->order;
	uint64_t varying[ENTRY_MAX_KEY_WORDS] = {0};
	uint64_t page_bytes = 0;
	uint64_t key_words = 0;
	uint64_t page_rows = 0;
	uint32_t rows = 0;
	KeyScan models;

	key_scan_begin(&models, page_entry(job->blocks[0].page, 0), 0);
	for (uint32_t i = 0; i < job->nblocks; i++)
	{
		SortPage *page = job->blocks[i].page;
		const KeySummary *summary = page_summary(page);
		const Entry *model = page_entry(page, 0);

		/* A bit varies within some page, or else between pages' first keys. */
		for (uint32_t word = 0; word < ENTRY_MAX_KEY_WORDS; word++)
			varying[word] |= summary->varying[word];
		key_scan_add(&models, &model, 1);

		order->base.inexact |= summary->inexact;
		order->pages[i] = page;
		page_bytes += page->tail - sizeof(SortPage);
		key_words += summary->key_words;
		page_rows += page->rows;
		sorter->block_starts[i] = rows;
		rows += job->blocks[i].rows;
	}
	key_scan_finish(&models, varying);
	word_maker_init(&sorter->maker, varying);
	order->entry_bytes = (uint32_t) ((page_bytes - 1) / page_rows + 1);
	order->key_bytes = (uint32_t) ((key_words - 1) / page_rows + 1) * 8;
}

static void
plan_runs(Sorter *sorter, uint32_t *starts)
{
	const SortJob *job = sorter->job;
	Runs *runs = &sorter->runs;

	runs->rows = job->rows;
	runs->threads = job->threads < parallel_cores() ? job->threads : parallel_cores();
	runs->control = job->control;
	if (!job->presorted)
	{
		runs_divide(runs, job->run_rows);
		return;
	}
	for (uint32_t i = 0; i < job->nblocks; i++)
		if (i == 0 || job->blocks[i].starts_run)
			starts[runs->count++] = sorter->block_starts[i];
	runs->starts = starts;
}

static void
make_block_records(const Sorter *sorter, uint32_t block, uint32_t first, uint32_t rows,
				   Record *restrict records)
{
	const char *page = (const char *) sorter->order->pages[block];
	const uint32_t *offsets = page_offsets((const SortPage *) page) + first;
	const WordPlan *plan = &sorter->maker.plan;
	uint32_t key_bytes = plan->fields ? plan->field[plan->fields - 1].word * 8U + 8 : 8;

	for (uint32_t done = 0; done < rows; done += WORD_BATCH_ROWS)
	{
		const Entry *entries[WORD_BATCH_ROWS];
		uint32_t count = batch_rows(done, rows);

		for (uint32_t i = done; i < done + count; i++)
		{
			if (i + PREFETCH_ROWS < rows)
			{
				prefetch_bytes(page + offsets[i + PREFETCH_ROWS], key_bytes);
				__builtin_prefetch(&records[i + PREFETCH_ROWS], 1);
			}
			entries[i - done] = (const Entry *) (page + offsets[i]);
			records[i].index = index_make(block, offsets[i]);
		}
		words_make(&sorter->maker, entries, count, records + done);
	}
}

static void
make_records(void *arg, uint32_t step)
{
	const Sorter *sorter = arg;
	const SortJob *job = sorter->job;
	Record *records = runs_input(&sorter->runs);
	uint32_t row = step * STEP_ROWS;
	uint32_t end = step_end(row, job->rows);

	if (control_cancelled(job->control))
		return;
	for (uint32_t i = find_start(sorter->block_starts, job->nblocks, row); row < end;
		 i++)
	{
		uint32_t skipped = row - sorter->block_starts[i];
		uint32_t rows = job->blocks[i].rows - skipped;

		if (rows > end - row)
			rows = end - row;
		make_block_records(sorter, i, job->blocks[i].first_row + skipped, rows,
						   records + row);
		row += rows;
	}
}

static void
keep_indices(void *arg, uint32_t step)
{
	const Runs *runs = arg;
	const Record *records = runs->records;
	uint32_t *indices = (uint32_t *) runs->spare;
	uint32_t end = step_end(step * STEP_ROWS, runs->rows);

	if (control_cancelled(runs->control))
		return;
	for (uint32_t i = step * STEP_ROWS; i < end; i++)
		indices[i] = records[i].index;
}

/*
 * Leaves the indices in the array that was given as spare.  A phase that was cancelled
 * leaves garbage, which the next must not follow.
 */
static SortStatus
sort_records(Sorter *sorter)
{
	const WordPlan *plan = &sorter->maker.plan;
	Runs *runs = &sorter->runs;

	/* If nothing needs the words after the last merge, it can write the indices. */
	runs->indices_only = plan->complete && runs->count > 1;
	if (runs->indices_only)
	{
		Record *spare = runs->spare;

		runs->spare = runs->records;
		runs->records = spare;
	}
	parallel_for(runs->threads, step_count(runs->rows), make_records, sorter);
	if (!control_cancelled(runs->control))
		runs_sort(runs);
	if (!control_cancelled(runs->control) && !plan->complete)
		cpu_refine(runs, sorter->order, plan->next_word);
	if (!runs->indices_only)
		parallel_for(runs->threads, step_count(runs->rows), keep_indices, runs);
	return control_cancelled(runs->control) ? SORT_CANCELLED : SORT_OK;
}

static size_t
whole_units(size_t bytes)
{
	return (bytes + HOST_MEMORY_UNIT - 1) / HOST_MEMORY_UNIT * HOST_MEMORY_UNIT;
}

SortStatus
cpu_sort(Device *device, const SortJob *job, Order **result)
{
	size_t array_bytes = whole_units(job->rows * sizeof(Record));
	size_t kept_bytes = 0;
	CpuOrder *order = calloc(1, sizeof(CpuOrder) + job->nblocks * sizeof(SortPage *));
	uint32_t *starts = malloc(2 * sizeof(uint32_t) * job->nblocks);
	char *arrays = host_alloc(2 * array_bytes);
	SortStatus status = SORT_NO_MEMORY;

	if (order != NULL && starts != NULL && arrays != NULL)
	{
		Sorter sorter = {.job = job, .order = order, .block_starts = starts};

		sorter.runs.spare = (Record *) arrays;
		sorter.runs.records = (Record *) (arrays + array_bytes);
		survey_blocks(&sorter);
		plan_runs(&sorter, starts + job->nblocks);
		status = sort_records(&sorter);

		order->base.rows = job->rows;
		order->base.runs = sorter.runs.count;
		order->page_bytes = job->page_bytes;
		order->indices = (uint32_t *) arrays;
	}
	if (status == SORT_OK)
	{
		kept_bytes = whole_units(job->rows * sizeof(uint32_t));
		*result = &order->base;
	}
	else
		free(order);
	if (arrays != NULL)
		host_free(arrays + kept_bytes, 2 * array_bytes - kept_bytes);
	free(starts);
	return status;
}

void
cpu_free_order(Device *device, Order *order)
{
	host_free(((CpuOrder *) order)->indices, order->rows * sizeof(uint32_t));
	free(order);
}
