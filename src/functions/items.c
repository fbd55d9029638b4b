/*
 * items.c
 *	  An array as the sequence of things that get sorted.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "functions/arrays.h"
#include "functions/items.h"

/* How many items ahead a gather asks for memory. */
#define PREFETCH_ITEMS 32

static uint32
count_set_bits(const bits8 *bitmap, uint32 bits)
{
	uint32 count = (uint32) pg_popcount((const char *) bitmap, (int) (bits / 8));

	for (uint32 bit = bits / 8 * 8; bit < bits; bit++)
		count += !att_isnull(bit, bitmap);
	return count;
}

void
items_init(Items *items, const ArrayType *array)
{
	const TypeCacheEntry *type = lookup_type_cache(ARR_ELEMTYPE(array), 0);
	uint32 elements = flat_array_elements(array);
	const bits8 *bitmap = ARR_NULLBITMAP(array);
	uint32 present = bitmap != NULL ? count_set_bits(bitmap, elements) : elements;
	uint32 count = elements > 0 ? ARR_DIMS(array)[0] : 0;
	bool slices = ARR_NDIM(array) > 1;

	*items = (Items){
		.array = array,
		.type = type,
		.data = ARR_DATA_PTR(array),
		.bitmap = present < elements ? bitmap : NULL,
		.count = count,
		.values = slices ? count : present,
		.width = count > 0 ? elements / count : 0,
		.slices = slices,
		.stride =
			type->typlen > 0 ? att_align_nominal(type->typlen, type->typalign) : 0,
	};
}

void
items_free(Items *items)
{
	if (items->offsets != NULL)
		pfree(items->offsets);
	items->offsets = NULL;
}

void
items_index(Items *items)
{
	uint32 offset = 0;
	uint32 element = 0;

	if (items->offsets != NULL || (items->stride > 0 && items->bitmap == NULL))
		return;
	items->offsets = palloc_bulk((items->count + 1) * sizeof(uint32));
	for (uint32 position = 0; position < items->count; position++)
	{
		CHECK_FOR_INTERRUPTS();
		items->offsets[position] = offset;
		for (uint32 end = element + items->width; element < end; element++)
			if (!element_is_null(items, element))
				offset += element_bytes(items, items->data + offset);
	}
	items->offsets[items->count] = offset;
}

void
items_list(const Items *items, bool nulls, uint32 *positions)
{
	const uint32 *end =
		positions + (nulls ? items->count - items->values : items->values);

	/* Each position is written, and kept only if it is wanted. */
	for (uint32 position = 0; positions < end; position++)
	{
		CHECK_FOR_INTERRUPTS();
		*positions = position;
		positions += item_is_null(items, position) == nulls;
	}
}

/* Inlined, so that a constant size turns the copy into a move. */
static pg_attribute_always_inline void
gather_fixed(const Items *items, const uint32 *order, Size bytes, char *out)
{
	const char *data = items->data;
	uint32 count = items->count;

	for (uint32 i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (i + PREFETCH_ITEMS < count)
			__builtin_prefetch(data + order[i + PREFETCH_ITEMS] * bytes);
		memcpy(out + i * bytes, data + order[i] * bytes, bytes);
	}
}

/* An item's offset is fetched well ahead, so that its data can be in turn. */
static void
gather_indexed(const Items *items, const uint32 *order, char *out)
{
	const char *data = items->data;
	const uint32 *offsets = items->offsets;
	uint32 count = items->count;

	for (uint32 i = 0; i < count; i++)
	{
		const uint32 *bounds = offsets + order[i];
		uint32 bytes = bounds[1] - bounds[0];

		CHECK_FOR_INTERRUPTS();
		if (i + 2 * PREFETCH_ITEMS < count)
		{
			const uint32 *ahead = offsets + order[i + PREFETCH_ITEMS];

			__builtin_prefetch(offsets + order[i + 2 * PREFETCH_ITEMS]);
			__builtin_prefetch(data + ahead[0]);
			__builtin_prefetch(data + ahead[1] - 1);
		}
		memcpy(out, data + bounds[0], bytes);
		out += bytes;
	}
}

/* The result's bitmap must be clear. */
static void
gather_bitmap(const Items *items, const uint32 *order, bits8 *out)
{
	uint32 bit = 0;

	for (uint32 i = 0; i < items->count; i++)
	{
		uint32 first = order[i] * items->width;

		CHECK_FOR_INTERRUPTS();
		for (uint32 element = first; element < first + items->width; element++, bit++)
			out[bit / 8] |= !element_is_null(items, element) << bit % 8;
	}
}

ArrayType *
items_gather(Items *items, const uint32 *order)
{
	ArrayType *result = flat_array_like(items->array);
	char *out = ARR_DATA_PTR(result);
	Size bytes = (Size) items->width * items->stride;

	items_index(items);
	if (items->offsets != NULL)
		gather_indexed(items, order, out);
	else if (bytes == sizeof(uint64))
		gather_fixed(items, order, sizeof(uint64), out);
	else if (bytes == sizeof(uint32))
		gather_fixed(items, order, sizeof(uint32), out);
	else
		gather_fixed(items, order, bytes, out);
	if (ARR_HASNULL(result))
		gather_bitmap(items, order, ARR_NULLBITMAP(result));
	return result;
}

bool
items_have_nulls_at_end(const Items *items, bool nulls_first)
{
	if (items->values == items->count)
		return true;
	if (nulls_first)
		return count_set_bits(items->bitmap, items->count - items->values) == 0;
	return count_set_bits(items->bitmap, items->values) == items->values;
}

void
items_mark_nulls(const Items *items, bool nulls_first, ArrayType *result)
{
	bits8 *bitmap = ARR_NULLBITMAP(result);
	uint32 bit = nulls_first ? items->count - items->values : 0;
	uint32 end = bit + items->values;

	Assert(!items->slices);
	if (bitmap == NULL)
		return;
	memset(bitmap, 0, (items->count + 7) / 8);
	while (bit < end)
	{
		uint32 bits = Min(8 - bit % 8, end - bit);

		bitmap[bit / 8] = (bits8) (((1U << bits) - 1) << bit % 8);
		bit += bits;
	}
}
