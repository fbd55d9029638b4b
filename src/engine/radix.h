/*
 * radix.h
 *	  One thread's stable sort of records by their words.
 *
 * If the control is cancelled, both arrays are left holding garbage.
 */
#ifndef GPUSORT_RADIX_H
#define GPUSORT_RADIX_H

#include "engine/device.h"

/* This many records, and as many spare ones, fit a core's own cache. */
#define RADIX_CACHE_ROWS 32768U

/* The rows that a pass over an array handles between looks at the control. */
#define STEP_ROWS 32768U

static_assert(STEP_ROWS <= RADIX_CACHE_ROWS,
			  "a sort of one step must never be cut short");

static inline uint32_t
step_count(uint32_t rows)
{
	return (rows + STEP_ROWS - 1) / STEP_ROWS;
}

/* Where the step that begins at "first" ends, in a pass that ends at "end". */
static inline uint32_t
step_end(uint32_t first, uint32_t end)
{
	return end - first < STEP_ROWS ? end : first + STEP_ROWS;
}

/*
 * Looks at the control if a pass has several steps.  Work on fewer rows is never
 * cut short, and is too frequent for a counter that all threads share.
 */
static inline bool
step_cancelled(uint32_t rows, Control *control)
{
	return rows > STEP_ROWS && control_cancelled(control);
}

/* Sorts in place.  The faster one for records that fit the cache or are in order. */
extern void radix_sort(Record *records, Record *spare, uint32_t rows, Control *control);

/* Sorts from one array into another, and overwrites the first. */
extern void radix_sort_into(Record *from, Record *to, uint32_t rows, Control *control);

#endif
