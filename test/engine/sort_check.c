/*
 * sort_check.c
 *	  Takes a table through sort.h, as the service would, and checks the result.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/host_memory.h"
#include "sort_check.h"

typedef struct Load
{
	Sort *sort;
	const Table *table;
	int count;
	Client clients[SORT_MAX_FEEDERS];
} Load;

void
machine_init(Machine *machine, uint64_t budget, bool remote)
{
	Budget *device_budget =
		tested_device->is_host && !remote ? &machine->host : &machine->device;

	*machine = (Machine){0};
	budget_set_limit(&machine->host, budget);
	budget_set_limit(&machine->device, budget);
	meter_init(&machine->meter, device_budget, remote);
	machine->config = (SortConfig){
		.device = &machine->meter.device,
		.device_budget = device_budget,
		.host_budget = &machine->host,
		.feeders = 1,
	};
}

void
machine_check_idle(Machine *machine)
{
	CHECK_EQUAL(machine->meter.overdraft, 0);
	CHECK_EQUAL(machine->meter.bytes, 0);
	CHECK_EQUAL(machine->meter.pins, 0);
	CHECK_EQUAL(budget_used(&machine->host), 0);
	CHECK_EQUAL(budget_used(&machine->device), 0);
	host_memory_trim(0);
	CHECK_EQUAL(host_memory_held(), 0);
}

int
temporary_file(void)
{
	const char *directory = getenv("TMPDIR");
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/gpusort-test-XXXXXX",
			 directory ? directory : "/tmp");
	fd = mkstemp(path);
	CHECK(fd > 0 && unlink(path) == 0);
	return fd;
}

void
client_grant(Client *client)
{
	bool first = client->fd == 0;

	CHECK(feeder_space_wanted(client->feeder) > client->size);
	client->size = feeder_space_wanted(client->feeder);
	if (first)
		client->fd = temporary_file();
	CHECK_OK(feeder_grant_space(client->feeder, first ? client->fd : -1, client->size));
}

static void
check_file_size(const Client *client)
{
	struct stat file;

	if (client->fd != 0)
		CHECK(fstat(client->fd, &file) == 0 && (uint64_t) file.st_size <= client->size);
}

SortStatus
client_add(Client *client, const SortPage *page, bool starts_run)
{
	SortStatus status;

	while ((status = feeder_add(client->feeder, page, starts_run)) == SORT_NEEDS_SPACE)
		client_grant(client);
	check_file_size(client);
	return status;
}

SortStatus
client_feed(Client *client, Sort *sort, const Table *table, uint32_t first,
			uint32_t rows)
{
	SortPage *page = allocate(sort_page_bytes(sort));
	SortStatus status = SORT_OK;

	for (uint32_t done = 0; status == SORT_OK && done < rows; done += page->rows)
	{
		uint32_t most = random_between(0, 9) > 0 ? rows - done : random_between(1, 100);

		table_fill_page(table, first + done, most < rows - done ? most : rows - done,
						page, sort_page_bytes(sort));
		status = client_add(client, page, done == 0);
	}
	free(page);
	return status;
}

SortStatus
client_finish(Client *leader, Sort *sort, bool random_access)
{
	SortStatus status;

	while ((status = sort_finish(sort, random_access)) == SORT_NEEDS_SPACE)
		client_grant(leader);
	check_file_size(leader);
	return status;
}

SortStatus
read_all(Sort *sort, const Table *sorted)
{
	SortPage *page = guarded_page(sort_page_bytes(sort));
	SortStatus status = SORT_OK;

	for (uint32_t row = 0; row < sorted->rows; row += page->rows)
	{
		if ((status = sort_read(sort, row, UINT64_MAX, page)) != SORT_OK)
			break;
		check_page(page, sort_page_bytes(sort), PAGE_ROWS, sorted, row, UINT64_MAX);
	}
	free(page);
	return status;
}

/* Reads a random number of rows, and returns where they end. */
static uint32_t
read_some(Sort *sort, const Table *sorted, uint32_t first, SortPage *page)
{
	uint32_t max_rows = random_between(1, 1U << random_between(0, 14));

	CHECK_OK(sort_read(sort, first, max_rows, page));
	check_page(page, sort_page_bytes(sort), PAGE_ROWS, sorted, first, max_rows);
	return first + page->rows;
}

static void
read_parts(Sort *sort, const Table *sorted, Reading reading)
{
	SortPage *page = guarded_page(sort_page_bytes(sort));
	uint32_t last = sorted->rows - 1;

	if (reading == READ_ANYWHERE)
	{
		read_some(sort, sorted, last, page);
		for (int i = 0; i < (quick ? 5 : 100); i++)
			read_some(sort, sorted, random_between(0, last), page);
		CHECK_OK(read_all(sort, sorted));
	}
	else
	{
		for (uint32_t row = random_between(0, last / 8); row <= last;)
		{
			row = read_some(sort, sorted, row, page);
			row += random_between(0, last / 8) >> random_between(0, 16);
		}
	}
	free(page);
}

static void
feed_share(void *arg, int thread)
{
	Load *load = arg;
	uint32_t first = (uint32_t) ((uint64_t) load->table->rows * thread / load->count);
	uint32_t end =
		(uint32_t) ((uint64_t) load->table->rows * (thread + 1) / load->count);

	CHECK_OK(client_feed(&load->clients[thread], load->sort, load->table, first,
						 end - first));
}

SortProgress
check_sort(Machine *machine, const Table *input, const Table *sorted, Reading reading)
{
	Load load = {.table = input, .count = machine->config.feeders};
	SortProgress progress;
	uint64_t disk = 0;

	CHECK_OK(sort_create(&machine->config, &load.sort));
	for (int i = 0; i < load.count; i++)
	{
		load.clients[i].feeder = i == 0 ? sort_leader(load.sort) : sort_join(load.sort);
		CHECK(load.clients[i].feeder != NULL);
	}
	run_threads(load.count, feed_share, &load);
	CHECK_OK(client_finish(&load.clients[0], load.sort, reading == READ_ANYWHERE));
	if (reading == READ_ALL)
		CHECK_OK(read_all(load.sort, sorted));
	else
		read_parts(load.sort, sorted, reading);

	sort_progress(load.sort, &progress);
	sort_destroy(load.sort);
	for (int i = 0; i < load.count; i++)
		disk += load.clients[i].size;
	CHECK_EQUAL(progress.phase, PHASE_RETURNING);
	CHECK_EQUAL(progress.rows, input->rows);
	CHECK_EQUAL(progress.disk, disk);
	if (machine->config.memory_limit != 0)
		CHECK(progress.memory <= machine->config.memory_limit &&
			  progress.peak_memory <= machine->config.memory_limit);
	return progress;
}

Table
sorted_copy(const Table *table)
{
	Table copy = {allocate(table->rows * sizeof(Entry *)), table->rows};

	for (uint32_t i = 0; i < table->rows; i++)
		copy.entries[i] = table->entries[i];
	table_sort(&copy, 0, copy.rows);
	return copy;
}
