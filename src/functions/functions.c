/*
 * functions.c
 *	  gpu_sort(), gpu_argsort(), gpu_sort_by_key() and gpu_merge().
 *
 * Each finds the order of an array's positions, on a device or in the backend,
 * and gathers items in that order.  NULLs are set aside first and never sorted.
 * Only an array of plain numbers takes a short cut: it comes back from the
 * device whole.
 *
 * The functions are not strict because a NULL nulls_first, the default, stands for
 * "the same as descending".  Any other NULL argument gives NULL.
 */
#include "postgres.h"

#include "fmgr.h"

#include "functions/arrays.h"
#include "functions/backend_sort.h"
#include "functions/device_sort.h"

PG_FUNCTION_INFO_V1(gpu_sort);
PG_FUNCTION_INFO_V1(gpu_argsort);
PG_FUNCTION_INFO_V1(gpu_sort_by_key);
PG_FUNCTION_INFO_V1(gpu_merge);

/* Every function's arguments are its arrays, descending, and nulls_first. */
static bool
lacks_an_argument(FunctionCallInfo fcinfo)
{
	for (int i = 0; i < PG_NARGS() - 1; i++)
		if (PG_ARGISNULL(i))
			return true;
	return false;
}

static ArrayJob
job_for_call(FunctionCallInfo fcinfo, CollationSource source, Items *items)
{
	Comparer *comparer = comparer_for_call(fcinfo, source, items->type);
	int last = PG_NARGS() - 1;

	comparer->descending = PG_GETARG_BOOL(last - 1);
	comparer->nulls_first =
		PG_ARGISNULL(last) ? comparer->descending : PG_GETARG_BOOL(last);
	return (ArrayJob){.comparer = comparer, .items = items};
}

/* Writes the positions of all items in order.  "device" may be NULL. */
static void
find_order(const ArrayJob *job, DeviceSort *device, uint32 *order)
{
	Items *items = job->items;
	bool nulls_first = job->comparer->nulls_first;
	uint32 *values = nulls_first ? order + items->count - items->values : order;

	items_list(items, true, nulls_first ? order : order + items->values);
	if (device != NULL)
	{
		device_sort_positions(device, values);
		return;
	}
	items_list(items, false, values);
	if (job->merge)
		backend_merge(job->comparer, items, values, items->values, job->split);
	else
		backend_sort(job->comparer, items, values, items->values);
}

/* The items of "vals", which may be the job's own, in the job's order. */
static ArrayType *
gather_in_order(const ArrayJob *job, DeviceSort *device, Items *vals)
{
	uint32 *order = palloc_bulk(vals->count * sizeof(uint32));
	ArrayType *result;

	find_order(job, device, order);
	if (job->items != vals)
		items_free(job->items);
	result = items_gather(vals, order);
	items_free(vals);
	pfree(order);
	return result;
}

/* "copy" is the job's array if that is ours to overwrite or free, or else NULL. */
static ArrayType *
sorted_array(const ArrayJob *job, ArrayType *copy)
{
	DeviceSort *device = device_sort_begin(job);
	ArrayType *result;

	if (device != NULL && device_sort_is_plain(device))
	{
		items_free(job->items);
		result = copy != NULL ? copy : flat_array_like(job->items->array);
		device_sort_values(device, ARR_DATA_PTR(result));
		items_mark_nulls(job->items, job->comparer->nulls_first, result);
		return result;
	}
	result = gather_in_order(job, device, job->items);
	if (copy != NULL)
		pfree(copy);
	return result;
}

Datum
gpu_sort(PG_FUNCTION_ARGS)
{
	ArrayType *array;
	Items items;
	ArrayJob job;

	if (lacks_an_argument(fcinfo))
		PG_RETURN_NULL();
	array = flat_array_from(PG_GETARG_DATUM(0));
	items_init(&items, array);
	if (items.count < 2)
		PG_RETURN_ARRAYTYPE_P(array);

	job = job_for_call(fcinfo, COLLATION_OF_CALL, &items);
	PG_RETURN_ARRAYTYPE_P(sorted_array(
		&job, PointerGetDatum(array) != PG_GETARG_DATUM(0) ? array : NULL));
}

