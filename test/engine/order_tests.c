/*
 * order_tests.c
 *	  A device's sort(), against a plain stable sort.
 */
#include <sched.h>
#include <stdlib.h>

#include "device_check.h"

typedef struct Race
{
	const SortJob *job;
	uint64_t cancel_step;
	bool done;
	SortStatus status;
	Order *order;
} Race;

static void
check_shape(Shape shape, Setup setup)
{
	check_table(table_generate(shape), setup);
}

/* Short keys are done after the merge; the longer ones need refining. */
static void
check_size(uint32_t rows)
{
	check_shape((Shape){KEYS_RANDOM, rows}, (Setup){.threads = 1});
	check_shape((Shape){KEYS_GROUPS, rows, .key_bytes = 16},
				(Setup){.threads = 2, .run_rows = rows / 3 + 1});
}

static void
small_sizes(void)
{
	for (uint32_t rows = 1; rows <= 70; rows += quick ? 16 : 1)
		check_size(rows);
}

static void
sizes_around_powers_of_two(void)
{
	for (uint32_t size = 128; size <= (quick ? 512 : 131072); size *= 2)
		for (uint32_t rows = size - 1; rows <= size + 1; rows++)
			check_size(rows);
}

/* A GPU's tile is a block of 128 to 512 threads with up to 32 items each. */
static void
sizes_around_tiles(void)
{
	for (uint32_t size = 384; size <= 12288; size += size < 8192 ? 128 : 256)
		for (uint32_t rows = size - 1; rows <= size + 1; rows++)
			check_shape(
				(Shape){rows % 2 ? KEYS_SKEWED : KEYS_GROUPS, rows, .key_bytes = 14},
				(Setup){.run_rows = random_between(0, 1) ? rows / 2 + 1 : 0});
}

static void
sizes_around_pages(void)
{
	for (uint32_t page_bytes = PAGE_MIN_BYTES; page_bytes <= PAGE_MAX_BYTES;
		 page_bytes *= 2)
	{
		/* With its offset, an entry of the default shape takes 28 bytes. */
		uint32_t full = (page_bytes - (uint32_t) sizeof(SortPage)) / 28;

		for (uint32_t rows = full - 1; rows <= full + 1; rows++)
			check_shape((Shape){KEYS_RANDOM, rows}, (Setup){page_bytes});
		check_shape((Shape){KEYS_RANDOM, 2 * full}, (Setup){page_bytes});
	}
}

static void
every_kind_of_key(void)
{
	for (Keys keys = 0; keys < KEYS_KINDS; keys++)
	{
		check_shape((Shape){keys, quick ? 300 : 3000, .key_bytes = 40},
					(Setup){.run_rows = 128});
		if (quick)
			continue;
		check_shape((Shape){keys, 70001}, (Setup){.threads = 1});
		check_shape((Shape){keys, 140003, .key_bytes = 28}, (Setup){.threads = 4});
	}
}

static void
large_sorts(void)
{
	check_shape((Shape){KEYS_RANDOM, 1200007},
				(Setup){.run_rows = 500000, .threads = 3});
	check_shape((Shape){KEYS_SKEWED, 600011}, (Setup){.threads = 1});
}

static void
runs_of_limited_length(void)
{
	static const uint32_t counts[] = {1, 2, 3, 7, 4, 5, 16, 17, 100, 257, 700};
	uint32_t rows = quick ? 1001 : 30011;

	for (size_t i = 0; i < (quick ? 4 : lengthof(counts)); i++)
	{
		Setup setup = {.run_rows = (rows - 1) / counts[i] + 1,
					   .threads = 1 + (int) i % 3};
		uint32_t least = (rows - 1) / setup.run_rows + 1;

		CHECK(check_table(table_generate((Shape){KEYS_SKEWED, rows}), setup) >= least);
		CHECK(check_table(table_generate(random_shape(rows)), setup) >= least);
	}
	CHECK_EQUAL(
		check_table(table_generate((Shape){KEYS_FEW, 37}), (Setup){.run_rows = 1}), 37);
}

/* Each run is left unsorted with the given chance. */
static void
check_presorted(Shape shape, uint32_t runs, uint32_t unsorted_percent)
{
	Table table = table_generate(shape);
	Setup setup = {PAGE_MIN_BYTES, .threads = 2};
	Loaded loaded = {0};
	uint32_t merged;

	for (uint32_t row = 0, left = runs; left > 0; left--)
	{
		uint32_t spare = (table.rows - row - left) / left;
		uint32_t rows = left == 1 ? table.rows - row
								  : 1 + random_between(0, 2) * random_between(0, spare);

		if (random_between(1, 100) > unsorted_percent)
			table_sort(&table, row, rows);
		load_rows(&loaded, &table, row, rows, setup);
		row += rows;
	}
	loaded.job.presorted = true;
	table_sort(&table, 0, table.rows);
	merged = check_job(&loaded.job, &table);
	if (unsorted_percent == 0)
		CHECK_EQUAL(merged, runs);
	loaded_free(&loaded);
	table_free(&table);
}

