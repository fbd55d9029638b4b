/*
 * items.h
 *	  An array as the sequence of things that get sorted.
 *
 * The items of an array are its elements or, if it has several dimensions, its
 * slices along the first.  Positions count them from zero.  A slice is never
 * NULL, though its elements may be.
 */
#ifndef GPUSORT_ITEMS_H
#define GPUSORT_ITEMS_H

#include "access/tupmacs.h"
#include "utils/array.h"
#include "utils/typcache.h"

#include "compat.h"

typedef struct Items
{
	const ArrayType *array;
	const TypeCacheEntry *type; /* of the elements */
	const char *data;
	const bits8 *bitmap; /* NULL if no element is NULL */
	uint32 count;
	uint32 values; /* items that are not NULL */
	uint32 width;  /* elements in an item */
	bool slices;

	/* The bytes of an element with its padding, or 0 if that varies. */
	uint32 stride;

	/* Where each item begins and the last ends, if no product can tell. */
	uint32 *offsets;
} Items;

extern void items_init(Items *items, const ArrayType *array);
extern void items_free(Items *items);

/* Must precede any access by position.  It may be repeated. */
extern void items_index(Items *items);

/* Lists, in order, the positions of the NULL items or those of the others. */
extern void items_list(const Items *items, bool nulls, uint32 *positions);

/* A new array of the same shape, whose item i is the one at order[i]. */
extern ArrayType *items_gather(Items *items, const uint32 *order);

/* Do the NULL items, if any, all come before the others, or all after them? */
extern bool items_have_nulls_at_end(const Items *items, bool nulls_first);

/* Rewrites the bitmap of "result" to put all of the NULL items at one end. */
extern void items_mark_nulls(const Items *items, bool nulls_first, ArrayType *result);

static inline bool
element_is_null(const Items *items, uint32 element)
{
	return items->bitmap != NULL && att_isnull(element, items->bitmap);
}

static inline Datum
element_value(const Items *items, const char *element)
{
	return fetch_att(element, items->type->typbyval, items->type->typlen);
}

/* The bytes that an element takes, with its padding. */
static inline uint32
element_bytes(const Items *items, const char *element)
{
	if (items->stride > 0)
		return items->stride;
	return att_align_nominal(att_addlength_pointer(0, items->type->typlen, element),
							 items->type->typalign);
}

static inline bool
item_is_null(const Items *items, uint32 position)
{
	return !items->slices && element_is_null(items, position);
}

/* Position "count" gives the end of the data. */
static inline const char *
item_data(const Items *items, uint32 position)
{
	if (items->offsets != NULL)
		return items->data + items->offsets[position];
	return items->data + (Size) position * items->width * items->stride;
}

/* For an item that is one element, and not NULL. */
static inline Datum
item_value(const Items *items, uint32 position)
{
	return element_value(items, item_data(items, position));
}

#endif