Datum
gpu_argsort(PG_FUNCTION_ARGS)
{
	ArrayType *array;
	ArrayType *result;
	uint32 *order;
	uint32 lower_bound;
	Items items;

	if (lacks_an_argument(fcinfo))
		PG_RETURN_NULL();
	array = flat_array_from(PG_GETARG_DATUM(0));
	items_init(&items, array);
	result = flat_array_of_int4((int) items.count);
	order = (uint32 *) ARR_DATA_PTR(result);

	if (items.count == 1)
		order[0] = 0;
	else if (items.count > 1)
	{
		ArrayJob job = job_for_call(fcinfo, COLLATION_OF_CALL, &items);

		find_order(&job, device_sort_begin(&job), order);
		items_free(&items);
	}

	lower_bound = items.count > 0 ? ARR_LBOUND(array)[0] : 0;
	for (uint32 *end = order + items.count; order < end; order++)
		*order += lower_bound;
	PG_FREE_IF_COPY(array, 0);
	PG_RETURN_ARRAYTYPE_P(result);
}

Datum
gpu_sort_by_key(PG_FUNCTION_ARGS)
{
	ArrayType *val_array;
	ArrayType *key_array;
	ArrayType *result;
	Items vals;
	Items keys;
	ArrayJob job;

	if (lacks_an_argument(fcinfo))
		PG_RETURN_NULL();
	val_array = flat_array_from(PG_GETARG_DATUM(0));
	key_array = flat_array_from(PG_GETARG_DATUM(1));
	items_init(&vals, val_array);
	items_init(&keys, key_array);
	if (vals.count != keys.count)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("values and keys must have the same length"),
				errdetail("The lengths of their first dimensions are %u and %u.",
						  vals.count, keys.count));
	if (vals.count < 2)
		PG_RETURN_ARRAYTYPE_P(val_array);

	job = job_for_call(fcinfo, COLLATION_OF_KEYS, &keys);
	result = gather_in_order(&job, device_sort_begin(&job), &vals);
	PG_FREE_IF_COPY(val_array, 0);
	PG_FREE_IF_COPY(key_array, 1);
	PG_RETURN_ARRAYTYPE_P(result);
}

static void
check_sorted(FunctionCallInfo fcinfo, Items *items, const char *name)
{
	Comparer *comparer;
	uint32 position;
	int subscript;

	if (items->count < 2)
		return;
	comparer = job_for_call(fcinfo, COLLATION_OF_CALL, items).comparer;
	position = comparer_find_misplaced(comparer, items);
	items_free(items);
	if (position == items->count)
		return;

	subscript = ARR_LBOUND(items->array)[0] + (int) position;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("array \"%s\" is not sorted at subscript %d", name, subscript),
			errdetail("In the order %s NULLS %s, %s[%d] belongs before %s[%d].",
					  comparer->descending ? "DESC" : "ASC",
					  comparer->nulls_first ? "FIRST" : "LAST", name, subscript, name,
					  subscript - 1),
			errhint("To combine unsorted arrays, use gpu_sort(a || b)."));
}

Datum
gpu_merge(PG_FUNCTION_ARGS)
{
	ArrayType *a;
	ArrayType *b;
	ArrayType *joined;
	Items a_items;
	Items b_items;
	Items items;
	ArrayJob job;

	if (lacks_an_argument(fcinfo))
		PG_RETURN_NULL();
	a = flat_array_from(PG_GETARG_DATUM(0));
	b = flat_array_from(PG_GETARG_DATUM(1));
	items_init(&a_items, a);
	items_init(&b_items, b);
	check_sorted(fcinfo, &a_items, "a");
	check_sorted(fcinfo, &b_items, "b");
	if (a_items.count == 0 || b_items.count == 0)
		PG_RETURN_ARRAYTYPE_P(a_items.count > 0 ? a : b);

	/* For plain numbers, this copy becomes the result. */
	joined = flat_array_join(a, b);
	PG_FREE_IF_COPY(a, 0);
	PG_FREE_IF_COPY(b, 1);
	items_init(&items, joined);
	job = job_for_call(fcinfo, COLLATION_OF_CALL, &items);
	job.merge = true;
	job.split = a_items.values;
	PG_RETURN_ARRAYTYPE_P(sorted_array(&job, joined));
}
