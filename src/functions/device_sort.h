/*
 * device_sort.h
 *	  Has the service sort those elements of an array that are not NULL.
 */
#ifndef GPUSORT_DEVICE_SORT_H
#define GPUSORT_DEVICE_SORT_H

#include "functions/comparer.h"

typedef struct ArrayJob
{
	Comparer *comparer;
	Items *items;

	/* In a merge, the first "split" values are in order, and so are the rest. */
	bool merge;
	uint32 split;
} ArrayJob;

typedef struct DeviceSort DeviceSort;

/* NULL if the job is left to the backend. */
extern DeviceSort *device_sort_begin(const ArrayJob *job);

/* Are the elements plain numbers, which device_sort_values() can sort? */
extern bool device_sort_is_plain(const DeviceSort *sort);

/*
 * Either of these does the sort and frees it.  The first writes the sorted
 * values, for which the array's own data may be the place.  The second writes
 * their positions in the array.
 */
extern void device_sort_values(DeviceSort *sort, char *values);
extern void device_sort_positions(DeviceSort *sort, uint32 *positions);

#endif
