/*
 * load_tests.c
 *	  What a device makes of plain values, and of malformed pages.
 */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "device_check.h"

typedef struct Value
{
	uint64_t bits;
	long double number; /* holds any integer of 64 bits exactly */
	uint32_t ordinal;
} Value;

typedef enum Damage
{
	OFFSET_IN_HEADER,
	OFFSET_UNALIGNED,
	OFFSET_AT_TAIL,
	OFFSET_FAR_AWAY,
	OFFSET_REPEATED,
	ROW_TOO_LONG,
	ROW_PAST_PAGE,
	KEY_TOO_LONG,
	TEXTS_MISSING,
	TEXTS_WRONG_SIZE,
	DAMAGE_KINDS,
} Damage;

/* Bit patterns at the edges of every type of this width, and random ones. */
static uint64_t
random_value_bits(uint32_t width)
{
	static const double special[] = {0,		  1,	   0.5,			INFINITY,
									 NAN,	  DBL_MAX, DBL_MIN,		DBL_TRUE_MIN,
									 FLT_MAX, FLT_MIN, FLT_TRUE_MIN};
	uint64_t sign = (uint64_t) 1 << (width * 8 - 1);
	uint64_t bits = 0;
	double wide = special[random_between(0, lengthof(special) - 1)];
	float narrow = (float) wide;

	if (random_between(0, 1))
		return random_word() & (sign | (sign - 1));
	if (width == sizeof(double))
		memcpy(&bits, &wide, sizeof(wide));
	else if (width == sizeof(float))
		memcpy(&bits, &narrow, sizeof(narrow));
	bits += random_between(0, 1) ? sign : 0;
	return (bits + random_between(0, 2) - 1) & (sign | (sign - 1));
}

static long double
value_number(uint64_t bits, const ValueFormat *format)
{
	int unused_bits = 64 - format->width * 8;
	double wide;
	float narrow;

	if (format->type == VALUE_UNSIGNED)
		return (long double) bits;
	if (format->type == VALUE_SIGNED)
		return (long double) ((int64_t) (bits << unused_bits) >> unused_bits);
	memcpy(&wide, &bits, sizeof(wide));
	memcpy(&narrow, &bits, sizeof(narrow));
	return format->width == sizeof(wide) ? wide : narrow;
}

static int
compare_values(const void *a, const void *b, void *format)
{
	const Value *left = a;
	const Value *right = b;
	int order = isnan(left->number) || isnan(right->number)
					? !!isnan(left->number) - !!isnan(right->number)
					: (left->number > right->number) - (left->number < right->number);

	if (order == 0)
		return left->ordinal < right->ordinal ? -1 : 1;
	return ((const ValueFormat *) format)->descending ? -order : order;
}

static void
load_random_values(Loaded *loaded, ValueFormat format, Value *values, uint32_t rows)
{
	char *array = allocate((size_t) rows * format.width);

	format.first_ordinal += loaded->job.rows;
	for (uint32_t i = 0; i < rows; i++)
	{
		uint64_t bits = random_value_bits(format.width);

		values[i] =
			(Value){bits, value_number(bits, &format), format.first_ordinal + i};
		memcpy(array + (size_t) i * format.width, &bits, format.width);
	}
	CHECK_OK(tested_device->ops->load_values(
		tested_device, &format, array, rows,
		loaded_next(loaded, (Setup){.run_rows = 20000})));
	loaded_accept(loaded);
	free(array);
}

static void
check_values(ValueFormat format, uint32_t first_page_rows)
{
	uint32_t rows = first_page_rows + 1 + 333;
	uint32_t row_bytes = format.numbered ? 4 : format.width;
	Value *values = allocate(rows * sizeof(Value));
	SortPage *page = allocate(PAGE_MAX_BYTES);
	Loaded loaded = {0};
	Order *order;

	describe("type %d, width %d, descending %d, numbered %d", format.type, format.width,
			 format.descending, format.numbered);
	load_random_values(&loaded, format, values, first_page_rows);
	load_random_values(&loaded, format, values + first_page_rows, 1);
	load_random_values(&loaded, format, values + first_page_rows + 1, 333);
	qsort_r(values, rows, sizeof(Value), compare_values, &format);

	CHECK_OK(tested_device->ops->sort(tested_device, &loaded.job, &order));
	CHECK_OK(
		tested_device->ops->gather(tested_device, order, PAGE_ROWS, 0, rows, page));
	CHECK_EQUAL(page->rows, rows);
	CHECK_EQUAL(page->bytes, sizeof(SortPage) + (size_t) rows * row_bytes);
	for (uint32_t i = 0; i < rows; i++)
	{
		uint64_t row = 0;

		memcpy(&row, (char *) (page + 1) + (size_t) i * row_bytes, row_bytes);
		CHECK_EQUAL(row, format.numbered ? values[i].ordinal : values[i].bits);
	}
	tested_device->ops->free_order(tested_device, order);
	loaded_free(&loaded);
	free(values);
	free(page);
}

