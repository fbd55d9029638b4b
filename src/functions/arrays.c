/*
 * arrays.c
 *	  Makes flat arrays, with no more passes over their memory than are needed.
 *
 * The first touch of a large array's pages can cost more than sorting it does.
 * Core's constructors zero their result and get small pages for it; these zero
 * only the header and ask for huge pages, which also make random reads faster.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "access/detoast.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "utils/memutils.h"

#include "compat.h"
#include "functions/arrays.h"

#define HUGE_PAGE_BYTES ((Size) 2 << 20)

void *
palloc_bulk(Size bytes)
{
	char *memory = MemoryContextAllocHuge(CurrentMemoryContext, bytes);
	Size skip = -(uintptr_t) memory % HUGE_PAGE_BYTES;

	/* This is only advice, so a refusal does no harm. */
	if (bytes >= skip + HUGE_PAGE_BYTES)
		(void) madvise(memory + skip, TYPEALIGN_DOWN(HUGE_PAGE_BYTES, bytes - skip),
					   MADV_HUGEPAGE);
	return memory;
}

ArrayType *
flat_array_from(Datum datum)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);
	struct varatt_external pointer;
	Relation chunks;
	int32 bytes;

	if (!VARATT_IS_EXTERNAL_ONDISK(value))
		return DatumGetArrayTypeP(datum);
	VARATT_EXTERNAL_GET_POINTER(pointer, value);
	if (VARATT_EXTERNAL_IS_COMPRESSED(pointer))
		return DatumGetArrayTypeP(datum);

	bytes = (int32) VARATT_EXTERNAL_GET_EXTSIZE(pointer);
	value = palloc_bulk(VARHDRSZ + (Size) bytes);
	SET_VARSIZE(value, VARHDRSZ + bytes);
	chunks = table_open(pointer.va_toastrelid, AccessShareLock);
	table_relation_fetch_toast_slice(chunks, pointer.va_valueid, bytes, 0, bytes,
									 value);
	table_close(chunks, AccessShareLock);
	return (ArrayType *) value;
}

static ArrayType *
allocate_array(Oid element_type, int ndim, const int *dims, const int *lower_bounds,
			   bool has_nulls, Size data_bytes)
{
	int elements = ArrayGetNItems(ndim, dims);
	Size header =
		has_nulls ? ARR_OVERHEAD_WITHNULLS(ndim, elements) : ARR_OVERHEAD_NONULLS(ndim);
	ArrayType *array;

	if (!AllocSizeIsValid(header + data_bytes))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("result is too large for an array"),
				errdetail("It needs %zu bytes, and the limit is %zu.",
						  header + data_bytes, MaxAllocSize));

	array = palloc_bulk(header + data_bytes);
	memset(array, 0, header);
	SET_VARSIZE(array, header + data_bytes);
	array->ndim = ndim;
	array->dataoffset = has_nulls ? (int32) header : 0;
	array->elemtype = element_type;
	memcpy(ARR_DIMS(array), dims, ndim * sizeof(int));
	memcpy(ARR_LBOUND(array), lower_bounds, ndim * sizeof(int));
	return array;
}

ArrayType *
flat_array_like(const ArrayType *model)
{
	return allocate_array(ARR_ELEMTYPE(model), ARR_NDIM(model), ARR_DIMS(model),
						  ARR_LBOUND(model), ARR_HASNULL(model),
						  flat_array_data_bytes(model));
}

ArrayType *
flat_array_of_int4(int count)
{
	int lower_bound = 1;

	return allocate_array(INT4OID, count > 0 ? 1 : 0, &count, &lower_bound, false,
						  count * sizeof(int32));
}

static bool
items_have_one_shape(const ArrayType *a, const ArrayType *b)
{
	Size bytes = (ARR_NDIM(a) - 1) * sizeof(int);

	return ARR_NDIM(a) == ARR_NDIM(b) &&
		   memcmp(ARR_DIMS(a) + 1, ARR_DIMS(b) + 1, bytes) == 0 &&
		   memcmp(ARR_LBOUND(a) + 1, ARR_LBOUND(b) + 1, bytes) == 0;
}

ArrayType *
flat_array_join(const ArrayType *a, const ArrayType *b)
{
	Size a_bytes = flat_array_data_bytes(a);
	Size b_bytes = flat_array_data_bytes(b);
	int a_elements = flat_array_elements(a);
	int dims[MAXDIM];
	ArrayType *result;

	if (!items_have_one_shape(a, b))
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("cannot merge arrays of different shapes"),
				errdetail("All dimensions but the first must have the same bounds."));
	memcpy(dims, ARR_DIMS(a), ARR_NDIM(a) * sizeof(int));
	dims[0] += ARR_DIMS(b)[0];
	ArrayCheckBounds(ARR_NDIM(a), dims, ARR_LBOUND(a));

	result = allocate_array(ARR_ELEMTYPE(a), ARR_NDIM(a), dims, ARR_LBOUND(a),
							ARR_HASNULL(a) || ARR_HASNULL(b), a_bytes + b_bytes);
	memcpy(ARR_DATA_PTR(result), ARR_DATA_PTR(a), a_bytes);
	memcpy(ARR_DATA_PTR(result) + a_bytes, ARR_DATA_PTR(b), b_bytes);
	if (ARR_HASNULL(result))
	{
		array_bitmap_copy(ARR_NULLBITMAP(result), 0, ARR_NULLBITMAP(a), 0, a_elements);
		array_bitmap_copy(ARR_NULLBITMAP(result), a_elements, ARR_NULLBITMAP(b), 0,
						  flat_array_elements(b));
	}
	return result;
}
