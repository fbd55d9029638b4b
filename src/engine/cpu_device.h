/*
 * cpu_device.h
 *	  What the files of the CPU device share.
 */
#ifndef GPUSORT_CPU_DEVICE_H
#define GPUSORT_CPU_DEVICE_H

#include "engine/device.h"
#include "engine/merge_path.h"

/* What loading learns of a page's keys.  It follows the page in the block. */
typedef struct KeySummary
{
	uint64_t varying[ENTRY_MAX_KEY_WORDS];
	uint32_t key_words; /* in all its entries */
	bool inexact;
} KeySummary;

static inline KeySummary *
page_summary(SortPage *page)
{
	return (KeySummary *) ((char *) page + PAGE_ALIGN(page->bytes));
}

typedef struct CpuOrder
{
	Order base;
	uint32_t page_bytes;
	uint32_t entry_bytes; /* on average */
	uint32_t key_bytes;	  /* likewise, with the head */
	uint32_t *indices;
	const SortPage *pages[];
} CpuOrder;

#define CACHE_LINE_BYTES 64U

/* Always inlined, or GCC sees a function without effects and drops the call. */
[[gnu::always_inline]] static inline void
prefetch_bytes(const void *start, uint32_t bytes)
{
	__builtin_prefetch(start);
	for (uint32_t i = CACHE_LINE_BYTES; i < bytes; i += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *) start + i);
	__builtin_prefetch((const char *) start + bytes - 1);
}

/* cpu_block.c */
extern SortStatus cpu_load_entries(Device *device, const SortPage *header,
								   const SortPage *page, Block *block);
extern SortStatus cpu_load_values(Device *device, const ValueFormat *format,
								  const void *values, uint32_t rows, Block *block);
extern void cpu_free_block(Device *device, Block *block);

/* cpu_sort.c */
extern SortStatus cpu_sort(Device *device, const SortJob *job, Order **result);
extern void cpu_free_order(Device *device, Order *order);

/*
 * cpu_refine.c: puts records that are in the order of their words into that of
 * their keys.  Keys whose words tie must agree before key word "from".
 */
extern void cpu_refine(const Runs *sorted, const CpuOrder *order, uint32_t from);

/* cpu_gather.c */
extern SortStatus cpu_gather(Device *device, Order *order, PageKind kind,
							 uint32_t first, uint32_t max_rows, SortPage *page);

#endif
