/*
 * cpu_gather.c
 *	  Copies a range of an order's rows into a page.
 *
 * Nearly every row is a cache miss, so the loop asks for entries far ahead and
 * does little else.  Where the page's tail will begin is not known until the page
 * is full, so the tail grows down from the end and is turned round afterwards.
 */
#include "engine/cpu_device.h"

#define PREFETCH_LINES 256U	 /* asked for and not yet used */
#define PREFETCH_BYTES 1024U /* of one entry; the hardware takes over from there */
#define SHORT_ROW_BYTES 128U

[[gnu::always_inline]] static inline void
prefetch_entry(const CpuOrder *order, uint32_t row, uint32_t bytes)
{
	prefetch_bytes(index_entry(order->pages, order->indices[row]), bytes);
}

/* Copies a short row with its padding, in pieces whose last overlaps the others. */
static inline void
copy_bytes(char *to, const char *from, size_t bytes, size_t room)
{
	size_t padded = PAGE_ALIGN((uint32_t) bytes);

	if (padded - 1 >= SHORT_ROW_BYTES || padded > room)
		memcpy(to, from, bytes);
	else if (padded <= 16)
	{
		memcpy(to, from, 8);
		memcpy(to + padded - 8, from + padded - 8, 8);
	}
	else
	{
		memcpy(to, from, 16);
		for (size_t i = 16; i < padded - 16; i += 16)
			memcpy(to + i, from + i, 16);
		memcpy(to + padded - 16, from + padded - 16, 16);
	}
}

static inline bool
row_ties(const CpuOrder *order, uint32_t row, const Entry *entry)
{
	return row > 0 &&
		   entry_ties_with(entry, index_entry(order->pages, order->indices[row - 1]));
}

/* Reverses the items that end at "end", and moves them down to "tail". */
static inline void
place_tail(char *tail, char *end, size_t items, size_t item_bytes)
{
	char *start = end - items * item_bytes;

	for (char *low = start, *high = end - item_bytes; low < high;
		 low += item_bytes, high -= item_bytes)
	{
		uint32_t item;

		memcpy(&item, low, item_bytes);
		memcpy(low, high, item_bytes);
		memcpy(high, &item, item_bytes);
	}
	memmove(tail, start, items * item_bytes);
}

/* Inlined into a loop of its own for each kind of tail. */
[[gnu::always_inline]] static inline SortStatus
gather(const CpuOrder *restrict order, PageKind kind, uint32_t item_bytes,
	   uint32_t first, uint32_t end, char *restrict page)
{
	uint32_t reach =
		order->entry_bytes < PREFETCH_BYTES ? order->entry_bytes : PREFETCH_BYTES;
	uint32_t ahead = PREFETCH_LINES / (reach / CACHE_LINE_BYTES + 2);
	uint32_t used = sizeof(SortPage);
	uint32_t tail = order->page_bytes;
	uint32_t row;

	for (row = first; row < end && row < first + ahead; row++)
		prefetch_entry(order, row, reach);
	for (row = first; row < end; row++)
	{
		const Entry *entry = index_entry(order->pages, order->indices[row]);
		uint32_t bytes =
			kind == PAGE_ROWS ? entry_row_bytes(entry) : entry_bytes(entry);

		if (row + ahead < end)
			prefetch_entry(order, row + ahead, reach);
		if (bytes + item_bytes > tail - used)
			break;
		tail -= item_bytes;
		if (kind == PAGE_ENTRIES)
			memcpy(page + tail, &used, sizeof(used));
		else if (item_bytes > 0)
			page[tail] = (char) row_ties(order, row, entry);
		copy_bytes(page + used,
				   kind == PAGE_ROWS ? entry_row(entry) : (const char *) entry, bytes,
				   tail - used);
		used += bytes;
	}
	if (item_bytes > 0)
		place_tail(page + used, page + order->page_bytes, row - first, item_bytes);
	*(SortPage *) page =
		(SortPage){kind, row - first, used, used + (row - first) * item_bytes};
	return row > first ? SORT_OK : SORT_BAD_INPUT;
}

SortStatus
cpu_gather(Device *device, Order *order, PageKind kind, uint32_t first,
		   uint32_t max_rows, SortPage *page)
{
	const CpuOrder *cpu = (const CpuOrder *) order;
	uint32_t end = max_rows < order->rows - first ? first + max_rows : order->rows;

	if (kind == PAGE_ENTRIES)
		return gather(cpu, PAGE_ENTRIES, sizeof(uint32_t), first, end, (char *) page);
	if (order->inexact)
		return gather(cpu, PAGE_ROWS, sizeof(uint8_t), first, end, (char *) page);
	return gather(cpu, PAGE_ROWS, 0, first, end, (char *) page);
}
