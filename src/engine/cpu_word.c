/*
 * cpu_word.c
 *	  Finds the key bits that vary among rows, and makes records' words of them.
 */
#include "engine/cpu_word.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* A key word as it lies in the entry, or zero past the key's end, without a branch. */
static inline uint64_t
raw_key_word(const Entry *entry, uint32_t number)
{
	uint64_t present = -(uint64_t) (number < entry_key_words(entry));

	return ((const uint64_t *) entry)[number & present] & present;
}

void
key_scan_begin(KeyScan *scan, const Entry *model, uint32_t from)
{
	*scan = (KeyScan){model, from, ENTRY_MAX_KEY_WORDS};
}

/* The bits of one key word in which some entry differs from the model. */
static uint64_t
differing_bits(const Entry *model, const Entry *const *entries, uint32_t rows,
			   uint32_t word, bool all_have_it)
{
	uint64_t expected = raw_key_word(model, word);
	uint64_t bits = 0;

	if (all_have_it)
		for (uint32_t i = 0; i < rows; i++)
			bits |= ((const uint64_t *) entries[i])[word] ^ expected;
	else
		for (uint32_t i = 0; i < rows; i++)
			bits |= raw_key_word(entries[i], word) ^ expected;
	return word == 0 ? (uint32_t) swap_bytes(bits) : swap_bytes(bits);
}

void
key_scan_add(KeyScan *scan, const Entry *const *entries, uint32_t rows)
{
	uint32_t shortest = ENTRY_MAX_KEY_WORDS;
	uint32_t longest = entry_key_words(scan->model);
	int found = 0;

	for (uint32_t i = 0; i < rows; i++)
	{
		uint32_t words = entry_key_words(entries[i]);

		shortest = words < shortest ? words : shortest;
		longest = words > longest ? words : longest;
	}
	for (uint32_t word = scan->from; word < scan->end && word < longest; word++)
	{
		scan->varying[word] |=
			differing_bits(scan->model, entries, rows, word, word < shortest);
		found += __builtin_popcountll(scan->varying[word]);
		if (found > 64)
			scan->end = word + 1;
	}
}

void
key_scan_finish(const KeyScan *scan, uint64_t *varying)
{
	for (uint32_t word = scan->from; word < scan->end; word++)
		if (scan->varying[word] != 0)
			__atomic_fetch_or(&varying[word], scan->varying[word], __ATOMIC_RELAXED);
}

static bool
has_fast_pext(void)
{
#ifdef __x86_64__
	/* AMD's before Zen 3 have the instruction, but take hundreds of cycles. */
	return __builtin_cpu_supports("bmi2") && !__builtin_cpu_is("amdfam15h") &&
		   !__builtin_cpu_is("amdfam17h");
#else
	return false;
#endif
}

void
word_maker_init(WordMaker *maker, const uint64_t *varying)
{
	word_plan_make(&maker->plan, varying, ENTRY_MAX_KEY_WORDS, 64);
	maker->parts = 0;
	if (!has_fast_pext())
		return;
	for (uint32_t i = 0; i < maker->plan.fields; i++)
	{
		WordField field = maker->plan.field[i];
		WordPart *part;

		if (i == 0 || field.word != maker->plan.field[i - 1].word)
			maker->part[maker->parts++] = (WordPart){.word = field.word};
		part = &maker->part[maker->parts - 1];
		/* NOLINTNEXTLINE(*BitwiseShift): the shift is unsigned */
		part->mask |= UINT64_MAX << (64 - field.width) % 64 >> field.shift;
		part->width += field.width;
	}
}

#ifdef __x86_64__
[[gnu::target("bmi2")]] static void
extract_parts(const WordMaker *maker, const Entry *const *entries, uint32_t rows,
			  Record *records)
{
	uint64_t words[WORD_BATCH_ROWS];
	uint32_t last = maker->parts - 1;

	for (uint32_t i = 0; i <= last; i++)
	{
		WordPart part = maker->part[i];

		for (uint32_t row = 0; row < rows; row++)
		{
			uint64_t word =
				_pext_u64(swap_bytes(raw_key_word(entries[row], part.word)), part.mask);

			if (i > 0)
				word |= words[row] << part.width;
			if (i < last)
				words[row] = word;
			else
				record_set_word(&records[row], word);
		}
	}
}
#endif

void
words_make(const WordMaker *maker, const Entry *const *entries, uint32_t rows,
		   Record *records)
{
#ifdef __x86_64__
	if (maker->parts > 0)
	{
		extract_parts(maker, entries, rows, records);
		return;
	}
#endif
	for (uint32_t i = 0; i < rows; i++)
		record_set_word(&records[i], word_plan_apply(&maker->plan, entries[i]));
}