static void
presorted_runs(void)
{
	static const uint32_t counts[] = {1, 2, 5, 3, 8, 33, 300};

	for (size_t i = 0; i < (quick ? 3 : lengthof(counts)); i++)
	{
		check_presorted((Shape){KEYS_SKEWED, quick ? 900 : 80000}, counts[i], 0);
		check_presorted((Shape){KEYS_PATHS, quick ? 300 : 9000, .key_bytes = 90},
						counts[i], 0);
		check_presorted(random_shape(quick ? 300 : 9000), counts[i], 0);
	}
}

static void
presorted_runs_that_are_not(void)
{
	check_presorted((Shape){KEYS_RANDOM, quick ? 500 : 100000}, 1, 100);
	check_presorted((Shape){KEYS_REVERSED, 500}, 2, 100);
	check_presorted((Shape){KEYS_NEARLY_SORTED, quick ? 2000 : 50000}, 3, 100);
	check_presorted((Shape){KEYS_STAIRCASE, 500, .key_bytes = 60}, 20, 20);

	/* Here the words are in order, and only what comes after them is not. */
	check_presorted((Shape){KEYS_GROUPS, 500, .key_bytes = 20, .group_rows = 500}, 4,
					100);
}

static void
keys_of_every_length(void)
{
	for (uint32_t words = 1; words <= ENTRY_MAX_KEY_WORDS; words += quick ? 21 : 1)
	{
		uint32_t bytes = words * 8 - ENTRY_HEAD_BYTES;
		uint32_t prefix = random_between(0, bytes - 1);
		uint32_t rows = quick ? 150 : 1000;

		check_shape((Shape){KEYS_RANDOM, rows, bytes - 1, 1}, (Setup){0});
		check_shape((Shape){KEYS_TEXT, rows, prefix, bytes - prefix}, (Setup){0});
		check_shape((Shape){KEYS_SPARSE, rows, 0, bytes}, (Setup){0});
		check_shape((Shape){KEYS_STAIRCASE, rows, 0, bytes},
					(Setup){.block_rows = 300});
	}
}

static void
tie_groups_of_every_size(void)
{
	static const uint32_t large[] = {127,  128,	 129,  255,	 256,  257,	  1023, 1024,
									 1025, 2048, 2049, 4096, 4097, 32768, 32769};

	for (uint32_t size = 1; size <= 70; size += quick ? 16 : 1)
		check_shape((Shape){KEYS_GROUPS, size * 9, 0, 13 + size, size}, (Setup){0});
	for (size_t i = 0; i < (quick ? 3 : lengthof(large)); i++)
		check_shape((Shape){KEYS_GROUPS, large[i] * 3, 0, 24, large[i]},
					(Setup){.threads = 2});
}

static void
huge_tie_groups(void)
{
	Setup setup = {.run_rows = 90000, .threads = 4};

	check_shape((Shape){KEYS_GROUPS, 240000, 0, 24, 80000}, setup);
	check_shape((Shape){KEYS_STAIRCASE, 100000, 0, 100}, setup);
	check_shape((Shape){KEYS_STAIRCASE, 40000, 0, ENTRY_MAX_KEY_BYTES}, setup);
	check_shape((Shape){KEYS_PATHS, 200000, 8, 120}, setup);
}

/* What varies within a block says nothing of what varies between blocks. */
static void
one_row_in_each_block(void)
{
	for (Keys keys = 0; keys < KEYS_KINDS; keys += quick ? 5 : 1)
		check_shape((Shape){keys, quick ? 40 : 300, 3, 30}, (Setup){PAGE_MIN_BYTES, 1});
}

static void
the_most_blocks(void)
{
	check_shape((Shape){KEYS_SKEWED, INDEX_MAX_BLOCKS}, (Setup){PAGE_MIN_BYTES, 1});
}

/* Narrows the blocks to random rows, and lists the entries that are left. */
static void
choose_rows(Loaded *loaded, const Block *whole, const Table *table, Table *chosen)
{
	chosen->rows = 0;
	for (uint32_t i = 0, start = 0; i < loaded->job.nblocks; start += whole[i++].rows)
	{
		Block *block = &loaded->blocks[i];

		block->first_row = random_between(0, whole[i].rows - 1);
		block->rows = random_between(1, whole[i].rows - block->first_row);
		memcpy(chosen->entries + chosen->rows,
			   table->entries + start + block->first_row,
			   block->rows * sizeof(Entry *));
		chosen->rows += block->rows;
	}
	loaded->job.rows = chosen->rows;
}

