/*
 * device_check.c
 *	  Takes a table through the device interface, and checks what comes back.
 */
#include <stdlib.h>

#include "device_check.h"

Block *
loaded_next(Loaded *loaded, Setup setup)
{
	SortJob *job = &loaded->job;

	if ((job->nblocks & (job->nblocks - 1)) == 0)
		loaded->blocks =
			reallocate(loaded->blocks, (job->nblocks * 2 + 1) * sizeof(Block));
	job->blocks = loaded->blocks;
	job->page_bytes = setup.page_bytes ? setup.page_bytes : PAGE_MAX_BYTES;
	job->run_rows = setup.run_rows ? setup.run_rows : 1U << 22;
	job->threads = setup.threads ? setup.threads : 1;
	job->control = &loaded->control;
	loaded->blocks[job->nblocks] = (Block){0};
	return &loaded->blocks[job->nblocks];
}

void
loaded_accept(Loaded *loaded)
{
	loaded->job.rows += loaded->blocks[loaded->job.nblocks++].rows;
}

void
loaded_free(Loaded *loaded)
{
	for (uint32_t i = 0; i < loaded->job.nblocks; i++)
		tested_device->ops->free_block(tested_device, &loaded->blocks[i]);
	free(loaded->blocks);
	*loaded = (Loaded){0};
}

void
load_rows(Loaded *loaded, const Table *table, uint32_t first, uint32_t rows,
		  Setup setup)
{
	SortPage *page = allocate(setup.page_bytes ? setup.page_bytes : PAGE_MAX_BYTES);

	for (uint32_t done = 0; done < rows;)
	{
		Block *block = loaded_next(loaded, setup);
		uint32_t most = setup.block_rows ? random_between(1, setup.block_rows) : rows;
		SortPage header;

		table_fill_page(table, first + done, most < rows - done ? most : rows - done,
						page, loaded->job.page_bytes);
		header = *page;

		/* The device must go by the header that it is given, and keep nothing. */
		memset(page, 0xFF, sizeof(SortPage));
		CHECK_OK(tested_device->ops->load_entries(tested_device, &header, page, block));
		memset(page, 0xFF, header.bytes);

		CHECK_EQUAL(block->rows, header.rows);
		CHECK_EQUAL(block->first_row, 0);
		CHECK_EQUAL(block->bytes, header.bytes);
		CHECK(block->host != NULL || !tested_device->is_host);
		block->starts_run = done == 0;
		loaded_accept(loaded);
		done += header.rows;
	}
	free(page);
}

uint32_t
check_gather(Order *order, const Table *sorted, PageKind kind, uint32_t first,
			 uint32_t max_rows, SortPage *page, uint32_t page_bytes)
{
	CHECK_OK(
		tested_device->ops->gather(tested_device, order, kind, first, max_rows, page));
	check_page(page, page_bytes, kind, sorted, first, max_rows);
	if (kind == PAGE_ROWS)
		CHECK_EQUAL(page_ties(page) != NULL, order->inexact);

	if (page->rows < max_rows && first + page->rows < sorted->rows)
	{
		const Entry *next = sorted->entries[first + page->rows];
		uint32_t next_bytes = kind == PAGE_ROWS
								  ? entry_row_bytes(next) + order->inexact
								  : entry_bytes(next) + (uint32_t) sizeof(uint32_t);

		CHECK(page->bytes + next_bytes > page_bytes);
	}
	return page->rows;
}

void
check_order(Order *order, const Table *sorted, uint32_t page_bytes)
{
	SortPage *page = guarded_page(page_bytes);

	CHECK_EQUAL(order->rows, sorted->rows);
	for (uint32_t row = 0; row < sorted->rows;)
		row += check_gather(order, sorted, PAGE_ENTRIES, row, sorted->rows - row, page,
							page_bytes);
	for (uint32_t row = 0; row < sorted->rows;)
		row += check_gather(order, sorted, PAGE_ROWS, row, sorted->rows - row, page,
							page_bytes);
	tested_device->ops->free_order(tested_device, order);
	free(page);
}

uint32_t
check_job(const SortJob *job, const Table *sorted)
{
	Block *list = allocate(job->nblocks * sizeof(Block));
	SortJob copy = *job;
	Order *order;
	uint32_t runs;

	CHECK(job->blocks != NULL);

	/* The order may not depend on the list. */
	copy.blocks = memcpy(list, job->blocks, job->nblocks * sizeof(Block));
	CHECK_OK(tested_device->ops->sort(tested_device, &copy, &order));
	memset(list, 0xFF, job->nblocks * sizeof(Block));

	runs = order->runs;
	CHECK(runs >= 1 && runs <= job->rows);
	check_order(order, sorted, job->page_bytes);
	free(list);
	return runs;
}

uint32_t
check_table(Table table, Setup setup)
{
	Loaded loaded = {0};
	uint32_t runs;

	load_rows(&loaded, &table, 0, table.rows, setup);
	table_sort(&table, 0, table.rows);
	runs = check_job(&loaded.job, &table);
	loaded_free(&loaded);
	table_free(&table);
	return runs;
}
