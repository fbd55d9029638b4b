/*
 * sort_tests.c
 *	  Whole sorts through sort.h, in memory and spilled.
 */
#include <stdlib.h>

#include "sort_check.h"

typedef struct Case
{
	Shape shape;
	int feeders;
	uint64_t memory_limit;
	uint32_t memory_rows;
	uint32_t run_rows;
} Case;

/* Reads the result in every way, and returns the progress after the first. */
static SortProgress
check_case(Case test, uint32_t *most_rows)
{
	SortProgress first = {0};
	Table table;
	Table sorted;

	test.shape.ties_alike = test.feeders > 1;
	table = table_generate(test.shape);
	sorted = sorted_copy(&table);
	for (Reading reading = 0; reading < READINGS; reading++)
	{
		Machine machine;
		SortProgress progress;

		machine_init(&machine, 1024 * MEGABYTE, random_between(0, 1));
		machine.config.feeders = test.feeders;
		machine.config.threads = (int) random_between(1, 3);
		machine.config.memory_limit = test.memory_limit;
		machine.config.memory_rows = test.memory_rows;
		machine.config.run_rows = test.run_rows;
		progress = check_sort(&machine, &table, &sorted, reading);
		machine_check_idle(&machine);
		if (reading == 0)
			first = progress;
		if (most_rows != NULL && machine.meter.most_rows > *most_rows)
			*most_rows = machine.meter.most_rows;
	}
	free(sorted.entries);
	table_free(&table);
	return first;
}

static void
no_rows_and_one_row(void)
{
	Table empty = {0};
	Machine machine;

	machine_init(&machine, 64 * MEGABYTE, false);
	machine.config.feeders = 3;
	CHECK_EQUAL(check_sort(&machine, &empty, &empty, READ_ALL).runs, 0);
	machine_check_idle(&machine);
	CHECK_EQUAL(check_case((Case){{KEYS_RANDOM, 1}, 3}, NULL).runs, 1);
}

static void
in_memory(void)
{
	for (int feeders = 1; feeders <= (quick ? 2 : 8); feeders *= 2)
	{
		uint32_t rows = quick ? 800 : 60000;
		SortProgress progress =
			check_case((Case){random_shape(rows), feeders, .run_rows = rows / 4}, NULL);

		CHECK_EQUAL(progress.disk, 0);
		CHECK(progress.runs >= 4);
	}
}

static void
spilled(void)
{
	for (Keys keys = 0; keys < KEYS_KINDS; keys++)
	{
		SortProgress progress = check_case(
			(Case){{keys, 50000, 2, 20, .max_row_bytes = 30}, 1, MEGABYTE}, NULL);

		CHECK(progress.disk > 0 && progress.runs >= 4);
	}
}

static void
spilled_by_several_feeders(void)
{
	CHECK(check_case((Case){{KEYS_RANDOM, 80000}, 4, MEGABYTE}, NULL).runs >= 8);
	CHECK(check_case((Case){random_shape(80000), 3, MEGABYTE}, NULL).runs >= 3);
	CHECK(check_case((Case){{KEYS_PATHS, 100000, 0, 80}, 12, 6 * MEGABYTE}, NULL).disk >
		  0);
}

/* A megabyte has 32 pages, so it cannot merge anything like this many at once. */
static void
several_merge_passes(void)
{
	CHECK(check_case((Case){{KEYS_SKEWED, 150000, .max_row_bytes = 900}, 1, MEGABYTE},
					 NULL)
			  .runs > 64);
	CHECK(check_case((Case){{KEYS_FEW, 100000}, 1, MEGABYTE, 1}, NULL).runs > 64);
}

static void
spilled_rows_of_extreme_sizes(void)
{
	Shape wide = {KEYS_RANDOM, 700, 0, ENTRY_MAX_KEY_BYTES,
				  .max_row_bytes = PAGE_MIN_BYTES / 2};
	Shape narrow = {KEYS_RANDOM,		  150000, 0, 2, .max_row_bytes = 1,
					.inexact_percent = 50};

	CHECK(check_case((Case){wide, 1, MEGABYTE}, NULL).disk > 0);
	CHECK(check_case((Case){narrow, 1, MEGABYTE}, NULL).disk > 0);
}

