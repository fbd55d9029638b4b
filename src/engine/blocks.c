/*
 * blocks.c
 *	  Pages to blocks, and blocks to their true order, on any device.
 *
 * A sort with locales compares strings on the host, so its blocks keep a copy
 * there if the device has none.
 */
#include <stdlib.h>

#include "engine/blocks.h"
#include "engine/host_memory.h"

/* The device's table of blocks, and our lists of them. */
#define LIST_BYTES_PER_BLOCK (32 + 4 * sizeof(Block))

/* A buffer is pinned only if it will be filled more often than this. */
#define PINNING_PAYS_AFTER 4

bool
page_buffer_alloc(const Workshop *shop, uint32_t pages, uint64_t traffic,
				  PageBuffer *buffer)
{
	buffer->bytes = (size_t) pages * shop->page_bytes;
	buffer->memory = host_alloc(buffer->bytes);
	buffer->pinned =
		buffer->memory != NULL &&
		traffic > PINNING_PAYS_AFTER * (buffer->bytes + PAGE_MAX_BYTES) &&
		shop->device->ops->pin(shop->device, buffer->memory, buffer->bytes);
	return buffer->memory != NULL;
}

void
page_buffer_free(const Workshop *shop, PageBuffer *buffer)
{
	if (buffer->pinned)
		shop->device->ops->unpin(shop->device, buffer->memory);
	if (buffer->memory != NULL)
		host_free(buffer->memory, buffer->bytes);
	*buffer = (PageBuffer){0};
}

static bool
format_is_valid(const ValueFormat *format)
{
	if (format->width == 4 || format->width == 8)
		return format->type >= VALUE_SIGNED && format->type <= VALUE_FLOAT;
	return (format->width == 1 || format->width == 2) &&
		   (format->type == VALUE_SIGNED || format->type == VALUE_UNSIGNED);
}

SortStatus
page_check(const Workshop *shop, const SortPage *page, CheckedPage *checked)
{
	SortPage header = *(const volatile SortPage *) page;
	uint64_t rows = header.rows;
	bool valid = rows > 0 && header.bytes <= shop->page_bytes;

	*checked = (CheckedPage){.page = page, .header = header};
	if (header.kind == PAGE_VALUES)
	{
		checked->is_values = true;
		checked->format = *(const volatile ValueFormat *) (page + 1);
		checked->header = values_page_header(header.rows);
		valid = valid && format_is_valid(&checked->format) &&
				rows <= page_max_values(shop->page_bytes) &&
				header.tail == sizeof(SortPage) + sizeof(ValueFormat) +
								   rows * checked->format.width;
	}
	else
		valid = valid && header.kind == PAGE_ENTRIES && header.tail % 8 == 0 &&
				header.tail >= sizeof(SortPage) + rows * sizeof(Entry) &&
				header.bytes == header.tail + rows * sizeof(uint32_t);
	return valid ? SORT_OK : SORT_BAD_INPUT;
}

uint64_t
block_cost(const Workshop *shop, const SortPage *header)
{
	uint64_t cost = header->bytes + shop->device->block_overhead +
					LIST_BYTES_PER_BLOCK +
					(uint64_t) header->rows * shop->device->row_overhead;

	if (shop->locales.count > 0)
		cost += HOST_MEMORY_UNIT + (uint64_t) header->rows * REPAIR_BYTES_PER_ROW;
	return cost;
}

static SortStatus
prepare_for_repair(const Workshop *shop, const CheckedPage *checked, Block *block)
{
	if (block->host == NULL)
	{
		SortPage *copy = host_alloc(block->bytes);

		if (copy == NULL)
			return SORT_NO_MEMORY;
		*copy = checked->header;
		memcpy(copy + 1, checked->page + 1, block->bytes - sizeof(SortPage));
		block->host = copy;
	}
	return repair_page_is_valid(&shop->locales, block->host) ? SORT_OK : SORT_BAD_INPUT;
}

