/*
 * scalars.c
 *	  Keys for the types of fixed width, and for network addresses.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "storage/itemptr.h"
#include "utils/date.h"
#include "utils/inet.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "keys/column.h"

StaticAssertDecl(FLOAT8PASSBYVAL, "64-bit types must be passed by value");

/* Defines the EncodeColumn of a type that is passed by value. */
#define BY_VALUE(name, value_type, bytes)                                              \
	static inline uint32 put_##name(ColumnEncoder *column, Key *key, uint32 at,        \
									Datum value)                                       \
	{                                                                                  \
		const ValueFormat format = {.type = (value_type), .width = (bytes)};           \
                                                                                       \
		return put_number(key, at, value_key(value, &format), bytes, column->invert);  \
	}                                                                                  \
                                                                                       \
	void encode_##name(ColumnEncoder *column, const KeyColumn *input, Key *keys,       \
					   int rows)                                                       \
	{                                                                                  \
		const Datum zero = 0;                                                          \
                                                                                       \
		encode_rows(column, input, keys, rows, put_##name, &zero);                     \
	}

BY_VALUE(uint8, VALUE_UNSIGNED, 1)
BY_VALUE(uint32, VALUE_UNSIGNED, 4)
BY_VALUE(uint64, VALUE_UNSIGNED, 8)
BY_VALUE(int16, VALUE_SIGNED, 2)
BY_VALUE(int32, VALUE_SIGNED, 4)
BY_VALUE(int64, VALUE_SIGNED, 8)
BY_VALUE(float4, VALUE_FLOAT, 4)
BY_VALUE(float8, VALUE_FLOAT, 8)

/* Defines the EncodeColumn of a type that is passed by reference. */
#define BY_REFERENCE(name, type)                                                       \
	void encode_##name(ColumnEncoder *column, const KeyColumn *input, Key *keys,       \
					   int rows)                                                       \
	{                                                                                  \
		static const type zeros;                                                       \
		const Datum zero = PointerGetDatum(&zeros);                                    \
                                                                                       \
		encode_rows(column, input, keys, rows, put_##name, &zero);                     \
	}

/* One instant in two zones makes two values; see timetz_cmp_internal(). */
static inline uint32
put_timetz(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	const TimeTzADT *time = DatumGetTimeTzADTP(value);

	at = put_int64(column, key, at,
				   Int64GetDatum(time->time + time->zone * USECS_PER_SEC));
	return put_int32(column, key, at, Int32GetDatum(time->zone));
}

/* The span in microseconds, as in interval_cmp_value(), needs 74 bits. */
static inline uint32
put_interval(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	const Interval *interval = DatumGetIntervalP(value);
	int64 days = (int64) interval->month * DAYS_PER_MONTH + interval->day;
	int128 span = (int128) days * USECS_PER_DAY + interval->time;

	at = put_int16(column, key, at, Int16GetDatum((int16) (span >> 64)));
	return put_number(key, at, (uint64) span, 8, column->invert);
}

static inline uint32
put_uuid(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	return put_bytes(key, at, DatumGetPointer(value), UUID_LEN, column->invert);
}

static inline uint32
put_macaddr(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	return put_bytes(key, at, DatumGetPointer(value), sizeof(macaddr), column->invert);
}

static inline uint32
put_macaddr8(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	return put_bytes(key, at, DatumGetPointer(value), sizeof(macaddr8), column->invert);
}

static inline uint32
put_tid(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	ItemPointer tid = (ItemPointer) DatumGetPointer(value);
	uint64 block = ItemPointerGetBlockNumberNoCheck(tid);

	return put_number(key, at, block << 16 | ItemPointerGetOffsetNumberNoCheck(tid), 6,
					  column->invert);
}

BY_REFERENCE(timetz, TimeTzADT)
BY_REFERENCE(interval, Interval)
BY_REFERENCE(uuid, pg_uuid_t)
BY_REFERENCE(macaddr, macaddr)
BY_REFERENCE(macaddr8, macaddr8)
BY_REFERENCE(tid, ItemPointerData)

/*
 * The family, the network part, its length and then the whole address, as in
 * network_cmp_internal().  Where one network contains the other, zeros in place
 * of the host part put it first, or else its shorter mask does.
 */
static inline uint32
put_inet(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	Contents contents = contents_get(column, value, WHOLE_VALUE);
	const inet_struct *address = (const inet_struct *) contents.data;
	uint32 size = address->family == PGSQL_AF_INET ? 4 : 16;
	uint8 network[sizeof(address->ipaddr)];

	for (int i = 0; i < (int) size; i++)
	{
		int bits = Max(0, Min(8, address->bits - i * 8));

		network[i] = address->ipaddr[i] & (0xFF00 >> bits);
	}
	at = put_number(key, at, address->family, 1, column->invert);
	at = put_bytes(key, at, network, size, column->invert);
	at = put_number(key, at, address->bits, 1, column->invert);
	at = put_bytes(key, at, address->ipaddr, size, column->invert);
	contents_release(contents);
	return at;
}

void
encode_inet(ColumnEncoder *column, const KeyColumn *input, Key *keys, int rows)
{
	inet any = {.inet_data.family = PGSQL_AF_INET};
	const Datum stand_in = PointerGetDatum(&any);

	SET_INET_VARSIZE(&any);
	encode_rows(column, input, keys, rows, put_inet, &stand_in);
}
