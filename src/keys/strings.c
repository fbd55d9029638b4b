/*
 * strings.c
 *	  Keys for strings of characters, bytes and bits.
 *
 * Each ends with a zero byte, which occurs nowhere else in it, so that a string
 * comes before those that it begins.
 */
#include "postgres.h"

#include "access/detoast.h"

#include "keys/collation.h"
#include "keys/column.h"

/* The texts of an entry take at most a quarter of a page; the writer cuts them. */
#define LISTED_TEXT_BYTES (PAGE_MAX_BYTES / 4)

StaticAssertDecl(ICU_KEY_BYTES >= KEY_OVERFLOW, "a cut sort key must end the key");

/* The part of a varlena that comparisons see, or its first "wanted" bytes at least. */
static inline Contents
varlena_string_get(const ColumnEncoder *column, Datum value, int32 wanted)
{
	Contents string;

	if (likely(column->form == STRING_TEXT))
		return contents_get(column, value, wanted);
	string = contents_get(column, value, WHOLE_VALUE);
	while (string.length > 0 && string.data[string.length - 1] == ' ')
		string.length--;
	return string;
}

static inline Contents
string_get(const ColumnEncoder *column, Datum value, int32 wanted)
{
	if (unlikely(column->form == STRING_NAME))
	{
		const char *name = NameStr(*DatumGetName(value));

		return (Contents){name, (uint32) strnlen(name, NAMEDATALEN), NULL};
	}
	return varlena_string_get(column, value, wanted);
}

static inline uint32
put_terminated(const ColumnEncoder *column, Key *key, uint32 at, const void *data,
			   uint32 length)
{
	at = put_bytes(key, at, data, length, column->invert);
	key->bytes[at] = (uint8) column->invert;
	return at + 1;
}

static inline uint32
put_bytewise_string(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	Contents string = string_get(column, value, KEY_OVERFLOW);

	at = put_terminated(column, key, at, string.data, string.length);
	contents_release(string);
	return at;
}

void
encode_bytewise_string(ColumnEncoder *column, const KeyColumn *input, Key *keys,
					   int rows)
{
	encode_rows(column, input, keys, rows, put_bytewise_string, NULL);
}

static inline uint32
put_libc_string(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	Contents string = string_get(column, value, LISTED_TEXT_BYTES);
	uint8 approximation[LIBC_KEY_BYTES];
	uint32 length =
		libc_key_make(column->state, string.data, string.length, approximation);

	key->texts[key->ntexts++] = (KeyText){string.data, string.length, (uint16) at,
										  column->locale, column->invert != 0};
	return put_bytes(key, at, approximation, length, column->invert);
}

void
encode_libc_string(ColumnEncoder *column, const KeyColumn *input, Key *keys, int rows)
{
	if (column->state == NULL)
		column->state =
			libc_key_maker_create(column->collation->libc_name, column->context);
	encode_rows(column, input, keys, rows, put_libc_string, NULL);
}

int
libc_strings_that_fit(const ColumnEncoder *column, const KeyColumn *input, int rows,
					  size_t bytes)
{
	size_t held = 0;

	if (column->form == STRING_NAME)
		return rows;
	for (int i = 0; i < rows; i++)
	{
		if ((input->nulls != NULL && input->nulls[i]) || !is_toasted(input->values[i]))
			continue;
		held += toast_raw_datum_size(input->values[i]);
		if (held >= bytes)
			return i + 1;
	}
	return rows;
}

#ifdef USE_ICU

/* A deterministic collation orders the strings that it finds equal by their bytes. */
static inline uint32
put_icu_string(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	Contents string = string_get(column, value, WHOLE_VALUE);
	uint8 sort_key[ICU_KEY_BYTES];
	uint32 length = icu_key_make(column->state, string.data, string.length, sort_key);

	at = put_terminated(column, key, at, sort_key, length);
	if (column->collation->icu_locale->deterministic)
		at = put_terminated(column, key, at, string.data, string.length);
	contents_release(string);
	return at;
}

static inline uint32
put_icu_prefix(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	Contents string = string_get(column, value, WHOLE_VALUE);
	uint8 sort_key[ICU_KEY_BYTES];
	uint32 length = icu_key_prefix(column->state, string.data, string.length, sort_key,
								   column->prefix);

	contents_release(string);
	return put_terminated(column, key, at, sort_key, length);
}

static void
start_icu(ColumnEncoder *column)
{
	if (column->state == NULL)
		column->state = icu_key_maker_create(column->collation->icu_locale,
											 column->context, column->scratch);
}

void
encode_icu_string(ColumnEncoder *column, const KeyColumn *input, Key *keys, int rows)
{
	start_icu(column);
	if (column->prefix > 0)
		encode_rows(column, input, keys, rows, put_icu_prefix, NULL);
	else
		encode_rows(column, input, keys, rows, put_icu_string, NULL);
}

#endif

uint32
estimate_icu_bytes(ColumnEncoder *column, Datum value)
{
#ifdef USE_ICU
	if (column->encode == encode_icu_string)
	{
		Contents string;

		if (is_toasted(value))
			return ICU_KEY_BYTES;
		start_icu(column);
		string = varlena_string_get(column, value, WHOLE_VALUE);
		if (!icu_key_is_quick(column->state, string.data, string.length))
			return Min(string.length, ICU_KEY_BYTES);
	}
#endif
	return 0;
}

/* Frees zero for the terminator by writing 0 as 1 1, and 1 as 1 2. */
static inline uint32
put_escaped(const ColumnEncoder *column, Key *key, uint32 at, const char *data,
			uint32 length)
{
	uint8 invert = (uint8) column->invert;

	for (uint32 i = 0; i < length && at < KEY_OVERFLOW; i++)
	{
		uint8 byte = (uint8) data[i];

		if (byte <= 1)
		{
			key->bytes[at++] = 1 ^ invert;
			byte++;
		}
		key->bytes[at++] = byte ^ invert;
	}
	key->bytes[at] = invert;
	return at + 1;
}

static inline uint32
put_bytea(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	Contents bytes = contents_get(column, value, KEY_OVERFLOW);

	at = put_escaped(column, key, at, bytes.data, bytes.length);
	contents_release(bytes);
	return at;
}

void
encode_bytea(ColumnEncoder *column, const KeyColumn *input, Key *keys, int rows)
{
	encode_rows(column, input, keys, rows, put_bytea, NULL);
}

/* The zero-padded bytes, and then how much of the last is used; see bit_cmp(). */
static inline uint32
put_bits(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	int32 count;
	Contents bits = contents_get(column, value, sizeof(count) + KEY_OVERFLOW);

	memcpy(&count, bits.data, sizeof(count));
	at = put_escaped(column, key, at, bits.data + sizeof(count),
					 bits.length - sizeof(count));
	contents_release(bits);
	return put_number(key, at, (count + 7U) % 8, 1, column->invert);
}

void
encode_bits(ColumnEncoder *column, const KeyColumn *input, Key *keys, int rows)
{
	encode_rows(column, input, keys, rows, put_bits, NULL);
}

bool
column_may_be_costly(const ColumnEncoder *column)
{
	return column->form != STRING_NAME &&
		   (column->collation != NULL || column->encode == encode_bytewise_string ||
			column->encode == encode_bytea || column->encode == encode_bits);
}