SortStatus
block_load(Workshop *shop, const CheckedPage *checked, Block *block)
{
	Device *device = shop->device;
	bool repaired = shop->locales.count > 0;
	SortStatus status;

	*block = (Block){0};
	if (control_cancelled(&shop->control))
		return SORT_CANCELLED;
	if (!checked->is_values)
		status =
			device->ops->load_entries(device, &checked->header, checked->page, block);
	else if (repaired)
		status = SORT_BAD_INPUT;
	else
		status = device->ops->load_values(device, &checked->format,
										  (const ValueFormat *) (checked->page + 1) + 1,
										  checked->header.rows, block);
	if (status != SORT_OK)
		*block = (Block){0};
	else if (repaired && (status = prepare_for_repair(shop, checked, block)) != SORT_OK)
		block_free(shop, block);
	return status;
}

void
block_free(const Workshop *shop, Block *block)
{
	if (block->page == NULL)
		return;
	if (block->host != NULL && !shop->device->is_host)
		host_free((void *) block->host, block->bytes);
	shop->device->ops->free_block(shop->device, block);
	*block = (Block){0};
}

SortStatus
blocks_reserve(BlockList *list, uint32_t more)
{
	uint32_t capacity = (list->count + more) * 2;
	Block *blocks;

	if (list->count + more <= list->capacity)
		return SORT_OK;
	blocks = realloc(list->blocks, capacity * sizeof(Block));
	if (blocks == NULL)
		return SORT_NO_MEMORY;
	list->blocks = blocks;
	list->capacity = capacity;
	return SORT_OK;
}

void
blocks_append(BlockList *list, const Block *block)
{
	list->blocks[list->count++] = *block;
	list->rows += block->rows;
}

void
blocks_free(const Workshop *shop, BlockList *list)
{
	for (uint32_t i = 0; i < list->count; i++)
		block_free(shop, &list->blocks[i]);
	free(list->blocks);
	*list = (BlockList){0};
}

static SortStatus
repair_order(Workshop *shop, const BlockList *list, int threads, Order *order)
{
	Device *device = shop->device;
	size_t bytes = (size_t) list->rows * REPAIR_BYTES_PER_ROW;
	uint32_t *indices = host_alloc(bytes);
	const SortPage **pages = malloc(list->count * sizeof(SortPage *));
	SortStatus status = SORT_NO_MEMORY;

	if (indices != NULL && pages != NULL)
		status = device->ops->get_indices(device, order, indices);
	if (status == SORT_OK)
	{
		Repair repair = {.locales = &shop->locales,
						 .pages = pages,
						 .indices = indices,
						 .rows = list->rows,
						 .control = &shop->control};

		for (uint32_t i = 0; i < list->count; i++)
			pages[i] = list->blocks[i].host;
		repair_run(&repair, threads);
		if (control_cancelled(&shop->control))
			status = SORT_CANCELLED;
		else if (repair.changed)
			status = device->ops->set_indices(device, order, indices);
	}
	if (indices != NULL)
		host_free(indices, bytes);
	free(pages);
	return status;
}

SortStatus
blocks_sort(Workshop *shop, const BlockList *list, bool presorted, int threads,
			Order **order)
{
	Device *device = shop->device;
	bool repaired = shop->locales.count > 0;

	/* Runs in the true order of a locale are not in key order. */
	SortJob job = {.blocks = list->blocks,
				   .nblocks = list->count,
				   .rows = list->rows,
				   .run_rows = shop->run_rows,
				   .page_bytes = shop->page_bytes,
				   .threads = threads,
				   .presorted = presorted && !repaired,
				   .control = &shop->control};
	SortStatus status = device->ops->sort(device, &job, order);

	if (status == SORT_OK && repaired &&
		(status = repair_order(shop, list, threads, *order)) != SORT_OK)
		device->ops->free_order(device, *order);
	if (status != SORT_OK)
		*order = NULL;
	return status;
}
