/*
 * collation_tests.c
 *	  The check and repair of libc collations, against qsort with strcoll_l.
 *
 * Each row has a number, one or two texts, and another number, sorted in that
 * order.  The keys for the texts are bad on purpose, in several degrees.
 */
#include <ctype.h>
#include <locale.h>
#include <stdlib.h>

#include "sort_check.h"

#define LOCALE_NAME "en_US.UTF-8"
#define MAX_TEXTS 2
#define TEXT_BYTES 32

typedef enum Guess
{
	GUESS_LETTERS, /* nearly right: the ASCII letters and digits, in lower case */
	GUESS_BYTES,
	GUESS_BACKWARDS,
	GUESS_NOISE,
	GUESSES,
} Guess;

typedef struct Case
{
	uint32_t rows;
	Guess guess;
	uint32_t distinct; /* how many strings there are to choose from */
	uint32_t texts;
	bool descending[MAX_TEXTS];
	int feeders;
	uint64_t memory_limit;
	locale_t locales[MAX_TEXTS];
} Case;

typedef struct Row
{
	uint8_t before;
	bool is_null; /* then it has no texts, and comes last */
	char texts[MAX_TEXTS][TEXT_BYTES];
	uint8_t after;
	uint32_t number;
} Row;

static void
make_string(char *string, uint64_t seed)
{
	static const char *const pieces[] = {"a", "A",	"b",	  "B",	   "e", "\u00e9",
										 "E", "ss", "\u00df", "z",	   " ", "-",
										 "_", "1",	"9",	  "\u4e2d"};

	seed = scramble(seed);
	*string = '\0';
	for (uint64_t count = seed % 8; count > 0; count--)
		string = stpcpy(string, pieces[(seed >> 4 * count) % lengthof(pieces)]);
}

static int
compare_rows(const void *a, const void *b, void *arg)
{
	const Case *test = arg;
	const Row *left = a;
	const Row *right = b;

	if (left->before != right->before)
		return left->before - right->before;
	if (left->is_null != right->is_null)
		return left->is_null - right->is_null;
	for (uint32_t i = 0; i < test->texts && !left->is_null; i++)
	{
		/* NOLINTNEXTLINE(*ArrayBound): cases have few texts */
		int order = strcoll_l(left->texts[i], right->texts[i], test->locales[i]);

		if (order == 0)
			order = strcmp(left->texts[i], right->texts[i]);
		if (order != 0)
			return test->descending[i] ? -order : order;
	}
	if (left->after != right->after)
		return left->after - right->after;
	return left->number < right->number ? -1 : 1;
}

static uint64_t
hash_bytes(const void *bytes, size_t length)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < length; i++)
		hash = scramble(hash + ((const uint8_t *) bytes)[i]);
	return hash;
}

/* The guess, and then the string itself.  Returns the end. */
static uint8_t *
put_text_key(uint8_t *key, const char *string, Guess guess, bool descending)
{
	uint8_t *end = key;

	if (guess == GUESS_NOISE)
		*end++ = (uint8_t) (hash_bytes(string, strlen(string)) | 1);
	else if (guess != GUESS_BYTES)
		for (const char *letter = string; *letter != '\0'; letter++)
			if (isalnum((unsigned char) *letter))
				*end++ = (uint8_t) tolower(*letter);
	*end++ = 0;
	end = (uint8_t *) stpcpy((char *) end, string) + 1;
	if (descending != (guess == GUESS_BACKWARDS))
		for (; key < end; key++)
			*key = (uint8_t) ~*key;
	return end;
}

static void
add_row(Table *table, const Row *row, const Case *test)
{
	uint64_t space[64] = {0};
	EntryTexts *texts = (EntryTexts *) space;
	uint8_t key[ENTRY_MAX_KEY_BYTES] = {row->before, row->is_null};
	uint8_t *end = key + 2;
	uint32_t bytes;

	*texts = (EntryTexts){sizeof(EntryTexts), test->texts};
	for (uint32_t i = 0; i < test->texts && !row->is_null; i++)
	{
		EntryText *text = (EntryText *) ((char *) texts + texts->bytes);

		*text = (EntryText){(uint32_t) strlen(row->texts[i]), (uint16_t) (end - key),
							(uint8_t) i, test->descending[i]};
		memcpy(text + 1, row->texts[i], text->length);
		texts->bytes += entry_text_bytes(text->length);
		end = put_text_key(end, row->texts[i], test->guess, test->descending[i]);
	}
	*end++ = row->after;
	bytes = (uint32_t) (end - key);
	table_add(table, key, bytes, row->after == 0, 8,
			  test->feeders > 1 ? hash_bytes(key, bytes) : row->number,
			  row->is_null ? NULL : texts);
}

/* Fills one table in the order of arrival, and one in the true order. */
static void
generate(Case *test, Table *input, Table *sorted)
{
	Row *rows = allocate(test->rows * sizeof(Row));
	uint64_t seed = random_word();

	for (uint32_t i = 0; i < test->rows; i++)
	{
		rows[i].before = (uint8_t) random_between(0, 1);
		rows[i].is_null = random_between(0, 49) == 0;
		for (uint32_t text = 0; text < test->texts; text++)
			make_string(rows[i].texts[text], seed + random_between(1, test->distinct));
		rows[i].after = (uint8_t) random_between(0, 3);
		rows[i].number = i;
		add_row(input, &rows[i], test);
	}
	qsort_r(rows, test->rows, sizeof(Row), compare_rows, test);
	for (uint32_t i = 0; i < test->rows; i++)
		add_row(sorted, &rows[i], test);
	free(rows);
}

