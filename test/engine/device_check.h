/*
 * device_check.h
 *	  Takes a table through the device interface, and checks what comes back.
 */
#ifndef GPUSORT_TEST_DEVICE_CHECK_H
#define GPUSORT_TEST_DEVICE_CHECK_H

#include "table.h"

/* Zeros give the defaults. */
typedef struct Setup
{
	uint32_t page_bytes;
	uint32_t block_rows; /* blocks get a random number of rows up to this */
	uint32_t run_rows;
	int threads;
} Setup;

/* The job points into its own struct, which therefore stays where it is. */
typedef struct Loaded
{
	Block *blocks;
	SortJob job;
	Control control;
} Loaded;

/* Adds blocks for some of the table's rows.  The struct starts zeroed. */
extern void load_rows(Loaded *loaded, const Table *table, uint32_t first, uint32_t rows,
					  Setup setup);

/* Makes room for a block, to be counted with loaded_accept() once it is filled. */
extern Block *loaded_next(Loaded *loaded, Setup setup);
extern void loaded_accept(Loaded *loaded);
extern void loaded_free(Loaded *loaded);

/* Gathers one page and checks it.  Returns its number of rows. */
extern uint32_t check_gather(Order *order, const Table *sorted, PageKind kind,
							 uint32_t first, uint32_t max_rows, SortPage *page,
							 uint32_t page_bytes);

/* Gathers all of an order as both kinds of page, and frees it. */
extern void check_order(Order *order, const Table *sorted, uint32_t page_bytes);

/* Sorts and checks.  Returns the number of runs. */
extern uint32_t check_job(const SortJob *job, const Table *sorted);

/* All of the above, after which the table is freed. */
extern uint32_t check_table(Table table, Setup setup);

#endif
