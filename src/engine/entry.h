/*
 * entry.h
 *	  What every device does with a single entry, written once for all of them.
 *
 * Devices do not sort keys but records: one 64-bit word of the key, and the
 * row's index.  The word is made of the first key bits that vary among the rows
 * being sorted, so constant prefixes, NULL flags that are never set and unused
 * high bits cost nothing.  Of the keys
 *
 *		01 00 03 41		01 00 01 43		01 00 02 42
 *
 * only two bits of the third byte and two of the fourth vary, and the
 * words begin 1101, 0111 and 1010.  Where more than 64 bits vary, rows whose
 * words tie are sorted again by the bits that vary among them.
 */
#ifndef GPUSORT_ENTRY_H
#define GPUSORT_ENTRY_H

#include "common/page.h"

typedef struct Record
{
	uint32_t high;
	uint32_t low;
	uint32_t index;
} Record;

/*
 * A row's index is its block's number and its offset there in words.  It grows
 * with the order of arrival, and finds the entry with no table of rows.
 */
#define INDEX_OFFSET_BITS 17
#define INDEX_MAX_BLOCKS ((1U << (32 - INDEX_OFFSET_BITS)) - 1)

PAGE_INLINE uint32_t
index_make(uint32_t block, uint32_t offset)
{
	return block << INDEX_OFFSET_BITS | offset / 8;
}

PAGE_INLINE const Entry *
index_entry(const SortPage *const *pages, uint32_t index)
{
	return (const Entry *) pages[index >> INDEX_OFFSET_BITS] +
		   (index & ((1U << INDEX_OFFSET_BITS) - 1));
}

PAGE_INLINE uint64_t
record_word(const Record *record)
{
#ifdef __CUDA_ARCH__
	return (uint64_t) record->high << 32 | record->low;
#else
	/* One load rather than two speeds a sort by a tenth. */
	uint64_t halves;

	memcpy(&halves, record, sizeof(halves));
	return halves << 32 | halves >> 32;
#endif
}

PAGE_INLINE void
record_set_word(Record *record, uint64_t word)
{
	record->high = (uint32_t) (word >> 32);
	record->low = (uint32_t) word;
}

/* The order of merge path.  The index makes it total, and so stable. */
PAGE_INLINE bool
record_precedes(const Record *a, const Record *b)
{
	uint64_t left = record_word(a);
	uint64_t right = record_word(b);

	return (left < right) | ((left == right) & (a->index < b->index));
}

PAGE_INLINE uint64_t
swap_bytes(uint64_t word)
{
#ifdef __CUDA_ARCH__
	return (uint64_t) __byte_perm((uint32_t) word, 0, 0x0123) << 32 |
		   __byte_perm((uint32_t) (word >> 32), 0, 0x0123);
#else
	return __builtin_bswap64(word);
#endif
}

/* One word of the key as a number, without the head; zero past the key's end. */
PAGE_INLINE uint64_t
entry_key_word(const Entry *entry, uint32_t number)
{
	uint64_t word;

	if (number >= entry_key_words(entry))
		return 0;
	word = swap_bytes(((const uint64_t *) entry)[number]);
	return number == 0 ? (uint32_t) word : word;
}

/* Compares two keys from word "from" on. */
PAGE_INLINE int
entry_compare_keys(const Entry *a, const Entry *b, uint32_t from)
{
	uint32_t words = entry_key_words(a);

	if (words < entry_key_words(b))
		words = entry_key_words(b);
	for (uint32_t i = from; i < words; i++)
	{
		uint64_t left = entry_key_word(a, i);
		uint64_t right = entry_key_word(b, i);

		if (left != right)
			return left < right ? -1 : 1;
	}
	return 0;
}

/* The tie flag of a row; see page_ties(). */
PAGE_INLINE bool
entry_ties_with(const Entry *entry, const Entry *previous)
{
	return (entry->head & ENTRY_INEXACT) && entry_compare_keys(entry, previous, 0) == 0;
}

/* Adjacent bits of one key word. */
typedef struct WordField
{
	uint8_t word;
	uint8_t shift; /* drops the bits above the field */
	uint8_t width;
} WordField;

/* How to make a record's word from a key. */
typedef struct WordPlan
{
	uint8_t fields;
	uint8_t bits;	   /* how many low bits of the word are used; 0 if keys agree */
	uint8_t next_word; /* keys whose words tie agree before this key word */
	bool complete;	   /* keys whose words tie are equal */
	WordField field[64];
} WordPlan;

