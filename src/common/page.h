/*
 * page.h
 *	  The format in which rows travel: in slots, on devices and in spill files.
 *
 * A page is a header, a data area and a tail.  There are three kinds:
 *
 *	kind	 data						   tail
 *	entries  whole entries, 8-aligned	   uint32 offset of each in the page
 *	values	 a ValueFormat, then numbers   nothing
 *	rows	 the rows alone, unpadded	   a tie flag for each, or nothing
 *
 * Feeders send entries or values, runs on disk are entries, and the reader gets
 * rows.  An entry is one row with its key:
 *
 *	| head | key ... | row ... | texts ... |
 *	0	   4		 ^ each of the three parts is zero-padded to 8 bytes
 *
 * Keys order as by memcmp, and no exact key is a prefix of another key, so the
 * padding cannot change an order.  The row means nothing to the service.  Texts
 * are present where the key only approximates a libc collation; see EntryText.
 *
 * Backends, the service and CUDA kernels all compile this file.
 */
#ifndef GPUSORT_PAGE_H
#define GPUSORT_PAGE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define PAGE_INLINE static inline __host__ __device__
#else
#define PAGE_INLINE static inline
#endif

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "gpusort supports only little-endian machines"
#endif

/* Processes that may make pages for one sort. */
#define SORT_MAX_FEEDERS 256

#define PAGE_MAX_BYTES (1U << 20)
#define PAGE_MIN_BYTES (1U << 15)
#define PAGE_ALIGN(bytes) (((bytes) + 7U) & ~7U)

typedef enum PageKind
{
	PAGE_ENTRIES = 1,
	PAGE_VALUES,
	PAGE_ROWS,
} PageKind;

typedef struct SortPage
{
	uint32_t kind;
	uint32_t rows;
	uint32_t tail;	/* where the data ends and the tail begins */
	uint32_t bytes; /* where the tail ends */
} SortPage;

/* The head and the key share the first word. */
#define ENTRY_HEAD_BYTES 4U
#define ENTRY_MAX_KEY_WORDS 64U
#define ENTRY_MAX_KEY_BYTES (ENTRY_MAX_KEY_WORDS * 8 - ENTRY_HEAD_BYTES)

/* The head's low six bits count the key's words, less one. */
#define ENTRY_INEXACT 0x40U	  /* rows with this key may still differ in order */
#define ENTRY_HAS_TEXTS 0x80U /* EntryTexts follows the row */
#define ENTRY_ROW_SHIFT 8

/* Only the head has a fixed place.  The array gives entries their alignment. */
typedef union Entry
{
	uint32_t head;
	uint64_t words[1];
} Entry;

typedef struct EntryTexts
{
	uint32_t bytes; /* of this header and the texts after it; a multiple of 8 */
	uint32_t count;
} EntryTexts;

/*
 * A string that the service must compare with strcoll_l.  The key's bytes from
 * key_start on stand for it only approximately, but are the same for the same
 * string.  The string, a NUL and padding to 8 bytes follow.
 */
typedef struct EntryText
{
	uint32_t length;
	uint16_t key_start;
	uint8_t locale; /* which of the sort's locales */
	uint8_t descending;
} EntryText;

#define SORT_MAX_LOCALES 4
#define SORT_LOCALE_NAME_BYTES 128

typedef enum ValueType
{
	VALUE_NONE, /* not plain numbers; never in a page */
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_FLOAT, /* ordered as in PostgreSQL: -0 = 0, and NaN above all */
} ValueType;

/*
 * Describes plain numbers, from which the device makes the entries itself.  The
 * row of each is the number or, with "numbered", its uint32 ordinal.
 */
typedef struct ValueFormat
{
	uint8_t type;
	uint8_t width; /* 1, 2, 4 or 8; floats have 4 or 8 */
	uint8_t descending;
	uint8_t numbered;
	uint32_t first_ordinal;
} ValueFormat;

#define VALUE_ENTRY_BYTES 24U

/* The number whose unsigned order is the value's ascending order. */
PAGE_INLINE uint64_t
value_key(uint64_t value, const ValueFormat *format)
{
	uint64_t sign = (uint64_t) 1 << (format->width * 8 - 1);
	uint64_t infinity = format->width == 4 ? 0x7F800000U : 0x7FF0000000000000U;
	uint64_t magnitude = value & (sign - 1);

	if (format->type != VALUE_FLOAT)
		return format->type == VALUE_SIGNED ? value ^ sign : value;
	if (magnitude > infinity)
		return sign + infinity + 1;
	return value & sign ? sign - magnitude : sign + magnitude;
}

/* The most values that a page may hold, so that their entries fit one too. */
PAGE_INLINE uint32_t
page_max_values(uint32_t page_bytes)
{
	return (page_bytes - (uint32_t) sizeof(SortPage)) / (VALUE_ENTRY_BYTES + 4);
}

PAGE_INLINE const uint32_t *
page_offsets(const SortPage *page)
{
	return (const uint32_t *) ((const char *) page + page->tail);
}

PAGE_INLINE const Entry *
page_entry(const SortPage *page, uint32_t index)
{
	return (const Entry *) ((const char *) page + page_offsets(page)[index]);
}

/*
 * For a page of rows: nonzero where a row's key is inexact and equals that of
 * the row before it in the result.  NULL if no key of the page is inexact.
 */
PAGE_INLINE const uint8_t *
page_ties(const SortPage *page)
{
	return page->bytes > page->tail ? (const uint8_t *) page + page->tail : NULL;
}

PAGE_INLINE uint32_t
entry_make_head(uint32_t key_words, uint32_t row_bytes, uint32_t flags)
{
	return (key_words - 1) | flags | row_bytes << ENTRY_ROW_SHIFT;
}

PAGE_INLINE uint32_t
entry_key_words(const Entry *entry)
{
	return (entry->head & (ENTRY_MAX_KEY_WORDS - 1)) + 1;
}

PAGE_INLINE uint32_t
entry_row_bytes(const Entry *entry)
{
	return entry->head >> ENTRY_ROW_SHIFT;
}

PAGE_INLINE const char *
entry_row(const Entry *entry)
{
	return (const char *) entry + (size_t) entry_key_words(entry) * 8;
}

PAGE_INLINE uint32_t
entry_bytes_before_texts(const Entry *entry)
{
	return entry_key_words(entry) * 8 + PAGE_ALIGN(entry_row_bytes(entry));
}

/* NULL if the entry has none. */
PAGE_INLINE const EntryTexts *
entry_texts(const Entry *entry)
{
	if (!(entry->head & ENTRY_HAS_TEXTS))
		return NULL;
	return (const EntryTexts *) ((const char *) entry +
								 entry_bytes_before_texts(entry));
}

PAGE_INLINE uint32_t
entry_bytes(const Entry *entry)
{
	const EntryTexts *texts = entry_texts(entry);

	return entry_bytes_before_texts(entry) + (texts ? texts->bytes : 0);
}

/* The size of a text of "length" bytes, with its header and padding. */
PAGE_INLINE uint32_t
entry_text_bytes(uint32_t length)
{
	return (uint32_t) sizeof(EntryText) + PAGE_ALIGN(length + 1);
}

#endif
