/*
 * ordering.c
 *	  Finds the encoding of a sort operator and a collation.
 *
 * The operator's B-tree comparison function decides, and not the column's type.
 * Domains, varchar and USING need no case of their own, and an operator class
 * that orders a known type in another way cannot be mistaken for the usual one.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "keys/collation.h"
#include "keys/ordering.h"

typedef struct Encoding
{
	Oid function;
	KeyClass key_class; /* KEY_COLLATED leaves the choice to the collation */
	EncodeColumn encode;
	ValueType value_type; /* 0 unless a device can order the values as they lie */
	uint8 value_width;
	StringForm form;
} Encoding;

static const Encoding encodings[] = {
	{F_BTINT4CMP, KEY_FIXED, encode_int32, VALUE_SIGNED, 4},
	{F_BTINT8CMP, KEY_FIXED, encode_int64, VALUE_SIGNED, 8},
	{F_BTINT2CMP, KEY_FIXED, encode_int16, VALUE_SIGNED, 2},
	{F_DATE_CMP, KEY_FIXED, encode_int32, VALUE_SIGNED, 4},
	{F_TIME_CMP, KEY_FIXED, encode_int64, VALUE_SIGNED, 8},
	{F_TIMESTAMP_CMP, KEY_FIXED, encode_int64, VALUE_SIGNED, 8},
	{F_TIMESTAMPTZ_CMP, KEY_FIXED, encode_int64, VALUE_SIGNED, 8},
	{F_CASH_CMP, KEY_FIXED, encode_int64, VALUE_SIGNED, 8},
	{F_BTFLOAT4CMP, KEY_FIXED, encode_float4, VALUE_FLOAT, 4},
	{F_BTFLOAT8CMP, KEY_FIXED, encode_float8, VALUE_FLOAT, 8},
	{F_BTBOOLCMP, KEY_FIXED, encode_uint8, VALUE_UNSIGNED, 1},
	{F_BTCHARCMP, KEY_FIXED, encode_uint8, VALUE_UNSIGNED, 1},
	{F_BTOIDCMP, KEY_FIXED, encode_uint32, VALUE_UNSIGNED, 4},
	{F_PG_LSN_CMP, KEY_FIXED, encode_uint64, VALUE_UNSIGNED, 8},
	{F_XID8CMP, KEY_FIXED, encode_uint64, VALUE_UNSIGNED, 8},
	{F_TIMETZ_CMP, KEY_FIXED, encode_timetz},
	{F_INTERVAL_CMP, KEY_FIXED, encode_interval},
	{F_UUID_CMP, KEY_FIXED, encode_uuid},
	{F_MACADDR_CMP, KEY_FIXED, encode_macaddr},
	{F_MACADDR8_CMP, KEY_FIXED, encode_macaddr8},
	{F_BTTIDCMP, KEY_FIXED, encode_tid},
	{F_ENUM_CMP, KEY_FIXED, encode_enum},
	{F_NETWORK_CMP, KEY_VARIABLE, encode_inet},
	{F_NUMERIC_CMP, KEY_VARIABLE, encode_numeric},
	{F_BYTEACMP, KEY_VARIABLE, encode_bytea},
	{F_BITCMP, KEY_VARIABLE, encode_bits},
	{F_VARBITCMP, KEY_VARIABLE, encode_bits},
	{F_BTTEXT_PATTERN_CMP, KEY_VARIABLE, encode_bytewise_string, .form = STRING_TEXT},
	{F_BTBPCHAR_PATTERN_CMP, KEY_VARIABLE, encode_bytewise_string,
	 .form = STRING_PADDED},
	{F_BTTEXTCMP, KEY_COLLATED, .form = STRING_TEXT},
	{F_BPCHARCMP, KEY_COLLATED, .form = STRING_PADDED},
	{F_BTNAMECMP, KEY_COLLATED, .form = STRING_NAME},
};

/* NULL if there is none. */
static const Encoding *
find_encoding(Oid sort_operator, bool *descending)
{
	Oid family;
	Oid type;
	Oid function;

	if (!ordering_operator_properties(sort_operator, &family, &type, descending))
		return NULL;
	function = get_opfamily_proc(family, type, type, BTORDER_PROC);
	for (size_t i = 0; i < lengthof(encodings); i++)
	{
		if (encodings[i].function == function)
			return &encodings[i];
	}
	return NULL;
}

KeyClass
ordering_lookup(Oid sort_operator, Oid collation, ColumnEncoder *column)
{
	bool descending;
	const Encoding *encoding = find_encoding(sort_operator, &descending);

	if (encoding == NULL)
		return KEY_UNENCODABLE;
	column->encode = encoding->encode;
	column->invert = descending ? PG_UINT64_MAX : 0;
	column->form = encoding->form;
	if (encoding->key_class != KEY_COLLATED)
		return encoding->key_class;

	column->collation = collation_lookup(collation);
	switch (column->collation->kind)
	{
		case COLLATION_BYTEWISE:
			column->encode = encode_bytewise_string;
			return KEY_VARIABLE;
		case COLLATION_LIBC:
			column->encode = encode_libc_string;
			return KEY_COLLATED;
#ifdef USE_ICU
		case COLLATION_ICU:
			column->encode = encode_icu_string;
			return KEY_COLLATED;
#endif
		default:
			return KEY_UNENCODABLE;
	}
}

KeyClass
key_class(Oid sort_operator, Oid collation)
{
	ColumnEncoder column;

	return ordering_lookup(sort_operator, collation, &column);
}

ValueFormat
key_value_format(Oid sort_operator)
{
	bool descending;
	const Encoding *encoding = find_encoding(sort_operator, &descending);

	if (encoding == NULL)
		return (ValueFormat){0};
	return (ValueFormat){encoding->value_type, encoding->value_width, descending};
}
