/*
 * column.h
 *	  What the encoders of the several types share.
 *
 * A key is its columns one after another.  Each is a flag byte that places
 * NULLs, and then the value in a form of which no other value's is a prefix,
 * with every bit inverted if the order is descending.  Bits that are the same in
 * all rows cost a device nothing, so a NULL of a fixed-width type is followed by
 * a stand-in value, which keeps the later columns of all rows aligned.
 */
#ifndef GPUSORT_COLUMN_H
#define GPUSORT_COLUMN_H

#include "port/pg_bswap.h"

#include "compat.h"
#include "keys/keys.h"

/*
 * Where a value that does not fit ends.  Values begin at or before the limit,
 * and may pass it by less than the slack of Key.bytes without looking.
 */
#define KEY_OVERFLOW (ENTRY_MAX_KEY_BYTES + 1)

typedef struct ColumnEncoder ColumnEncoder;

/* Appends one column to each of the keys that have not ended. */
typedef void (*EncodeColumn)(ColumnEncoder *column, const KeyColumn *input, Key *keys,
							 int rows);

/* Writes a value at position "at" of a key, and returns where it ends. */
typedef uint32 (*PutValue)(ColumnEncoder *column, Key *key, uint32 at, Datum value);

typedef enum StringForm
{
	STRING_TEXT,
	STRING_PADDED, /* trailing spaces do not count */
	STRING_NAME,
} StringForm;

struct ColumnEncoder
{
	EncodeColumn encode;
	uint64 invert; /* all ones if the order is descending */
	bool nulls_first;
	bool needs_check;
	uint16 prefix; /* see KeyReach */
	StringForm form;
	uint8 locale;		   /* for KeyText */
	void *state;		   /* the type's own, made on first use */
	MemoryContext context; /* for the state */
	MemoryContext scratch; /* emptied before each batch */

	struct Collation *collation;
};

extern void encode_uint8(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_uint32(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_uint64(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_int16(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_int32(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_int64(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_float4(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_float8(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_timetz(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_interval(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_uuid(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_macaddr(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_macaddr8(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_tid(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_inet(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_numeric(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_enum(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_bytea(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_bits(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_bytewise_string(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_libc_string(ColumnEncoder *, const KeyColumn *, Key *, int);
extern void encode_icu_string(ColumnEncoder *, const KeyColumn *, Key *, int);

/* Do the column's values vary in what it takes to encode them? */
extern bool column_may_be_costly(const ColumnEncoder *column);

/* How many bytes of such a value ICU has to read for its key; often none. */
extern uint32 estimate_icu_bytes(ColumnEncoder *column, Datum value);

/* How many rows of a libc column can be held detoasted in about "bytes"? */
extern int libc_strings_that_fit(const ColumnEncoder *column, const KeyColumn *input,
								 int rows, size_t bytes);

/*
 * The loop of every EncodeColumn, to be inlined with a constant "put".  NULLs
 * are followed by *stand_in, if there is one.
 */
static pg_attribute_always_inline void
encode_rows(ColumnEncoder *column, const KeyColumn *input, Key *keys, int rows,
			PutValue put, const Datum *stand_in)
{
	const Datum *values = input->values;
	const bool *nulls = input->nulls;
	bool nulls_first = column->nulls_first;

	for (int i = 0; i < rows; i++)
	{
		Key *key = &keys[i];
		bool isnull = nulls != NULL && nulls[i];
		uint32 at = key->length;

		if (unlikely(key->inexact))
			continue;
		key->bytes[at++] = isnull != nulls_first;
		if (likely(at < KEY_OVERFLOW))
		{
			if (stand_in != NULL)
				at = put(column, key, at, isnull ? *stand_in : values[i]);
			else if (!isnull)
				at = put(column, key, at, values[i]);
		}
		if (unlikely(at >= KEY_OVERFLOW))
		{
			at = ENTRY_MAX_KEY_BYTES;
			key->inexact = true;
		}
		key->length = (uint16) at;
		memset(key->bytes + at, 0, sizeof(uint64));
	}
}

/* Writes the low "width" bytes of a number, the most significant first. */
static inline uint32
put_number(Key *key, uint32 at, uint64 number, uint32 width, uint64 invert)
{
	uint64 word = pg_hton64((number ^ invert) << (64 - 8 * width));

	memcpy(key->bytes + at, &word, sizeof(word));
	return at + width;
}

static pg_attribute_always_inline void
copy_piece(uint8 *to, const uint8 *from, size_t width, uint64 invert)
{
	uint64 piece = 0;

	memcpy(&piece, from, width);
	piece ^= invert;
	memcpy(to, &piece, width);
}

/* Quicker than memcpy() for few bytes.  Pieces overlap rather than pass the end. */
static inline void
copy_bytes(uint8 *to, const uint8 *from, uint32 length, uint64 invert)
{
	if (length >= 8)
	{
		for (uint32 i = 0; i + 8 < length; i += 8)
			copy_piece(to + i, from + i, 8, invert);
		copy_piece(to + length - 8, from + length - 8, 8, invert);
	}
	else if (length >= 4)
	{
		copy_piece(to, from, 4, invert);
		copy_piece(to + length - 4, from + length - 4, 4, invert);
	}
	else if (length > 0)
	{
		copy_piece(to, from, 1, invert);
		copy_piece(to + length / 2, from + length / 2, 1, invert);
		copy_piece(to + length - 1, from + length - 1, 1, invert);
	}
}

/* Writes as much as fits. */
static inline uint32
put_bytes(Key *key, uint32 at, const void *data, uint32 length, uint64 invert)
{
	if (unlikely(at >= KEY_OVERFLOW))
		return at;
	length = Min(length, KEY_OVERFLOW - at);
	copy_bytes(key->bytes + at, data, length, invert);
	return at + length;
}

/* The contents of a varlena, which may be unaligned. */
typedef struct Contents
{
	const char *data;
	uint32 length;
	struct varlena *copy; /* in the scratch context, if the value was toasted */
} Contents;

#define WHOLE_VALUE (-1)

extern struct varlena *column_detoast(const ColumnEncoder *column,
									  struct varlena *value, int32 wanted);

static inline bool
is_toasted(Datum datum)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);

	return VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value);
}

/* Bytes after the first "wanted" may be missing. */
static inline Contents
contents_get(const ColumnEncoder *column, Datum datum, int32 wanted)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);
	struct varlena *copy = NULL;

	if (unlikely(is_toasted(datum)))
		value = copy = column_detoast(column, value, wanted);
	return (Contents) {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value), copy};
}

static inline void
contents_release(Contents contents)
{
	if (unlikely(contents.copy != NULL))
		pfree(contents.copy);
}

#endif
