/*
 * gather_tests.c
 *	  The pages that a device fills from an order.
 */
#include <stdlib.h>

#include "device_check.h"

static void
rows_of_every_length(void)
{
	for (uint32_t bytes = 0; bytes <= 300; bytes += quick ? 37 : 1)
	{
		Table table = {0};

		describe("rows of %u bytes", bytes);
		for (uint32_t row = 0; row < (quick ? 150 : 600); row++)
		{
			uint8_t key = (uint8_t) random_word();

			table_add(&table, &key, 1, bytes % 3 == 0, bytes, row, NULL);
		}
		check_table(table, (Setup){PAGE_MIN_BYTES});
	}
}

static void
rows_up_to_half_a_page(void)
{
	for (uint32_t page_bytes = PAGE_MIN_BYTES;
		 page_bytes <= (quick ? PAGE_MIN_BYTES : PAGE_MAX_BYTES); page_bytes *= 2)
	{
		Table table = table_generate(
			(Shape){KEYS_RANDOM, quick ? 8 : 40, .max_row_bytes = page_bytes / 2});

		for (uint32_t row = 0; row < 200; row++)
		{
			uint64_t key = random_word();

			table_add(&table, (uint8_t *) &key, 8, false,
					  row < 3 ? page_bytes / 2 - row : row % 7, row, NULL);
		}
		check_table(table, (Setup){page_bytes});
	}
}

/* With no bytes to copy, a page takes more rows than any page of entries holds. */
static void
many_empty_rows(void)
{
	for (int inexact = 0; inexact <= 1; inexact++)
	{
		Table table = {0};

		for (uint32_t row = 0; row < 3 * PAGE_MIN_BYTES; row++)
			table_add(&table, (uint8_t *) &row, 2, inexact, 0, row, NULL);
		check_table(table, (Setup){PAGE_MIN_BYTES});
	}
}

static void
texts_travel_with_entries(void)
{
	EntryTexts *texts = allocate(512);
	Table table = {0};

	for (uint32_t row = 0; row < 500; row++)
	{
		uint64_t key = random_word();

		memset(texts, (int) row, 512);
		*texts = (EntryTexts){.bytes = 8 * random_between(1, 64)};
		table_add(&table, (uint8_t *) &key, 5, false, row % 20, row,
				  row % 3 ? texts : NULL);
	}
	check_table(table, (Setup){PAGE_MIN_BYTES});
	free(texts);
}

static void
tie_flags(void)
{
	for (Keys keys = 0; keys < KEYS_KINDS; keys += quick ? 3 : 1)
	{
		Shape shape = {keys, quick ? 300 : 5000, 0, 20, 7, 40, keys % 2 ? 100 : 50};

		check_table(table_generate(shape), (Setup){PAGE_MIN_BYTES});
	}
}

/* Loads and sorts both the blocks and the table. */
static Order *
make_order(Loaded *loaded, Table *table, Setup setup)
{
	Order *order;

	load_rows(loaded, table, 0, table->rows, setup);
	table_sort(table, 0, table->rows);
	CHECK_OK(tested_device->ops->sort(tested_device, &loaded->job, &order));
	return order;
}

static void
one_inexact_key_marks_the_order(void)
{
	for (uint32_t inexact_row = 0; inexact_row <= 300; inexact_row += 100)
	{
		Table table = table_generate((Shape){KEYS_RANDOM, 300});
		Loaded loaded = {0};
		Order *order;

		if (inexact_row < table.rows)
			table.entries[inexact_row]->head |= ENTRY_INEXACT;
		order = make_order(&loaded, &table, (Setup){.block_rows = 50});
		CHECK_EQUAL(order->inexact, inexact_row < table.rows);
		check_order(order, &table, PAGE_MAX_BYTES);
		loaded_free(&loaded);
		table_free(&table);
	}
}

static void
gathers_of_any_range(void)
{
	for (int round = 0; round < (quick ? 2 : 12); round++)
	{
		Table table = table_generate(random_shape(quick ? 600 : 9000));
		SortPage *page = guarded_page(PAGE_MIN_BYTES);
		Loaded loaded = {0};
		Order *order = make_order(&loaded, &table, (Setup){PAGE_MIN_BYTES});

		for (int i = 0; i < (quick ? 6 : 100); i++)
		{
			uint32_t first =
				i == 0 ? table.rows - 1 : random_between(0, table.rows - 1);
			uint32_t rows = random_between(1, 1U << random_between(0, 13));

			check_gather(order, &table, random_between(0, 1) ? PAGE_ROWS : PAGE_ENTRIES,
						 first, rows < table.rows - first ? rows : table.rows - first,
						 page, PAGE_MIN_BYTES);
		}
		check_order(order, &table, PAGE_MIN_BYTES);
		loaded_free(&loaded);
		table_free(&table);
		free(page);
	}
}

