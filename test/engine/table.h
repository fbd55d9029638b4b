/*
 * table.h
 *	  Rows to sort, the plain answer, and checks of pages against it.
 */
#ifndef GPUSORT_TEST_TABLE_H
#define GPUSORT_TEST_TABLE_H

#include "harness.h"

/* A list of entries, each in an allocation of its own.  Starts zeroed. */
typedef struct Table
{
	Entry **entries;
	uint32_t rows;
	uint32_t capacity;
} Table;

typedef enum Keys
{
	KEYS_RANDOM,
	KEYS_EQUAL,
	KEYS_SORTED,
	KEYS_REVERSED,
	KEYS_REVERSED_TIES,
	KEYS_NEARLY_SORTED,
	KEYS_FEW,
	KEYS_SKEWED,	/* numbers of every magnitude */
	KEYS_SPARSE,	/* one bit varies in each byte */
	KEYS_TEXT,		/* of any length, from three letters */
	KEYS_PATHS,		/* long shared parts, with few choices at each level */
	KEYS_GROUPS,	/* the first twelve bytes tie in groups of group_rows */
	KEYS_STAIRCASE, /* one large group that loses a few rows at each word */
	KEYS_KINDS,
} Keys;

typedef struct Shape
{
	Keys keys;
	uint32_t rows;
	uint32_t prefix_bytes; /* that all keys share */
	uint32_t key_bytes;	   /* after those; the most, if lengths vary; 0 for 8 */
	uint32_t group_rows;
	uint32_t max_row_bytes; /* lengths vary from 0 to this; 0 gives all rows 4 */
	uint32_t inexact_percent;
	bool ties_alike; /* rows that tie are identical, so their order cannot show */
} Shape;

/* Appends an entry whose row is made from "id".  "texts" may be NULL. */
extern void table_add(Table *table, const uint8_t *key, uint32_t key_bytes,
					  bool inexact, uint32_t row_bytes, uint64_t id,
					  const EntryTexts *texts);

/* Also describes the case. */
extern Table table_generate(Shape shape);
extern Shape random_shape(uint32_t rows);
extern void table_free(Table *table);

/* Sorts some rows by key, stably, with qsort and memcmp. */
extern void table_sort(Table *table, uint32_t first, uint32_t rows);

/* Fills a page with up to max_rows entries from row "first" on. */
extern void table_fill_page(const Table *table, uint32_t first, uint32_t max_rows,
							SortPage *page, uint32_t page_bytes);

#define GUARD_BYTES 64

/* A page to be filled by the code under test, with a guard after it. */
extern SortPage *guarded_page(uint32_t page_bytes);

/* Checks that a guarded page holds at least one row, and the right ones. */
extern void check_page(const SortPage *page, uint32_t page_bytes, PageKind kind,
					   const Table *sorted, uint32_t first, uint64_t max_rows);

#endif