static void
parts_of_blocks(void)
{
	for (int round = 0; round < (quick ? 2 : 30); round++)
	{
		Table table = table_generate(random_shape(quick ? 500 : 6000));
		Table chosen = {allocate(table.rows * sizeof(Entry *))};
		Loaded loaded = {0};
		Block *whole;

		load_rows(&loaded, &table, 0, table.rows, (Setup){0, table.rows / 4, 700});
		whole = allocate(loaded.job.nblocks * sizeof(Block));
		memcpy(whole, loaded.blocks, loaded.job.nblocks * sizeof(Block));
		for (int again = 0; again < 3; again++)
		{
			choose_rows(&loaded, whole, &table, &chosen);
			table_sort(&chosen, 0, chosen.rows);
			loaded.job.presorted = again == 2;
			check_job(&loaded.job, &chosen);
		}
		loaded_free(&loaded);
		free(whole);
		free(chosen.entries);
		table_free(&table);
	}
}

static void
check_random_cases(void *unused, int thread)
{
	for (int round = 0; round < (quick ? 2 : 50); round++)
	{
		uint32_t rows = random_between(1, 1U << random_between(4, quick ? 9 : 16));
		Setup setup = {PAGE_MIN_BYTES << random_between(0, 5)};

		setup.block_rows = random_between(0, 1) ? rows / 10 + 1 : 0;
		setup.run_rows = rows / random_between(1, 9) + 1;
		setup.threads = (int) random_between(1, 5);
		check_shape(random_shape(rows), setup);
	}
}

static void
random_cases_at_once(void)
{
	run_threads(4, check_random_cases, NULL);
}

static void
sort_or_cancel(void *arg, int thread)
{
	Race *race = arg;
	Control *control = race->job->control;

	if (thread == 1)
	{
		race->status = tested_device->ops->sort(tested_device, race->job, &race->order);
		__atomic_store_n(&race->done, true, __ATOMIC_RELAXED);
		return;
	}
	while (__atomic_load_n(&control->steps, __ATOMIC_RELAXED) < race->cancel_step &&
		   !__atomic_load_n(&race->done, __ATOMIC_RELAXED))
		sched_yield();
	__atomic_store_n(&control->cancelled, 1, __ATOMIC_RELAXED);
}

/* A cancel may come too late, but must never leave a wrong order or spoil blocks. */
static void
cancel_at_any_step(void)
{
	Table table = table_generate((Shape){KEYS_PATHS, quick ? 500 : 200000, 0, 60});
	Loaded loaded = {0};
	Order *order;
	uint64_t steps;

	load_rows(&loaded, &table, 0, table.rows,
			  (Setup){.run_rows = table.rows / 3, .threads = 2});
	table_sort(&table, 0, table.rows);
	loaded.control.cancelled = 1;
	CHECK_EQUAL(tested_device->ops->sort(tested_device, &loaded.job, &order),
				SORT_CANCELLED);

	loaded.control = (Control){0};
	check_job(&loaded.job, &table);
	steps = loaded.control.steps;
	CHECK(steps > 1);

	for (int round = 0; round < (quick ? 2 : 25); round++)
	{
		Race race = {&loaded.job, random_word() % steps};

		loaded.control = (Control){0};
		run_threads(2, sort_or_cancel, &race);
		if (race.status == SORT_OK)
			check_order(race.order, &table, loaded.job.page_bytes);
		else
			CHECK_EQUAL(race.status, SORT_CANCELLED);
	}
	loaded.control = (Control){0};
	check_job(&loaded.job, &table);
	loaded_free(&loaded);
	table_free(&table);
}

const Test order_tests[] = {
	{"order: small sizes", small_sizes, true},
	{"order: sizes around powers of two", sizes_around_powers_of_two, true},
	{"order: sizes around tiles", sizes_around_tiles},
	{"order: sizes around pages", sizes_around_pages},
	{"order: every kind of key", every_kind_of_key, true},
	{"order: large sorts", large_sorts},
	{"order: runs of limited length", runs_of_limited_length, true},
	{"order: presorted runs", presorted_runs, true},
	{"order: presorted runs that are not", presorted_runs_that_are_not, true},
	{"order: keys of every length", keys_of_every_length, true},
	{"order: tie groups of every size", tie_groups_of_every_size, true},
	{"order: huge tie groups", huge_tie_groups, .races = true},
	{"order: one row in each block", one_row_in_each_block, true},
	{"order: the most blocks", the_most_blocks},
	{"order: parts of blocks", parts_of_blocks, true},
	{"order: random cases at once", random_cases_at_once, true, .races = true},
	{"order: cancel at any step", cancel_at_any_step, true},
	{NULL},
};
