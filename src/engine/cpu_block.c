/*
 * cpu_block.c
 *	  Loads pages into the CPU device.
 *
 * A page is checked only once it has been copied, since its sender could still
 * change the original.  While the copy is in the cache, loading also notes which
 * key bits vary in it, which saves the sort a pass over all the entries.
 */
#include "engine/cpu_device.h"
#include "engine/cpu_word.h"
#include "engine/host_memory.h"

static size_t
allocation_bytes(const SortPage *header)
{
	return PAGE_ALIGN(header->bytes) + sizeof(KeySummary);
}

/* Fills in the page's summary, unless it meets a malformed entry. */
static bool
summarize(SortPage *page)
{
	KeySummary *summary = page_summary(page);
	uint32_t heads = 0;
	uint32_t key_words = 0;
	KeyScan scan;

	if (!page_entry_is_valid(page, 0))
		return false;
	key_scan_begin(&scan, page_entry(page, 0), 0);
	for (uint32_t first = 0; first < page->rows; first += WORD_BATCH_ROWS)
	{
		const Entry *entries[WORD_BATCH_ROWS];
		uint32_t rows = batch_rows(first, page->rows);

		for (uint32_t i = 0; i < rows; i++)
		{
			if (!page_entry_is_valid(page, first + i))
				return false;
			entries[i] = page_entry(page, first + i);
			heads |= entries[i]->head;
			key_words += entry_key_words(entries[i]);
		}
		key_scan_add(&scan, entries, rows);
	}
	*summary = (KeySummary){.key_words = key_words, .inexact = heads & ENTRY_INEXACT};
	key_scan_finish(&scan, summary->varying);
	return true;
}

static Block
block_of(SortPage *page)
{
	return (Block){
		.page = page, .host = page, .bytes = page->bytes, .rows = page->rows};
}

SortStatus
cpu_load_entries(Device *device, const SortPage *header, const SortPage *page,
				 Block *block)
{
	SortPage *copy = host_alloc(allocation_bytes(header));

	if (copy == NULL)
		return SORT_NO_MEMORY;
	memcpy(copy, page, header->bytes);
	*copy = *header;
	if (!summarize(copy))
	{
		host_free(copy, allocation_bytes(header));
		return SORT_BAD_INPUT;
	}
	*block = block_of(copy);
	return SORT_OK;
}

SortStatus
cpu_load_values(Device *device, const ValueFormat *format, const void *values,
				uint32_t rows, Block *block)
{
	SortPage header = values_page_header(rows);
	SortPage *page = host_alloc(allocation_bytes(&header));

	/* A copy, which the compiler knows that the stores below cannot change. */
	ValueFormat fixed = *format;
	uint64_t in_any = 0;
	uint64_t in_all = UINT64_MAX;

	if (page == NULL)
		return SORT_NO_MEMORY;
	for (uint32_t i = 0; i < rows; i++)
	{
		uint64_t key = value_make_entry(&fixed, values, rows, i, page);

		in_any |= key;
		in_all &= key;
	}
	*page = header;
	*page_summary(page) =
		(KeySummary){.varying = {(in_any ^ in_all) >> 32, (in_any ^ in_all) << 32},
					 .key_words = 2 * rows};
	*block = block_of(page);
	return SORT_OK;
}

void
cpu_free_block(Device *device, Block *block)
{
	host_free(block->page, allocation_bytes(block->page));
}
