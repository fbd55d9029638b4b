/*
 * cpu_word.h
 *	  Finds the key bits that vary among rows, and makes records' words of them.
 */
#ifndef GPUSORT_CPU_WORD_H
#define GPUSORT_CPU_WORD_H

#include "engine/entry.h"

/*
 * Collects the bits in which keys differ from a model.  Only the first 65 of
 * them matter to a WordPlan, so the scan narrows to the key words that hold those.
 */
typedef struct KeyScan
{
	uint32_t from;
	uint32_t end;
	uint32_t shortest;

	/* Both in the byte order of entries. */
	uint64_t model[ENTRY_MAX_KEY_WORDS];
	uint64_t differing[ENTRY_MAX_KEY_WORDS];
} KeyScan;

/* Words before "from" are known to agree. */
extern void key_scan_begin(KeyScan *scan, const Entry *model, uint32_t from);

static inline void
key_scan_add(KeyScan *scan, const Entry *entry)
{
	const uint64_t *key = (const uint64_t *) entry;
	uint32_t words = entry_key_words(entry);
	uint32_t end = words < scan->end ? words : scan->end;

	scan->shortest = words < scan->shortest ? words : scan->shortest;
	for (size_t i = scan->from; i < end; i++)
		scan->differing[i] |= key[i] ^ scan->model[i];
}

/* Worth calling every KEY_SCAN_BATCH keys. */
extern void key_scan_narrow(KeyScan *scan);

#define KEY_SCAN_BATCH 256U

/* Adds the bits to those for word_plan_make(), while other threads may do so too. */
extern void key_scan_finish(const KeyScan *scan, uint64_t *varying);

/* The bits that a plan takes from one key word. */
typedef struct WordPart
{
	uint64_t mask;
	uint32_t word;
	uint32_t width;
} WordPart;

/* A plan, and the same in a form for CPUs that can extract many fields at once. */
typedef struct WordMaker
{
	WordPlan plan;
	uint32_t parts; /* 0 to follow the plan's fields */
	WordPart part[ENTRY_MAX_KEY_WORDS];
} WordMaker;

extern void word_maker_init(WordMaker *maker, const uint64_t *varying);

static inline uint64_t
word_make(const WordMaker *maker, const Entry *entry)
{
#ifdef __x86_64__
	if (maker->parts > 0)
	{
		uint64_t word = 0;

		for (uint32_t i = 0; i < maker->parts; i++)
		{
			const WordPart *part = &maker->part[i];
			uint64_t bits;

			/* Assembly, so that the rest need not be compiled for BMI2. */
			__asm__ volatile("pext %2, %1, %0"
							 : "=r"(bits)
							 : "r"(entry_key_word(entry, part->word)),
							   "rm"(part->mask));

			/* A part of 64 bits is the only one, and then the word is still 0. */
			word = word << part->width % 64 | bits;
		}
		return word;
	}
#endif
	return word_plan_apply(&maker->plan, entry);
}

#endif