static void
indices_out_and_in(void)
{
	Table table = table_generate((Shape){KEYS_FEW, quick ? 700 : 50000,
										 .max_row_bytes = 30, .inexact_percent = 100});
	const SortPage *pages[INDEX_MAX_BLOCKS >> 6];
	uint32_t *indices = allocate(table.rows * sizeof(uint32_t));
	Loaded loaded = {0};
	uint32_t count = 0;
	Order *order;

	/* Host copies of the pages that make_order() will load. */
	for (uint32_t row = 0; row < table.rows; row += pages[count++]->rows)
	{
		SortPage *page = allocate(PAGE_MIN_BYTES);

		table_fill_page(&table, row, table.rows, page, PAGE_MIN_BYTES);
		pages[count] = page;
	}
	order = make_order(&loaded, &table, (Setup){PAGE_MIN_BYTES});
	CHECK_OK(tested_device->ops->get_indices(tested_device, order, indices));
	for (uint32_t row = 0; row < table.rows; row++)
	{
		uint32_t other = random_between(0, row);
		uint32_t index = indices[row];
		Entry *entry = table.entries[row];

		CHECK(index >> INDEX_OFFSET_BITS < count);
		CHECK(memcmp(index_entry(pages, index), entry, entry_bytes(entry)) == 0);
		indices[row] = indices[other];
		indices[other] = index;
		table.entries[row] = table.entries[other];
		table.entries[other] = entry;
	}
	CHECK_OK(tested_device->ops->set_indices(tested_device, order, indices));
	memset(indices, 0xFF, table.rows * sizeof(uint32_t));
	check_order(order, &table, PAGE_MIN_BYTES);

	while (count > 0)
		free((void *) pages[--count]);
	loaded_free(&loaded);
	table_free(&table);
	free(indices);
}

static void
pinned_memory(void)
{
	const DeviceOps *ops = tested_device->ops;
	Table table =
		table_generate((Shape){KEYS_RANDOM, quick ? 900 : 20000, .max_row_bytes = 50});
	size_t bytes = 4 * (size_t) PAGE_MIN_BYTES;
	char *pinned = aligned_alloc(PAGE_MIN_BYTES, bytes);
	SortPage *guarded = guarded_page(PAGE_MIN_BYTES);
	SortPage *page = (SortPage *) (pinned + PAGE_MIN_BYTES);
	Loaded loaded = {0};
	Order *order;

	CHECK(pinned != NULL && ops->pin(tested_device, pinned, bytes));
	while (loaded.job.rows < table.rows)
	{
		SortPage header;

		table_fill_page(&table, loaded.job.rows, table.rows, page, PAGE_MIN_BYTES);
		header = *page;
		CHECK_OK(ops->load_entries(tested_device, &header, page,
								   loaded_next(&loaded, (Setup){PAGE_MIN_BYTES})));
		memset(page, 0xFF, PAGE_MIN_BYTES);
		loaded_accept(&loaded);
	}
	table_sort(&table, 0, table.rows);
	CHECK_OK(ops->sort(tested_device, &loaded.job, &order));

	memcpy(page, guarded, PAGE_MIN_BYTES + GUARD_BYTES);
	for (uint32_t row = 0, turn = 0; row < table.rows; turn++)
		row += check_gather(order, &table, turn % 2 ? PAGE_ENTRIES : PAGE_ROWS, row,
							table.rows - row, page, PAGE_MIN_BYTES);
	ops->unpin(tested_device, pinned);
	check_gather(order, &table, PAGE_ROWS, 0, table.rows, page, PAGE_MIN_BYTES);

	/* Giving back cached memory leaves alone what is in use. */
	ops->trim(tested_device, 0);
	check_order(order, &table, PAGE_MIN_BYTES);
	loaded_free(&loaded);
	table_free(&table);
	free(guarded);
	free(pinned);
}

const Test gather_tests[] = {
	{"gather: rows of every length", rows_of_every_length, true},
	{"gather: rows up to half a page", rows_up_to_half_a_page, true},
	{"gather: many empty rows", many_empty_rows},
	{"gather: texts travel with entries", texts_travel_with_entries, true},
	{"gather: tie flags", tie_flags, true},
	{"gather: one inexact key marks the order", one_inexact_key_marks_the_order, true},
	{"gather: gathers of any range", gathers_of_any_range, true},
	{"gather: indices out and in", indices_out_and_in, true},
	{"gather: pinned memory", pinned_memory, true},
	{NULL},
};