/*
 * Plans a word of at most max_bits bits.  varying[] has a bit set wherever
 * entry_key_word() differs among the rows.
 */
static inline void
word_plan_make(WordPlan *plan, const uint64_t *varying, uint32_t words,
			   uint32_t max_bits)
{
	plan->fields = plan->bits = plan->next_word = 0;
	plan->complete = true;
	for (uint32_t word = 0; word < words; word++)
	{
		for (uint64_t rest = varying[word]; rest != 0;)
		{
			uint32_t shift = (uint32_t) __builtin_clzll(rest);
			uint64_t gap = ~(rest << shift);
			uint32_t width = gap ? (uint32_t) __builtin_clzll(gap) : 64;
			WordField *field = &plan->field[plan->fields];

			if (plan->bits == max_bits)
			{
				plan->complete = false;
				plan->next_word = (uint8_t) word;
				return;
			}
			if (width > max_bits - plan->bits)
				width = max_bits - plan->bits;
			field->word = (uint8_t) word;
			field->shift = (uint8_t) shift;
			field->width = (uint8_t) width;
			plan->fields++;
			plan->bits = (uint8_t) (plan->bits + width);
			rest = shift + width < 64 ? rest & (UINT64_MAX >> (shift + width)) : 0;
		}
	}
}

PAGE_INLINE uint64_t
word_plan_apply(const WordPlan *plan, const Entry *entry)
{
	uint64_t result = 0;

	for (uint32_t i = 0; i < plan->fields; i++)
	{
		WordField field = plan->field[i];
		uint64_t bits = entry_key_word(entry, field.word) << field.shift;

		/* Two steps, since a shift by 64 is undefined. */
		result = result << 1 << (field.width - 1) | bits >> (64 - field.width);
	}
	return result;
}

/*
 * Does entry "index" begin where it should and end where the next one begins?
 * The page's header must have been checked.  Nothing may read an entry before
 * this has accepted it.
 */
PAGE_INLINE bool
page_entry_is_valid(const SortPage *page, uint32_t index)
{
	uint32_t start = page_offsets(page)[index];
	uint32_t end = index + 1 < page->rows ? page_offsets(page)[index + 1] : page->tail;
	const Entry *entry;
	uint32_t plain;

	if (start < sizeof(SortPage) || start >= end || end > page->tail ||
		(start | end) % 8)
		return false;
	entry = (const Entry *) ((const char *) page + start);
	plain = entry_bytes_before_texts(entry);
	if (!(entry->head & ENTRY_HAS_TEXTS))
		return plain == end - start;
	return plain < end - start && entry_texts(entry)->bytes == end - start - plain;
}

/* The header of the page of entries that is made from "rows" values. */
PAGE_INLINE SortPage
values_page_header(uint32_t rows)
{
	uint32_t tail = (uint32_t) sizeof(SortPage) + rows * VALUE_ENTRY_BYTES;
	SortPage header = {PAGE_ENTRIES, rows, tail, tail + rows * 4};

	return header;
}

/*
 * Writes entry "index" of that page, whose header need not be there yet, and returns
 * its key.  The high half is in the entry's first key word, the low in its second.
 */
PAGE_INLINE uint64_t
value_make_entry(const ValueFormat *format, const void *values, uint32_t rows,
				 uint32_t index, SortPage *page)
{
	uint32_t offset = (uint32_t) sizeof(SortPage) + index * VALUE_ENTRY_BYTES;
	uint64_t *words = (uint64_t *) ((char *) page + offset);
	uint64_t value = format->width == 8	  ? ((const uint64_t *) values)[index]
					 : format->width == 4 ? ((const uint32_t *) values)[index]
					 : format->width == 2 ? ((const uint16_t *) values)[index]
										  : ((const uint8_t *) values)[index];
	uint64_t key = value_key(value, format) ^ (format->descending ? UINT64_MAX : 0);
	uint64_t bytes = swap_bytes(key);

	words[0] =
		bytes << 32 | entry_make_head(2, format->numbered ? 4 : format->width, 0);
	words[1] = bytes >> 32;
	words[2] = format->numbered ? format->first_ordinal + index : value;
	((uint32_t *) ((char *) page + values_page_header(rows).tail))[index] = offset;
	return key;
}

#endif
