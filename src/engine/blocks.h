/*
 * blocks.h
 *	  Pages to blocks, and blocks to their true order, on any device.
 */
#ifndef GPUSORT_BLOCKS_H
#define GPUSORT_BLOCKS_H

#include "engine/repair.h"

/* What every part of a sort needs to know of it.  Constant but for "control". */
typedef struct Workshop
{
	Device *device;
	Locales locales;
	uint32_t page_bytes;
	uint32_t run_rows;
	uint32_t memory_rows;
	Control control;
} Workshop;

/* A page whose header has been copied and checked. */
typedef struct CheckedPage
{
	const SortPage *page;
	SortPage header; /* of the page of entries that it is, or that it becomes */
	bool is_values;
	ValueFormat format;
} CheckedPage;

typedef struct BlockList
{
	Block *blocks;
	uint32_t count;
	uint32_t capacity;
	uint32_t rows;
} BlockList;

/* Host memory for pages on their way between the device and a file. */
typedef struct PageBuffer
{
	char *memory;
	size_t bytes;
	bool pinned;
} PageBuffer;

/* "traffic" is how many bytes will pass through it.  False without memory. */
extern bool page_buffer_alloc(const Workshop *shop, uint32_t pages, uint64_t traffic,
							  PageBuffer *buffer);
extern void page_buffer_free(const Workshop *shop, PageBuffer *buffer);

extern SortStatus page_check(const Workshop *shop, const SortPage *page,
							 CheckedPage *checked);

/* The memory that it takes to hold and to sort a page of entries. */
extern uint64_t block_cost(const Workshop *shop, const SortPage *header);
extern SortStatus block_load(Workshop *shop, const CheckedPage *checked, Block *block);
extern void block_free(const Workshop *shop, Block *block);

/* Makes sure that the next "more" appends have room. */
extern SortStatus blocks_reserve(BlockList *list, uint32_t more);
extern void blocks_append(BlockList *list, const Block *block);

/* Frees the blocks, and leaves an empty list. */
extern void blocks_free(const Workshop *shop, BlockList *list);

/* Sorts by key, and then checks and repairs the order if there are locales. */
extern SortStatus blocks_sort(Workshop *shop, const BlockList *list, bool presorted,
							  int threads, Order **order);

#endif
