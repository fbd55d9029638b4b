/*
 * sort_check.h
 *	  Takes a table through sort.h, as the service would, and checks the result.
 */
#ifndef GPUSORT_TEST_SORT_CHECK_H
#define GPUSORT_TEST_SORT_CHECK_H

#include "engine/sort.h"
#include "metered_device.h"
#include "table.h"

#define MEGABYTE ((uint64_t) 1 << 20)

/* A device with its budgets.  It points into itself, and so stays where it is. */
typedef struct Machine
{
	Meter meter;
	Budget host;
	Budget device;
	SortConfig config; /* for a sort on this machine */
} Machine;

/* One feeder, and the temporary file that it is lent. */
typedef struct Client
{
	Feeder *feeder;
	int fd; /* 0 until it has asked for space */
	uint64_t size;
} Client;

extern void machine_init(Machine *machine, uint64_t budget, bool remote);

/* Checks that no sort overdrew a budget, and that all has been given back. */
extern void machine_check_idle(Machine *machine);

/* An empty file that is gone once it is closed. */
extern int temporary_file(void);

/* Grants exactly the space that the feeder wants. */
extern void client_grant(Client *client);

/* These grant space as needed, and stop at the first failure. */
extern SortStatus client_add(Client *client, const SortPage *page, bool starts_run);
extern SortStatus client_feed(Client *client, Sort *sort, const Table *table,
							  uint32_t first, uint32_t rows);
extern SortStatus client_finish(Client *leader, Sort *sort, bool random_access);

/* Reads all rows in order, and checks every page that comes. */
extern SortStatus read_all(Sort *sort, const Table *sorted);

typedef enum Reading
{
	READ_ALL,
	READ_SKIPPING,
	READ_ANYWHERE,
	READINGS,
} Reading;

/* Sorts with config.feeders threads, and returns the progress at the end. */
extern SortProgress check_sort(Machine *machine, const Table *input,
							   const Table *sorted, Reading reading);

/* A list of the same entries in key order.  Only the list is to be freed. */
extern Table sorted_copy(const Table *table);

#endif
