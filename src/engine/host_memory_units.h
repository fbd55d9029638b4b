/*
 * host_memory_units.h
 *	  Sets of numbered units of memory, for host_memory.c.
 */
#ifndef GPUSORT_HOST_MEMORY_UNITS_H
#define GPUSORT_HOST_MEMORY_UNITS_H

#include <stddef.h>
#include <stdint.h>

/* A chunk is the size of a huge page. */
#define CHUNK_UNITS ((size_t) 512)

/* A bit for each unit, and a count for each chunk by which searches skip it. */
typedef struct UnitSet
{
	uint64_t *bits;
	uint16_t *counts;
} UnitSet;

/* Makes an empty set.  It must be destroyed even if this fails. */
extern bool units_create(UnitSet *set, size_t chunks);
extern void units_destroy(UnitSet *set);

/* Puts units "first" to end - 1 in or out, and returns how many that changed. */
extern size_t units_assign(UnitSet *set, size_t first, size_t end, bool member);

/* The first such unit from "first" on, or "end" if there is none before that. */
extern size_t units_next(const UnitSet *set, size_t first, size_t end, bool member);

/* The first of the lowest "count" such units in a row below "end", or "end". */
extern size_t units_find(const UnitSet *set, size_t count, size_t end, bool member);

#endif