static void
tie_flags_across_windows(void)
{
	static const Keys kinds[] = {KEYS_FEW, KEYS_EQUAL, KEYS_REVERSED_TIES, KEYS_TEXT};

	for (size_t i = 0; i < (quick ? 1 : lengthof(kinds)); i++)
	{
		Shape shape = {kinds[i], quick ? 2500 : 70000,
					   .inexact_percent = i < 2 ? 100 : 50};
		SortProgress progress =
			check_case((Case){shape, 1, MEGABYTE, quick ? 1000 : 0}, NULL);

		CHECK(progress.disk > 0);
	}
}

/* Memory is plentiful, so only the limit on rows can be what makes this spill. */
static void
more_rows_than_indices(void)
{
	uint32_t most_rows = 0;
	SortProgress progress =
		check_case((Case){{KEYS_SKEWED, 200000}, 1, 16 * MEGABYTE, 20000}, &most_rows);

	CHECK(progress.disk > 0 && progress.runs >= 10);

	/* A merge adds the current page of each run to its window. */
	CHECK(most_rows <= 20000 + (progress.runs + 1) * (16 * MEGABYTE / 256 / 28));
}

static void
random_cases(void)
{
	for (int round = 0; round < 15; round++)
	{
		Case test = {random_shape(random_between(1, 30000))};

		test.feeders = (int) random_between(1, 3);
		test.memory_limit =
			MEGABYTE + random_between(0, 1) * random_word() % (3 * MEGABYTE);
		test.memory_rows = random_between(0, 1) * random_between(1, 9000);
		test.run_rows = random_between(0, 1) * random_between(100, 9000);
		check_case(test, NULL);
	}
}

static void
presorted_input(void)
{
	for (uint64_t limit = 0; limit <= MEGABYTE; limit += MEGABYTE)
	{
		Table table = table_generate((Shape){KEYS_SKEWED, 90000});
		Table sorted;
		Machine machine;
		SortProgress progress;
		Client client = {0};
		Sort *sort;

		table_sort(&table, 0, 20000);
		table_sort(&table, 20000, 70000);
		sorted = sorted_copy(&table);
		machine_init(&machine, 256 * MEGABYTE, false);
		machine.config.presorted = true;
		machine.config.memory_limit = limit;
		CHECK_OK(sort_create(&machine.config, &sort));
		client.feeder = sort_leader(sort);
		CHECK_OK(client_feed(&client, sort, &table, 0, 20000));
		CHECK_OK(client_feed(&client, sort, &table, 20000, 70000));
		CHECK_OK(client_finish(&client, sort, false));
		CHECK_OK(read_all(sort, &sorted));

		sort_progress(sort, &progress);
		CHECK(limit > 0 ? progress.disk > 0 : progress.runs == 2);
		sort_destroy(sort);
		machine_check_idle(&machine);
		free(sorted.entries);
		table_free(&table);
	}
}

/* The reference table has the same numbers, with keys that spell them out. */
static void
fill_values(SortPage *page, uint32_t rows, Table *reference)
{
	ValueFormat *format = (ValueFormat *) (page + 1);
	uint16_t *values = (uint16_t *) (format + 1);
	uint32_t bytes = (uint32_t) ((char *) (values + rows) - (char *) page);

	*page = (SortPage){PAGE_VALUES, rows, bytes, bytes};
	*format = (ValueFormat){VALUE_UNSIGNED, 2, false, true, reference->rows};
	for (uint32_t i = 0; i < rows; i++)
	{
		uint8_t key[2] = {(uint8_t) random_word(), (uint8_t) random_word()};

		values[i] = (uint16_t) (key[0] << 8 | key[1]);
		table_add(reference, key, 2, false, 4, reference->rows, NULL);
	}
}

static void
spilled_values(void)
{
	SortPage *page = allocate(PAGE_MAX_BYTES);
	Table reference = {0};
	Client client = {0};
	Machine machine;
	Sort *sort;

	machine_init(&machine, 64 * MEGABYTE, false);
	machine.config.memory_limit = MEGABYTE;
	CHECK_OK(sort_create(&machine.config, &sort));
	client.feeder = sort_leader(sort);
	while (reference.rows < 100000)
	{
		fill_values(page, page_max_values(sort_page_bytes(sort)), &reference);
		CHECK_OK(client_add(&client, page, false));
	}
	CHECK_OK(client_finish(&client, sort, false));
	CHECK(client.size > 0);
	table_sort(&reference, 0, reference.rows);
	CHECK_OK(read_all(sort, &reference));
	sort_destroy(sort);
	machine_check_idle(&machine);
	table_free(&reference);
	free(page);
}

