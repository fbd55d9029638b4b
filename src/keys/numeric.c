/*
 * numeric.c
 *	  Keys for numeric.
 *
 * A key begins with a signed 64-bit number: the value in ten-thousandths, cut
 * toward zero and doubled.  Prices and quantities need no more, so they are as
 * short and as well aligned as integers.  If that number does not tell the whole
 * value, it is odd, which places it between its neighbours, and the rest follows
 * in floating form: the weight of its first base-10000 digit, and then each digit
 * doubled, plus one if another follows.
 *
 *		12.5		   250000
 *		12.500007	   250001, weight -2, 2 * 700
 *		3e20		   MAGNITUDE_LARGE, weight 5, 2 * 3
 *
 * The rest of a negative value is inverted.
 */
#include "postgres.h"

#include "keys/column.h"

/*
 * The stored form, which core keeps private in its numeric.c but cannot change
 * without breaking pg_upgrade.  A header is followed by the weight, unless the
 * form is short, and by digits with no leading or trailing zeros.
 */
#define HEADER_KIND 0xC000
#define HEADER_NEGATIVE 0x4000
#define HEADER_SHORT 0x8000
#define HEADER_SPECIAL 0xC000
#define SPECIAL_KIND 0xF000
#define SPECIAL_NAN 0xC000
#define SPECIAL_NEGATIVE_INFINITY 0xF000
#define SHORT_NEGATIVE 0x2000
#define SHORT_WEIGHT_SIGN 0x0040
#define SHORT_WEIGHT 0x003F
#define DIGIT_BASE 10000

/* The digits of these weights make up the leading number. */
#define FIXED_MAX_WEIGHT 2
#define FIXED_MIN_WEIGHT (-1)

#define MAGNITUDE_LARGE (2 * INT64CONST(10000000000000000) + 1)
#define MAGNITUDE_INFINITY (MAGNITUDE_LARGE + 1)
#define MAGNITUDE_NAN (MAGNITUDE_LARGE + 3)

typedef struct Decimal
{
	bool negative;
	int weight; /* of the first digit */
	int ndigits;
	const char *digits;
} Decimal;

static inline uint16
load_uint16(const char *data, size_t index)
{
	uint16 value;

	memcpy(&value, data + index * sizeof(value), sizeof(value));
	return value;
}

static inline Decimal
decimal_unpack(Contents contents)
{
	uint16 header = load_uint16(contents.data, 0);
	int words = (int) (contents.length / sizeof(uint16));

	if (header & HEADER_SHORT)
		return (Decimal){(header & SHORT_NEGATIVE) != 0,
						 (header & SHORT_WEIGHT) - (header & SHORT_WEIGHT_SIGN),
						 words - 1, contents.data + sizeof(uint16)};
	return (Decimal){(header & HEADER_NEGATIVE) != 0,
					 (int16) load_uint16(contents.data, 1), words - 2,
					 contents.data + 2 * sizeof(uint16)};
}

static inline uint32
put_leading(const ColumnEncoder *column, Key *key, uint32 at, int64 magnitude,
			bool negative)
{
	uint64 number = (uint64) (negative ? -magnitude : magnitude);

	return put_number(key, at, number ^ (uint64) PG_INT64_MIN, 8, column->invert);
}

/* Writes the digits from "first" on, of which the last is not zero. */
static uint32
put_rest(const ColumnEncoder *column, Key *key, uint32 at, Decimal decimal, int first)
{
	uint64 invert = decimal.negative ? ~column->invert : column->invert;

	while (first < decimal.ndigits - 1 && load_uint16(decimal.digits, first) == 0)
		first++;
	at = put_number(key, at, decimal.weight - first - PG_INT16_MIN, 2, invert);
	for (int i = first; i < decimal.ndigits && at < KEY_OVERFLOW; i++)
	{
		uint32 digit = load_uint16(decimal.digits, i);

		at = put_number(key, at, digit * 2 + (i + 1 < decimal.ndigits), 2, invert);
	}
	return at;
}

static inline uint32
put_finite(const ColumnEncoder *column, Key *key, uint32 at, Decimal decimal)
{
	int64 magnitude = MAGNITUDE_LARGE;
	int taken = 0;

	if (decimal.weight <= FIXED_MAX_WEIGHT)
	{
		int64 scaled = 0;

		for (; taken <= decimal.weight - FIXED_MIN_WEIGHT; taken++)
		{
			scaled *= DIGIT_BASE;
			if (taken < decimal.ndigits)
				scaled += load_uint16(decimal.digits, taken);
		}
		magnitude = 2 * scaled + (taken < decimal.ndigits);
	}
	at = put_leading(column, key, at, magnitude, decimal.negative);
	return magnitude % 2 ? put_rest(column, key, at, decimal, taken) : at;
}

static inline uint32
put_numeric(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	Contents contents = contents_get(column, value, WHOLE_VALUE);
	uint16 header = load_uint16(contents.data, 0);

	if (likely((header & HEADER_KIND) != HEADER_SPECIAL))
		at = put_finite(column, key, at, decimal_unpack(contents));
	else if ((header & SPECIAL_KIND) == SPECIAL_NAN)
		at = put_leading(column, key, at, MAGNITUDE_NAN, false);
	else
		at = put_leading(column, key, at, MAGNITUDE_INFINITY,
						 (header & SPECIAL_KIND) == SPECIAL_NEGATIVE_INFINITY);
	contents_release(contents);
	return at;
}

void
encode_numeric(ColumnEncoder *column, const KeyColumn *input, Key *keys, int rows)
{
	struct
	{
		int32 size;
		uint16 header;
	} zero = {.header = HEADER_SHORT};
	const Datum stand_in = PointerGetDatum(&zero);

	SET_VARSIZE(&zero, VARHDRSZ + sizeof(zero.header));
	encode_rows(column, input, keys, rows, put_numeric, &stand_in);
}