static void
every_value_format(void)
{
	for (ValueType type = VALUE_SIGNED; type <= VALUE_FLOAT; type++)
		for (uint8_t width = type == VALUE_FLOAT ? 4 : 1; width <= 8; width *= 2)
			for (uint8_t options = 0; options < 4; options += quick ? 3 : 1)
				check_values((ValueFormat){(uint8_t) type, width, options & 1,
										   options >> 1, 3000000000U},
							 quick			? 50
							 : options == 1 ? page_max_values(PAGE_MAX_BYTES)
											: 2000);
}

static void
damage_entry(SortPage *page, uint32_t row, Damage damage)
{
	uint32_t *offsets = (uint32_t *) ((char *) page + page->tail);
	Entry *entry = (Entry *) ((char *) page + offsets[row]);

	switch (damage)
	{
		case OFFSET_IN_HEADER:
			offsets[row] = 8;
			break;
		case OFFSET_UNALIGNED:
			offsets[row] += 3;
			break;
		case OFFSET_AT_TAIL:
			offsets[row] = page->tail;
			break;
		case OFFSET_FAR_AWAY:
			offsets[row] = 0xFFFFFFF8U;
			break;
		case OFFSET_REPEATED:
			offsets[row] = offsets[row > 0 ? row - 1 : 1];
			break;
		case ROW_TOO_LONG:
			entry->head += 8 << ENTRY_ROW_SHIFT;
			break;
		case ROW_PAST_PAGE:
			entry->head |= UINT32_MAX << ENTRY_ROW_SHIFT | ENTRY_HAS_TEXTS;
			break;
		case KEY_TOO_LONG:
			entry->head |= ENTRY_MAX_KEY_WORDS - 1;
			break;
		case TEXTS_MISSING:
			entry->head |= ENTRY_HAS_TEXTS;
			break;
		default:
			entry->head = entry_make_head(2, 0, ENTRY_HAS_TEXTS);
			*(EntryTexts *) (entry + 2) = (EntryTexts){.bytes = 0x7FFFFFF8U};
			break;
	}
}

/* Sorts the page after a sound block.  Either step may be the one to refuse it. */
static SortStatus
try_page(const Table *table, const SortPage *page, bool presorted)
{
	const DeviceOps *ops = tested_device->ops;
	Loaded loaded = {0};
	Order *order;
	SortStatus status;

	load_rows(&loaded, table, 0, 10, (Setup){PAGE_MIN_BYTES});
	status = ops->load_entries(tested_device, page, page,
							   loaded_next(&loaded, (Setup){PAGE_MIN_BYTES}));
	if (status == SORT_OK)
	{
		loaded_accept(&loaded);
		loaded.job.presorted = presorted;
		status = ops->sort(tested_device, &loaded.job, &order);
	}
	if (status == SORT_OK)
		ops->free_order(tested_device, order);
	loaded_free(&loaded);
	return status;
}

static void
malformed_pages(void)
{
	Table table = table_generate((Shape){KEYS_RANDOM, 301});
	SortPage *page = allocate(PAGE_MIN_BYTES);

	for (Damage damage = 0; damage < DAMAGE_KINDS; damage++)
	{
		for (uint32_t row = 0; row < table.rows; row += quick ? 300 : 50)
		{
			describe("damage %d to row %u", damage, row);
			table_fill_page(&table, 0, table.rows, page, PAGE_MIN_BYTES);
			damage_entry(page, row, damage);
			CHECK_EQUAL(try_page(&table, page, row % 100 == 50), SORT_BAD_INPUT);
		}
	}
	for (int round = 0; round < (quick ? 5 : 500); round++)
	{
		bool valid = true;

		describe("random damage, round %d", round);
		table_fill_page(&table, 0, table.rows, page, PAGE_MIN_BYTES);
		((uint8_t *) page)[random_between(sizeof(SortPage), page->bytes - 1)] =
			(uint8_t) random_word();
		for (uint32_t row = 0; row < page->rows; row++)
			valid &= page_entry_is_valid(page, row);
		CHECK_EQUAL(try_page(&table, page, false), valid ? SORT_OK : SORT_BAD_INPUT);
	}
	check_table(table, (Setup){0});
	free(page);
}

const Test load_tests[] = {
	{"load: every value format", every_value_format, true},
	{"load: malformed pages", malformed_pages, true},
	{NULL},
};
