/*
 * run.c
 *	  Sorted runs on disk: pages of entries, one after another.
 */
#include <stdlib.h>

#include "engine/run.h"

void
saved_key_set(SavedKey *saved, const Entry *entry)
{
	memcpy(saved->words, entry, entry_key_words(entry) * sizeof(Entry));
}

/*
 * Any two pages in a row hold more than one could, except at the end of an order,
 * and each order uses up at least one page of the input.
 */
static uint64_t
max_pages(const Workshop *shop, uint64_t bytes, uint64_t pages)
{
	return 2 * (bytes / (shop->page_bytes - sizeof(SortPage)) + 1) + pages;
}

uint64_t
run_space_needed(const Workshop *shop, uint64_t bytes, uint64_t pages)
{
	return bytes + max_pages(shop, bytes, pages) * sizeof(SortPage);
}

SortStatus
run_writer_open(RunWriter *writer, Workshop *shop, Extent extent, uint64_t pages,
				bool indexed)
{
	writer->shop = shop;
	writer->run = calloc(1, sizeof(Run));
	if (!page_buffer_alloc(shop, 1, extent.bytes, &writer->buffer) ||
		writer->run == NULL)
		return SORT_NO_MEMORY;
	writer->run->extent = extent;
	if (!indexed)
		return SORT_OK;
	writer->run->index = malloc(max_pages(shop, extent.bytes, pages) * sizeof(RunPage));
	return writer->run->index ? SORT_OK : SORT_NO_MEMORY;
}

static SortStatus
write_page(RunWriter *writer, const SortPage *page)
{
	Run *run = writer->run;
	uint64_t cost = block_cost(writer->shop, page);
	SortStatus status = extent_write(&run->extent, run->bytes, page, page->bytes);

	if (run->index != NULL)
	{
		run->index[run->pages] = (RunPage){
			run->bytes, run->rows,
			run->rows > 0 && entry_ties_with(page_entry(page, 0), writer->last.words)};
		saved_key_set(&writer->last, page_entry(page, page->rows - 1));
	}
	run->bytes += page->bytes;
	run->rows += page->rows;
	run->pages++;
	if (cost > run->max_page_cost)
		run->max_page_cost = cost;
	return status;
}

SortStatus
run_writer_add(RunWriter *writer, Order *order)
{
	Device *device = writer->shop->device;
	SortPage *page = (SortPage *) writer->buffer.memory;

	writer->run->inexact |= order->inexact;
	for (uint32_t done = 0; done < order->rows; done += page->rows)
	{
		SortStatus status = control_cancelled(&writer->shop->control)
								? SORT_CANCELLED
								: device->ops->gather(device, order, PAGE_ENTRIES, done,
													  order->rows - done, page);

		if (status == SORT_OK)
			status = write_page(writer, page);
		if (status != SORT_OK)
			return status;
	}
	return SORT_OK;
}

Run *
run_writer_close(RunWriter *writer, bool keep)
{
	page_buffer_free(writer->shop, &writer->buffer);
	if (keep)
		return writer->run;
	runs_free(writer->run);
	return NULL;
}

SortStatus
run_read_page(const Workshop *shop, const Run *run, uint64_t *offset, SortPage *buffer,
			  CheckedPage *checked)
{
	uint64_t left = run->bytes - *offset;
	size_t bytes = left < shop->page_bytes ? left : shop->page_bytes;
	SortStatus status = extent_read(&run->extent, *offset, buffer, bytes);

	if (status != SORT_OK)
		return status;
	if (page_check(shop, buffer, checked) != SORT_OK || checked->is_values ||
		buffer->bytes > bytes || !repair_page_is_valid(&shop->locales, buffer))
		return SORT_BAD_INPUT;
	*offset += buffer->bytes;
	return SORT_OK;
}

static const RunPage *
find_page(const Run *run, uint64_t row)
{
	uint64_t low = 0;
	uint64_t high = run->pages;

	while (high - low > 1)
	{
		uint64_t middle = low + (high - low) / 2;

		if (run->index[middle].first_row <= row)
			low = middle;
		else
			high = middle;
	}
	return &run->index[low];
}

SortStatus
run_read_rows(const Workshop *shop, const Run *run, SortPage *buffer, uint64_t first,
			  uint64_t max_rows, SortPage *page)
{
	const RunPage *place = find_page(run, first);
	uint64_t offset = place->offset;
	uint32_t start = (uint32_t) (first - place->first_row);
	SortPage header = {PAGE_ROWS, 0, sizeof(SortPage), 0};
	CheckedPage checked;
	SortStatus status = run_read_page(shop, run, &offset, buffer, &checked);

	if (status != SORT_OK)
		return status;
	if (start >= buffer->rows)
		return SORT_BAD_INPUT;
	header.rows = buffer->rows - start;
	if (header.rows > max_rows)
		header.rows = (uint32_t) max_rows;

	/* Rows without their keys always fit. */
	for (uint32_t i = start; i < start + header.rows; i++)
	{
		const Entry *entry = page_entry(buffer, i);

		memcpy((char *) page + header.tail, entry_row(entry), entry_row_bytes(entry));
		header.tail += entry_row_bytes(entry);
	}
	header.bytes = header.tail;
	for (uint32_t i = start; run->inexact && i < start + header.rows; i++)
		((uint8_t *) page)[header.bytes++] =
			i == 0 ? place->ties
				   : entry_ties_with(page_entry(buffer, i), page_entry(buffer, i - 1));
	*page = header;
	return SORT_OK;
}

void
runs_free(Run *run)
{
	while (run != NULL)
	{
		Run *next = run->next;

		free(run->index);
		free(run);
		run = next;
	}
}
