/*
 * table.c
 *	  Lists of entries, the plain answer, and checks of pages against it.
 *
 * Keys are compared here as bytes, with none of the engine's code.
 */
#include <stdlib.h>

#include "table.h"

#define GUARD_VALUE 0xA5

typedef struct Numbered
{
	Entry *entry;
	uint32_t number;
} Numbered;

void
table_add(Table *table, const uint8_t *key, uint32_t key_bytes, bool inexact,
		  uint32_t row_bytes, uint64_t id, const EntryTexts *texts)
{
	uint32_t row_start = PAGE_ALIGN(ENTRY_HEAD_BYTES + key_bytes);
	uint32_t texts_start = row_start + PAGE_ALIGN(row_bytes);
	char *bytes = allocate(texts_start + (texts ? texts->bytes : 0));
	Entry *entry = (Entry *) bytes;

	CHECK(key_bytes <= ENTRY_MAX_KEY_BYTES);
	entry->head =
		entry_make_head(row_start / 8, row_bytes,
						(inexact ? ENTRY_INEXACT : 0) | (texts ? ENTRY_HAS_TEXTS : 0));
	memcpy(bytes + ENTRY_HEAD_BYTES, key, key_bytes);
	for (uint32_t i = 0; i < row_bytes; i += 8, id = scramble(id))
		memcpy(bytes + row_start + i, &id, row_bytes - i < 8 ? row_bytes - i : 8);
	if (texts != NULL)
		memcpy(bytes + texts_start, texts, texts->bytes);

	if (table->rows == table->capacity)
	{
		table->capacity = table->capacity * 2 + 64;
		table->entries = reallocate(table->entries, table->capacity * sizeof(Entry *));
	}
	table->entries[table->rows++] = entry;
}

void
table_free(Table *table)
{
	for (uint32_t i = 0; i < table->rows; i++)
		free(table->entries[i]);
	free(table->entries);
	*table = (Table){0};
}

/* No generated key is a prefix of another, so lengths never decide. */
static int
compare_keys(const Entry *a, const Entry *b)
{
	uint32_t words = entry_key_words(a) < entry_key_words(b) ? entry_key_words(a)
															 : entry_key_words(b);

	return memcmp((const char *) a + ENTRY_HEAD_BYTES,
				  (const char *) b + ENTRY_HEAD_BYTES, words * 8 - ENTRY_HEAD_BYTES);
}

static int
compare_numbered(const void *a, const void *b)
{
	const Numbered *left = a;
	const Numbered *right = b;
	int order = compare_keys(left->entry, right->entry);

	return order != 0 ? order : left->number < right->number ? -1 : 1;
}

void
table_sort(Table *table, uint32_t first, uint32_t rows)
{
	Numbered *items = allocate(rows * sizeof(Numbered));

	for (uint32_t i = 0; i < rows; i++)
		items[i] = (Numbered){table->entries[first + i], i};
	qsort(items, rows, sizeof(Numbered), compare_numbered);
	for (uint32_t i = 0; i < rows; i++)
		table->entries[first + i] = items[i].entry;
	free(items);
}

void
table_fill_page(const Table *table, uint32_t first, uint32_t max_rows, SortPage *page,
				uint32_t page_bytes)
{
	uint32_t offset = sizeof(SortPage);

	*page = (SortPage){PAGE_ENTRIES, 0, sizeof(SortPage), sizeof(SortPage)};
	while (page->rows < max_rows && first + page->rows < table->rows)
	{
		uint32_t bytes = entry_bytes(table->entries[first + page->rows]);

		if (page->bytes + bytes + sizeof(uint32_t) > page_bytes)
			break;
		page->rows++;
		page->tail += bytes;
		page->bytes += bytes + (uint32_t) sizeof(uint32_t);
	}
	CHECK(page->rows > 0);
	for (uint32_t i = 0; i < page->rows; i++)
	{
		const Entry *entry = table->entries[first + i];

		((uint32_t *) ((char *) page + page->tail))[i] = offset;
		memcpy((char *) page + offset, entry, entry_bytes(entry));
		offset += entry_bytes(entry);
	}
}

SortPage *
guarded_page(uint32_t page_bytes)
{
	char *memory = allocate(page_bytes + GUARD_BYTES);

	memset(memory + page_bytes, GUARD_VALUE, GUARD_BYTES);
	return (SortPage *) memory;
}

static void
check_tie_flags(const SortPage *page, const Table *sorted, uint32_t first)
{
	const uint8_t *flags = page_ties(page);

	CHECK_EQUAL(page->bytes, page->tail + (flags ? page->rows : 0));
	for (uint32_t row = first; row < first + page->rows; row++)
	{
		const Entry *entry = sorted->entries[row];
		bool inexact = entry->head & ENTRY_INEXACT;
		bool ties =
			inexact && row > 0 && compare_keys(entry, sorted->entries[row - 1]) == 0;

		CHECK(flags != NULL || !inexact);
		if (flags != NULL && (flags[row - first] != 0) != ties)
			fail(__FILE__, __LINE__, "wrong tie flag for row %u, in a page from row %u",
				 row, first);
	}
}

void
check_page(const SortPage *page, uint32_t page_bytes, PageKind kind,
		   const Table *sorted, uint32_t first, uint64_t max_rows)
{
	uint32_t offset = sizeof(SortPage);

	for (uint32_t i = 0; i < GUARD_BYTES; i++)
		CHECK_EQUAL(((const uint8_t *) page)[page_bytes + i], GUARD_VALUE);
	CHECK_EQUAL(page->kind, kind);
	CHECK(page->rows >= 1 && page->rows <= max_rows &&
		  page->rows <= sorted->rows - first);
	CHECK(page->tail <= page->bytes && page->bytes <= page_bytes);
	if (kind == PAGE_ENTRIES)
		CHECK_EQUAL(page->bytes, page->tail + page->rows * sizeof(uint32_t));

	for (uint32_t i = 0; i < page->rows; i++)
	{
		const Entry *entry = sorted->entries[first + i];
		const char *expected =
			kind == PAGE_ROWS ? entry_row(entry) : (const char *) entry;
		uint32_t bytes =
			kind == PAGE_ROWS ? entry_row_bytes(entry) : entry_bytes(entry);

		if (offset + bytes > page->tail ||
			memcmp((const char *) page + offset, expected, bytes) != 0)
			fail(__FILE__, __LINE__, "wrong %s at row %u, in a page from row %u",
				 kind == PAGE_ROWS ? "row" : "entry", first + i, first);
		if (kind == PAGE_ENTRIES)
			CHECK_EQUAL(page_offsets(page)[i], offset);
		offset += bytes;
	}
	CHECK_EQUAL(page->tail, offset);
	if (kind == PAGE_ROWS)
		check_tie_flags(page, sorted, first);
}
