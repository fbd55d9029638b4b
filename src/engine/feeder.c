/*
 * feeder.c
 *	  Takes in one process's pages, and spills them when memory runs out.
 *
 * Each feeder can count on FEEDER_MIN_PAGES of the sort's share, and competes
 * with the others for the rest.  The one that finds no more writes what it has
 * as a run, to its own file.  Feeders run at about the same pace, so they fill
 * and spill side by side.
 */
#include <stdlib.h>
#include <unistd.h>

#include "engine/sort_internal.h"

/* A feeder with no blocks is never refused one, so leave a number for each. */
#define MAX_BLOCKS (INDEX_MAX_BLOCKS - SORT_MAX_FEEDERS)

/* The part of the share that a feeder with blocks of this cost accounts for. */
static uint64_t
charge_for(const Sort *sort, uint64_t cost)
{
	uint64_t least = (uint64_t) FEEDER_MIN_PAGES * sort->shop.page_bytes;

	cost += (uint64_t) RUN_WRITING_PAGES * sort->shop.page_bytes;
	return cost > least ? cost : least;
}

Feeder *
feeder_create(Sort *sort)
{
	uint64_t charged = sort->charged + charge_for(sort, 0);
	uint32_t count = (uint32_t) sort->nfeeders + 1;
	Feeder *feeder;

	if (count > SORT_MAX_FEEDERS || !share_grow(&sort->share, charged) ||
		share_buffers(&sort->share, count) < count ||
		(feeder = calloc(1, sizeof(Feeder))) == NULL)
		return NULL;
	feeder->sort = sort;
	feeder->file.fd = -1;
	feeder->runs_end = &feeder->runs;
	sort->feeders[sort->nfeeders++] = feeder;
	sort->charged = charged;
	return feeder;
}

void
feeder_destroy(Feeder *feeder)
{
	blocks_free(&feeder->sort->shop, &feeder->blocks);
	runs_free(feeder->runs);
	if (feeder->file.fd >= 0)
		close(feeder->file.fd);
	free(feeder);
}

/* Accounts for one more block, unless the feeder must spill first. */
static bool
make_room(Feeder *feeder, const SortPage *header)
{
	Sort *sort = feeder->sort;
	uint64_t cost = block_cost(&sort->shop, header);
	uint64_t more =
		charge_for(sort, feeder->cost + cost) - charge_for(sort, feeder->cost);
	int to_come;
	bool fits;

	pthread_mutex_lock(&sort->lock);
	to_come = sort->expected_feeders > sort->nfeeders
				  ? sort->expected_feeders - sort->nfeeders
				  : 0;
	fits = feeder->blocks.count == 0 ||
		   (sort->blocks < MAX_BLOCKS &&
			sort->rows + header->rows <= sort->shop.memory_rows &&
			(more == 0 || share_grow(&sort->share, sort->charged + more +
													   to_come * charge_for(sort, 0))));
	if (fits)
	{
		feeder->cost += cost;
		sort->charged += more;
		sort->cost += cost;
		sort->rows += header->rows;
		sort->blocks++;
		sort->progress.rows += header->rows;
		if (sort->cost > sort->progress.peak_memory)
			sort->progress.peak_memory = sort->cost;
	}
	pthread_mutex_unlock(&sort->lock);
	return fits;
}

static void
release_blocks(Feeder *feeder)
{
	Sort *sort = feeder->sort;
	uint32_t count = feeder->blocks.count;
	uint32_t rows = feeder->blocks.rows;
	uint64_t least = (uint64_t) SORT_MIN_PAGES * sort->shop.page_bytes;

	blocks_free(&sort->shop, &feeder->blocks);

	pthread_mutex_lock(&sort->lock);
	sort->charged -= charge_for(sort, feeder->cost) - charge_for(sort, 0);
	sort->cost -= feeder->cost;
	sort->rows -= rows;
	sort->blocks -= count;
	sort->progress.runs++;

	/* A reload may have lowered the budget below what is held. */
	if (budget_free(sort->share.device_budget) == 0)
		share_shrink(&sort->share, sort->charged > least ? sort->charged : least);
	pthread_mutex_unlock(&sort->lock);
	feeder->cost = 0;
}

SortStatus
feeder_spill(Feeder *feeder, int threads)
{
	Workshop *shop = &feeder->sort->shop;
	uint32_t pages = feeder->blocks.count;
	uint64_t bytes = 0;
	RunWriter writer;
	Extent extent;
	Order *order;
	SortStatus status;

	for (uint32_t i = 0; i < pages; i++)
		bytes += feeder->blocks.blocks[i].bytes;
	status =
		spill_file_extend(&feeder->file, run_space_needed(shop, bytes, pages), &extent);
	if (status == SORT_OK)
		status = blocks_sort(shop, &feeder->blocks, feeder->sort->presorted, threads,
							 &order);
	if (status != SORT_OK)
		return status;

	status = run_writer_open(&writer, shop, extent, pages, false);
	if (status == SORT_OK)
		status = run_writer_add(&writer, order);
	shop->device->ops->free_order(shop->device, order);
	*feeder->runs_end = run_writer_close(&writer, status == SORT_OK);
	if (status == SORT_OK)
	{
		feeder->runs_end = &(*feeder->runs_end)->next;
		release_blocks(feeder);
	}
	return status;
}

SortStatus
feeder_add(Feeder *feeder, const SortPage *page, bool starts_run)
{
	Sort *sort = feeder->sort;
	CheckedPage checked;
	Block block;
	SortStatus status = page_check(&sort->shop, page, &checked);

	if (sort->progress.phase != PHASE_LOADING)
		return SORT_BAD_INPUT;
	while (status == SORT_OK && !make_room(feeder, &checked.header))
		status = feeder_spill(feeder, sort->min_threads);
	if (status == SORT_OK)
		status = blocks_reserve(&feeder->blocks, 1);
	if (status == SORT_OK)
		status = block_load(&sort->shop, &checked, &block);
	if (status == SORT_OK)
	{
		block.starts_run = starts_run || feeder->blocks.count == 0;
		blocks_append(&feeder->blocks, &block);
	}
	return status;
}

/* Takes over the blocks of a feeder that is done. */
SortStatus
feeder_adopt(Feeder *feeder, Feeder *other)
{
	Sort *sort = feeder->sort;
	SortStatus status = blocks_reserve(&feeder->blocks, other->blocks.count);

	if (status != SORT_OK)
		return status;
	for (uint32_t i = 0; i < other->blocks.count; i++)
		blocks_append(&feeder->blocks, &other->blocks.blocks[i]);
	other->blocks.count = other->blocks.rows = 0;
	feeder->cost += other->cost;
	other->cost = 0;

	pthread_mutex_lock(&sort->lock);
	sort->charged = charge_for(sort, feeder->cost);
	pthread_mutex_unlock(&sort->lock);
	return SORT_OK;
}

uint64_t
feeder_space_wanted(const Feeder *feeder)
{
	return feeder->file.wanted;
}

SortStatus
feeder_grant_space(Feeder *feeder, int fd, uint64_t size)
{
	SpillFile *file = &feeder->file;

	if (fd >= 0 && file->fd >= 0)
	{
		close(fd);
		return SORT_BAD_INPUT;
	}
	if (fd >= 0)
		file->fd = fd;
	if (file->fd < 0 || size < file->wanted || size < file->size)
		return SORT_BAD_INPUT;

	pthread_mutex_lock(&feeder->sort->lock);
	feeder->sort->progress.disk += size - file->size;
	pthread_mutex_unlock(&feeder->sort->lock);
	file->size = size;
	return SORT_OK;
}