static void
check_refused(Machine *machine, const SortPage *page)
{
	Sort *sort;

	CHECK_OK(sort_create(&machine->config, &sort));
	CHECK_EQUAL(feeder_add(sort_leader(sort), page, true), SORT_BAD_INPUT);
	sort_destroy(sort);
	machine_check_idle(machine);
}

static void
malformed_headers(void)
{
	static const SortPage headers[] = {
		{0, 1, 24, 28},
		{PAGE_ROWS, 1, 24, 28},
		{PAGE_ENTRIES, 0, 16, 16},
		{PAGE_ENTRIES, 1, 8, 12},
		{PAGE_ENTRIES, 1, 28, 32},
		{PAGE_ENTRIES, 1, 24, 24},
		{PAGE_ENTRIES, 1, PAGE_MIN_BYTES, PAGE_MIN_BYTES + 4},
		{PAGE_ENTRIES, 0x40000001, 24, 28},
		{PAGE_ENTRIES, 4, 0xFFFFFFF8, 8},
		{PAGE_VALUES, 2, 28, 28},
		{PAGE_VALUES, 0x40000001, 28, 28},
		{PAGE_VALUES, 4000, 16024, 16024},
	};
	static const ValueFormat formats[] = {{0, 4},
										  {9, 4},
										  {VALUE_FLOAT, 2},
										  {VALUE_SIGNED, 0},
										  {VALUE_SIGNED, 3},
										  {VALUE_SIGNED, 16}};
	SortPage *page = allocate(PAGE_MIN_BYTES);
	Machine machine;

	machine_init(&machine, 64 * MEGABYTE, false);
	machine.config.memory_limit = MEGABYTE;
	*(ValueFormat *) (page + 1) = (ValueFormat){VALUE_SIGNED, 4};
	for (size_t i = 0; i < lengthof(headers); i++)
	{
		describe("header %zu", i);
		*page = headers[i];
		check_refused(&machine, page);
	}
	for (size_t i = 0; i < lengthof(formats); i++)
	{
		describe("format %zu", i);
		*page =
			(SortPage){PAGE_VALUES, 1, 24U + formats[i].width, 24U + formats[i].width};
		*(ValueFormat *) (page + 1) = formats[i];
		check_refused(&machine, page);
	}
	free(page);
}

static void
calls_out_of_turn(void)
{
	Table table = table_generate((Shape){KEYS_RANDOM, 200000});
	SortPage *page = allocate(PAGE_MIN_BYTES);
	Client client = {0};
	Machine machine;
	Sort *sort;

	machine_init(&machine, 64 * MEGABYTE, false);
	machine.config.memory_limit = MEGABYTE;
	CHECK_OK(sort_create(&machine.config, &sort));
	client.feeder = sort_leader(sort);
	CHECK_OK(client_feed(&client, sort, &table, 0, table.rows));
	CHECK_EQUAL(sort_read(sort, 0, 1, page), SORT_BAD_INPUT);
	CHECK_OK(client_finish(&client, sort, false));

	CHECK(sort_join(sort) == NULL);
	CHECK_EQUAL(sort_finish(sort, false), SORT_BAD_INPUT);
	CHECK_EQUAL(client_feed(&client, sort, &table, 0, 1), SORT_BAD_INPUT);
	CHECK_EQUAL(sort_read(sort, table.rows, 1, page), SORT_BAD_INPUT);
	CHECK_EQUAL(sort_read(sort, 0, 0, page), SORT_BAD_INPUT);
	CHECK_OK(sort_read(sort, table.rows - 1, 1, page));
	CHECK_EQUAL(sort_read(sort, 0, 1, page), SORT_BAD_INPUT);
	sort_destroy(sort);
	machine_check_idle(&machine);
	table_free(&table);
	free(page);
}

const Test sort_tests[] = {
	{"sort: no rows and one row", no_rows_and_one_row, true},
	{"sort: in memory", in_memory, true, .races = true},
	{"sort: spilled", spilled},
	{"sort: spilled by several feeders", spilled_by_several_feeders, .races = true},
	{"sort: several merge passes", several_merge_passes},
	{"sort: spilled rows of extreme sizes", spilled_rows_of_extreme_sizes},
	{"sort: tie flags across windows", tie_flags_across_windows, true},
	{"sort: more rows than indices", more_rows_than_indices},
	{"sort: random cases", random_cases},
	{"sort: presorted input", presorted_input},
	{"sort: spilled values", spilled_values},
	{"sort: malformed headers", malformed_headers},
	{"sort: calls out of turn", calls_out_of_turn},
	{NULL},
};