static locale_t
open_locale(const char *name)
{
	locale_t locale = newlocale(LC_COLLATE_MASK, name, (locale_t) 0);

	if (locale == (locale_t) 0)
		skip("locale " LOCALE_NAME " is not installed");
	return locale;
}

static void
check_case(Case test, Reading reading)
{
	const char *names[MAX_TEXTS] = {LOCALE_NAME,
									random_between(0, 3) ? LOCALE_NAME : "C"};
	Table input = {0};
	Table sorted = {0};
	Machine machine;

	describe(
		"%u rows, guess %d, %u strings, %u texts, descending %d and %d, %d feeders",
		test.rows, test.guess, test.distinct, test.texts, test.descending[0],
		test.descending[1], test.feeders);
	machine_init(&machine, 512 * MEGABYTE, random_between(0, 1));
	for (uint32_t i = 0; i < test.texts; i++)
	{
		test.locales[i] = open_locale(names[i]);
		machine.config.locales[machine.config.nlocales++] = names[i];
	}
	machine.config.feeders = test.feeders;
	machine.config.threads = 2;
	machine.config.memory_limit = test.memory_limit;
	generate(&test, &input, &sorted);

	CHECK_EQUAL(check_sort(&machine, &input, &sorted, reading).disk > 0,
				test.memory_limit > 0);
	machine_check_idle(&machine);
	for (uint32_t i = 0; i < test.texts; i++)
		freelocale(test.locales[i]);
	table_free(&input);
	table_free(&sorted);
}

static void
small_sizes(void)
{
	for (uint32_t rows = 1; rows <= 40; rows += quick ? 13 : 1)
		check_case((Case){rows, (Guess) (rows % GUESSES), 20, 1, .feeders = 1},
				   READ_ALL);
}

static void
sizes_around_chunks(void)
{
	for (uint32_t size = 4096; size <= 3 * 4096; size += 4096)
		for (uint32_t rows = size - 1; rows <= size + 1; rows++)
			check_case((Case){rows, GUESS_NOISE, 500, 1, .feeders = 1}, READ_ALL);
}

static void
check_every_guess(uint32_t texts, uint64_t memory_limit)
{
	for (Guess guess = 0; guess < GUESSES; guess++)
	{
		for (uint32_t distinct = 12; distinct <= 120000; distinct *= 100)
		{
			Case test = {memory_limit ? 20000 : 9000, guess, distinct, texts,
						 .memory_limit = memory_limit};

			test.descending[0] = random_between(0, 1);
			test.descending[1] = random_between(0, 1);
			test.feeders = (int) random_between(1, 2);
			check_case(test, (Reading) random_between(0, READINGS - 1));
		}
	}
}

static void
one_text_in_memory(void)
{
	check_every_guess(1, 0);
}

static void
two_texts_in_memory(void)
{
	check_every_guess(2, 0);
}

static void
one_text_spilled(void)
{
	check_every_guess(1, MEGABYTE);
	check_case((Case){120000, GUESS_LETTERS, 50000, 1, {true}, 1, MEGABYTE}, READ_ALL);
}

static void
two_texts_spilled(void)
{
	check_every_guess(2, MEGABYTE);
}

static void
unknown_locale(void)
{
	Machine machine;
	Sort *sort;

	machine_init(&machine, 64 * MEGABYTE, false);
	machine.config.nlocales = 2;
	machine.config.locales[0] = "C";
	machine.config.locales[1] = "no_SUCH.locale";
	CHECK_EQUAL(sort_create(&machine.config, &sort), SORT_NO_LOCALE);
	machine_check_idle(&machine);
}

static void
malformed_texts(void)
{
	static const struct
	{
		EntryTexts texts;
		EntryText text;
		char string[8];
	} cases[] = {
		{{24, 1}, {3}, "abc"}, /* the only sound one */
		{{24, 2}, {3}, "abc"},
		{{24, 1}, {2}, "abc"},
		{{24, 1}, {8}, "abc"},
		{{24, 1}, {UINT32_MAX}, "abc"},
		{{24, 1}, {3, .key_start = 100}, "abc"},
		{{24, 1}, {3, .locale = 1}, "abc"},
		{{8, 1}},
	};
	SortPage *page = allocate(PAGE_MAX_BYTES);

	for (size_t i = 0; i < lengthof(cases); i++)
	{
		Table table = {0};
		Machine machine;
		Sort *sort;

		describe("case %zu", i);
		machine_init(&machine, 64 * MEGABYTE, i % 2);
		machine.config.locales[machine.config.nlocales++] = "C";
		table_add(&table, (const uint8_t *) "abc", 4, false, 4, 0, &cases[i].texts);
		table_fill_page(&table, 0, 1, page, PAGE_MIN_BYTES);
		CHECK_OK(sort_create(&machine.config, &sort));
		CHECK_EQUAL(feeder_add(sort_leader(sort), page, true),
					i == 0 ? SORT_OK : SORT_BAD_INPUT);
		sort_destroy(sort);
		machine_check_idle(&machine);
		table_free(&table);
	}
	free(page);
}

const Test collation_tests[] = {
	{"collation: small sizes", small_sizes, true},
	{"collation: sizes around chunks", sizes_around_chunks, .races = true},
	{"collation: one text in memory", one_text_in_memory},
	{"collation: two texts in memory", two_texts_in_memory},
	{"collation: one text spilled", one_text_spilled},
	{"collation: two texts spilled", two_texts_spilled},
	{"collation: unknown locale", unknown_locale},
	{"collation: malformed texts", malformed_texts},
	{NULL},
};
