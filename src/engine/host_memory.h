/*
 * host_memory.h
 *	  Large allocations of host memory that stay warm between sorts.
 */
#ifndef GPUSORT_HOST_MEMORY_H
#define GPUSORT_HOST_MEMORY_H

#include <stddef.h>
#include <stdint.h>

/* Allocations are aligned to this, and rounded up to it. */
#define HOST_MEMORY_UNIT 4096U

/* NULL if the system has no more.  The contents are whatever was left there. */
extern void *host_alloc(size_t bytes);

/* Frees an allocation, or a part of one that begins at a multiple of the unit. */
extern void host_free(void *memory, size_t bytes);

/*
 * Freed memory is kept for reuse only so far as all that is held, in use or
 * not, stays within this limit.  Lowering it gives memory back at once.  There is
 * no limit until one is set.
 */
extern void host_memory_set_limit(uint64_t bytes);

/* Gives freed memory back, until at most "bytes" are held or all is in use. */
extern void host_memory_trim(uint64_t bytes);
extern uint64_t host_memory_held(void);

#endif
