/*
 * cpu_word.c
 *	  Finds the key bits that vary among rows, and makes records' words of them.
 */
#include "engine/cpu_word.h"

void
key_scan_begin(KeyScan *scan, const Entry *model, uint32_t from)
{
	scan->from = from;
	scan->end = ENTRY_MAX_KEY_WORDS;
	scan->shortest = entry_key_words(model);
	memset(scan->differing, 0, sizeof(scan->differing));
	memset(scan->model, 0, sizeof(scan->model));
	memcpy(scan->model, model, scan->shortest * sizeof(uint64_t));
}

/* The bits found so far, as entry_key_word() would show them. */
static uint64_t
scanned_bits(const KeyScan *scan, uint32_t word)
{
	uint64_t bits = scan->differing[word];

	/* Short keys go on with zeros. */
	if (word >= scan->shortest)
		bits |= scan->model[word];
	bits = swap_bytes(bits);
	return word == 0 ? (uint32_t) bits : bits;
}

void
key_scan_narrow(KeyScan *scan)
{
	int found = 0;

	for (uint32_t word = scan->from; word < scan->end; word++)
	{
		uint64_t bits = scanned_bits(scan, word);

		if (bits != 0 && (found += __builtin_popcountll(bits)) > 64)
			scan->end = word + 1;
	}
}

void
key_scan_finish(const KeyScan *scan, uint64_t *varying)
{
	for (uint32_t word = scan->from; word < scan->end; word++)
	{
		uint64_t bits = scanned_bits(scan, word);

		if (bits != 0)
			__atomic_fetch_or(&varying[word], bits, __ATOMIC_RELAXED);
	}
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
		part->mask |= UINT64_MAX << (64 - field.width) >> field.shift;
		part->width += field.width;
	}
}
