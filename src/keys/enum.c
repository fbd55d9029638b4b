/*
 * enum.c
 *	  Keys for enums.
 *
 * A label's key is its rank, and all processes that feed a sort must agree on
 * it.  Their catalog snapshots will not do, since another session may add labels,
 * and renumber the rest, between two reads.  So the ranks are those in the query's
 * snapshot, which parallel workers share with their leader.
 *
 * A query can meet a label that its snapshot does not show, as the result of a
 * cast for instance.  Labels never change places, so every process finds it in
 * the same gap between the ranked ones.  Ranks are odd and gaps even.  A gap may
 * hold several labels, and therefore ends the key.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_enum.h"
#include "port/pg_bitutils.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "keys/column.h"

typedef struct Label
{
	Oid oid;
	float4 order;
} Label;

typedef struct RankSlot
{
	Oid oid;
	uint32 rank;
} RankSlot;

typedef struct EnumRanks
{
	Label *labels; /* in order */
	uint32 count;
	RankSlot *slots; /* open addressing by OID; never full */
	uint32 mask;
	FmgrInfo compare;
} EnumRanks;

/* The operator class is for any enum, so only a value can tell the type. */
static Oid
type_of_label(Oid label)
{
	Oid type =
		GetSysCacheOid1(ENUMOID, Anum_pg_enum_enumtypid, ObjectIdGetDatum(label));

	if (!OidIsValid(type))
		ereport(ERROR, (errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
						errmsg("invalid internal value for enum: %u", label)));
	return type;
}

static int
compare_labels(const void *a, const void *b)
{
	float4 left = ((const Label *) a)->order;
	float4 right = ((const Label *) b)->order;

	return (left > right) - (left < right);
}

static void
read_labels(EnumRanks *ranks, Oid type)
{
	Relation catalog = table_open(EnumRelationId, AccessShareLock);
	uint32 capacity = 16;
	ScanKeyData scan_key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&scan_key, Anum_pg_enum_enumtypid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));
	scan = systable_beginscan(catalog, EnumTypIdLabelIndexId, true,
							  ActiveSnapshotSet() ? GetActiveSnapshot() : NULL, 1,
							  &scan_key);
	ranks->labels = palloc(capacity * sizeof(Label));
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_enum form = (Form_pg_enum) GETSTRUCT(tuple);

		if (ranks->count == capacity)
		{
			capacity *= 2;
			ranks->labels = repalloc(ranks->labels, capacity * sizeof(Label));
		}
		ranks->labels[ranks->count++] = (Label){form->oid, form->enumsortorder};
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	qsort(ranks->labels, ranks->count, sizeof(Label), compare_labels);
}

/* The label's slot, or the empty one where it would be.  Most OIDs are even. */
static inline RankSlot *
find_slot(const EnumRanks *ranks, Oid label)
{
	uint32 index = (label / 2) & ranks->mask;

	while (ranks->slots[index].oid != label && OidIsValid(ranks->slots[index].oid))
		index = (index + 1) & ranks->mask;
	return &ranks->slots[index];
}

static EnumRanks *
ranks_create(Oid type, MemoryContext context)
{
	MemoryContext previous = MemoryContextSwitchTo(context);
	EnumRanks *ranks = palloc0(sizeof(EnumRanks));
	uint32 slots;

	read_labels(ranks, type);
	slots = pg_nextpower2_32(4 * ranks->count + 1);
	ranks->slots = palloc0(slots * sizeof(RankSlot));
	ranks->mask = slots - 1;
	for (uint32 i = 0; i < ranks->count; i++)
	{
		Oid label = ranks->labels[i].oid;

		*find_slot(ranks, label) = (RankSlot){label, 2 * i + 1};
	}
	fmgr_info(F_ENUM_CMP, &ranks->compare);
	MemoryContextSwitchTo(previous);
	return ranks;
}

static uint32
find_gap(EnumRanks *ranks, Oid label)
{
	uint32 low = 0;
	uint32 high = ranks->count;

	while (low < high)
	{
		uint32 middle = (low + high) / 2;
		Datum order =
			FunctionCall2(&ranks->compare, ObjectIdGetDatum(ranks->labels[middle].oid),
						  ObjectIdGetDatum(label));

		if (DatumGetInt32(order) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return 2 * low;
}

static inline uint32
put_enum(ColumnEncoder *column, Key *key, uint32 at, Datum value)
{
	Oid label = DatumGetObjectId(value);
	uint32 rank = 1;

	if (OidIsValid(label))
	{
		if (unlikely(column->state == NULL))
			column->state = ranks_create(type_of_label(label), column->context);
		rank = find_slot(column->state, label)->rank;
		if (unlikely(rank == 0))
		{
			rank = find_gap(column->state, label);
			key->inexact = true;
		}
	}
	return put_number(key, at, rank, 4, column->invert);
}

void
encode_enum(ColumnEncoder *column, const KeyColumn *input, Key *keys, int rows)
{
	const Datum no_label = ObjectIdGetDatum(InvalidOid);

	encode_rows(column, input, keys, rows, put_enum, &no_label);
}
