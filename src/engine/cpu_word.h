/*
 * cpu_word.h
 *	  Finds the key bits that vary among rows, and makes records' words of them.
 */
#ifndef GPUSORT_CPU_WORD_H
#define GPUSORT_CPU_WORD_H

#include "engine/entry.h"

/*
 * Entries are handled in batches, one key word at a time.  The inner loops then
 * work in registers, and do not branch on the lengths of keys.
 */
#define WORD_BATCH_ROWS 64U

static inline uint32_t
batch_rows(uint32_t first, uint32_t end)
{
	return end - first < WORD_BATCH_ROWS ? end - first : WORD_BATCH_ROWS;
}

/*
 * Collects the bits in which keys differ from a model.  Only the first 65 of
 * them matter to a WordPlan, so the scan narrows to the key words that hold those.
 */
typedef struct KeyScan
{
	const Entry *model;
	uint32_t from;
	uint32_t end;
	uint64_t varying[ENTRY_MAX_KEY_WORDS];
} KeyScan;

/* Words before "from" are known to agree. */
extern void key_scan_begin(KeyScan *scan, const Entry *model, uint32_t from);
extern void key_scan_add(KeyScan *scan, const Entry *const *entries, uint32_t rows);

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

/* Sets the words of up to WORD_BATCH_ROWS records. */
extern void words_make(const WordMaker *maker, const Entry *const *entries,
					   uint32_t rows, Record *records);

#endif
