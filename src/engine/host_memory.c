/*
 * host_memory.c
 *	  Large allocations of host memory that stay warm between sorts.
 *
 * Touching a page for the first time costs more than sorting what is in it, so
 * freed memory is kept, and blocks and arrays of any size are cut from the same
 * region of address space.  Each unit of a region is in one of three states:
 *
 *	used  allocated
 *	idle  free, but the process may still hold a page for it
 *	cold  free, with no page
 *
 * What is used or idle is "held".  Allocation takes the lowest idle range that
 * fits, or else the lowest free one, and the highest idle units are given back
 * first, so that warm memory gathers at the bottom.
 *
 * One touch brings in a whole huge page.  A chunk therefore becomes held all at
 * once if the limit allows, and is switched to small pages if it does not, or
 * when only a part of it is given back.
 *
 * A region is reserved inaccessible, which strict overcommit does not charge
 * for, and a prefix of it is committed as needed.  One region usually suffices.
 * Where address space is limited they are small, and so more in number.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/host_memory.h"
#include "engine/host_memory_units.h"

#if defined(__has_include) && __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes) ((void) 0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes) ((void) 0)
#endif

#define CHUNK_BYTES (CHUNK_UNITS * HOST_MEMORY_UNIT)
#define REGION_CHUNKS ((size_t) 32768)

/* Changing a mapping stalls other threads' page faults, so do it seldom. */
#define COMMIT_CHUNKS ((size_t) 16)

typedef struct Region
{
	struct Region *next;
	char *mapping; /* a chunk longer than the region, to align it */
	char *base;
	size_t chunks;
	size_t committed; /* chunks */
	UnitSet used;
	UnitSet idle;
	bool huge[]; /* which chunks are set to use huge pages */
} Region;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Region *regions; /* the oldest first */
static uint64_t held_units;
static uint64_t limit_units = UINT64_MAX;

static size_t
divide_up(size_t number, size_t divisor)
{
	return number / divisor + (number % divisor != 0);
}

static char *
unit_address(const Region *region, size_t unit)
{
	return region->base + unit * HOST_MEMORY_UNIT;
}

static bool
chunk_is_cold(const Region *region, size_t chunk)
{
	return region->used.counts[chunk] == 0 && region->idle.counts[chunk] == 0;
}

static void
region_destroy(Region *region)
{
	if (region->mapping != MAP_FAILED)
		munmap(region->mapping, (region->chunks + 1) * CHUNK_BYTES);
	units_destroy(&region->used);
	units_destroy(&region->idle);
	free(region);
}

static Region *
region_create(size_t chunks)
{
	Region *region = calloc(1, sizeof(Region) + chunks * sizeof(bool));

	if (region == NULL)
		return NULL;
	region->chunks = chunks;
	region->mapping = mmap(NULL, (chunks + 1) * CHUNK_BYTES, PROT_NONE,
						   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (region->mapping == MAP_FAILED || !units_create(&region->used, chunks) ||
		!units_create(&region->idle, chunks))
	{
		region_destroy(region);
		return NULL;
	}
	region->base = region->mapping + -(uintptr_t) region->mapping % CHUNK_BYTES;
	return region;
}

static Region *
region_create_for(size_t units)
{
	size_t needed = divide_up(units, CHUNK_UNITS);
	struct rlimit space;
	bool plenty = getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur == RLIM_INFINITY;
	size_t preferred = plenty ? REGION_CHUNKS : COMMIT_CHUNKS;
	Region *region = needed < preferred ? region_create(preferred) : NULL;

	return region != NULL ? region : region_create(needed);
}

static bool
region_commit(Region *region, size_t chunks)
{
	char *start = region->base + region->committed * CHUNK_BYTES;
	size_t more;
	bool huge;

	if (chunks > region->chunks)
		chunks = region->chunks;
	if (chunks <= region->committed)
		return true;
	more = chunks - region->committed;
	if (mprotect(start, more * CHUNK_BYTES, PROT_READ | PROT_WRITE) != 0)
		return false;

	/* Where pages are larger than a unit, huge pages are larger than a chunk. */
	huge = getpagesize() == HOST_MEMORY_UNIT;
	huge &=
		madvise(start, more * CHUNK_BYTES, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE) == 0;
	memset(&region->huge[region->committed], huge, more);
	ASAN_POISON_MEMORY_REGION(start, more * CHUNK_BYTES);
	region->committed = chunks;
	return true;
}

/* Gives up the commitment for the cold chunks at the top. */
static void
region_decommit(Region *region)
{
	size_t keep = region->committed;
	char *start;
	size_t bytes;

	while (keep > 0 && chunk_is_cold(region, keep - 1))
		keep--;
	keep = divide_up(keep, COMMIT_CHUNKS) * COMMIT_CHUNKS;
	if (keep >= region->committed)
		return;
	start = region->base + keep * CHUNK_BYTES;
	bytes = (region->committed - keep) * CHUNK_BYTES;
	if (mmap(start, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		MAP_FAILED)
		return;
	ASAN_UNPOISON_MEMORY_REGION(start, bytes);
	region->committed = keep;
}

static void
chunk_set_huge(Region *region, size_t chunk, bool huge)
{
	if (region->huge[chunk] != huge && getpagesize() == HOST_MEMORY_UNIT &&
		madvise(region->base + chunk * CHUNK_BYTES, CHUNK_BYTES,
				huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE) == 0)
		region->huge[chunk] = huge;
}

/* Marks free units as used.  NULL if the system will not commit them. */
static void *
region_take(Region *region, size_t first, size_t units)
{
	size_t end = first + units;
	size_t chunks = divide_up(end, CHUNK_UNITS);

	if (chunks > region->committed &&
		!region_commit(region, divide_up(chunks, COMMIT_CHUNKS) * COMMIT_CHUNKS) &&
		!region_commit(region, chunks))
		return NULL;

	for (size_t chunk = first / CHUNK_UNITS; chunk < chunks; chunk++)
	{
		size_t start = chunk * CHUNK_UNITS;
		size_t stop = start + CHUNK_UNITS;

		if (!chunk_is_cold(region, chunk))
			continue;
		chunk_set_huge(region, chunk,
					   (start >= first && stop <= end) ||
						   held_units + CHUNK_UNITS <= limit_units);
		if (region->huge[chunk])
			held_units += units_assign(&region->idle, start, stop, true);
	}
	held_units += units - units_assign(&region->idle, first, end, false);
	units_assign(&region->used, first, end, true);
	return unit_address(region, first);
}

static void *
take_units(size_t units)
{
	Region **link;

	for (Region *region = regions; region != NULL; region = region->next)
	{
		size_t end = region->committed * CHUNK_UNITS;
		size_t first = units_find(&region->idle, units, end, true);

		if (first < end)
			return region_take(region, first, units);
	}
	for (link = &regions; *link != NULL; link = &(*link)->next)
	{
		size_t end = (*link)->chunks * CHUNK_UNITS;
		size_t first = units_find(&(*link)->used, units, end, false);

		if (first < end)
			return region_take(*link, first, units);
	}
	*link = region_create_for(units);
	return *link != NULL ? region_take(*link, 0, units) : NULL;
}

/*
 * Gives back one range of a chunk's idle units.  The lock is dropped meanwhile,
 * and the range passes for used, which also keeps the region in existence.
 */
static void
release_range(Region *region, size_t chunk)
{
	size_t page_units = (size_t) getpagesize() / HOST_MEMORY_UNIT;
	size_t stop = (chunk + 1) * CHUNK_UNITS;
	size_t first = units_next(&region->idle, chunk * CHUNK_UNITS, stop, true);
	size_t end = units_next(&region->idle, first, stop, false);
	size_t whole_first = divide_up(first, page_units) * page_units;
	size_t whole_end = end / page_units * page_units;

	if (end - first < CHUNK_UNITS)
		chunk_set_huge(region, chunk, false);
	held_units -= units_assign(&region->idle, first, end, false);
	units_assign(&region->used, first, end, true);

	pthread_mutex_unlock(&lock);
	if (whole_first < whole_end)
		madvise(unit_address(region, whole_first),
				(whole_end - whole_first) * HOST_MEMORY_UNIT, MADV_DONTNEED);
	pthread_mutex_lock(&lock);

	units_assign(&region->used, first, end, false);
}

/* The region and chunk of the highest idle unit, or NULL. */
static Region *
highest_idle(size_t *chunk)
{
	Region *found = NULL;

	for (Region *region = regions; region != NULL; region = region->next)
	{
		size_t end = region->committed;

		while (end > 0 && region->idle.counts[end - 1] == 0)
			end--;
		if (end > 0)
		{
			found = region;
			*chunk = end - 1;
		}
	}
	return found;
}

/* Called with the lock, which it drops at times. */
static void
release_down_to(uint64_t units)
{
	Region *region;
	size_t chunk = 0;

	while (held_units > units && (region = highest_idle(&chunk)) != NULL)
	{
		Region **link = &regions;

		release_range(region, chunk);
		region_decommit(region);
		if (region->committed > 0)
			continue;
		while (*link != region)
			link = &(*link)->next;
		*link = region->next;
		region_destroy(region);
	}
}

void *
host_alloc(size_t bytes)
{
	size_t units = bytes > 0 ? divide_up(bytes, HOST_MEMORY_UNIT) : 1;
	void *memory;

	if (bytes > (size_t) 1 << 44)
		return NULL;
	pthread_mutex_lock(&lock);
	memory = take_units(units);
	if (memory == NULL)
	{
		/* Idle memory may be what uses up the address space or the commit limit. */
		release_down_to(0);
		memory = take_units(units);
	}
	release_down_to(limit_units);
	pthread_mutex_unlock(&lock);

	if (memory != NULL)
		ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
	return memory;
}

void
host_free(void *memory, size_t bytes)
{
	size_t units = bytes > 0 ? divide_up(bytes, HOST_MEMORY_UNIT) : 1;
	Region *region;
	size_t first;

	if (memory == NULL)
		return;
	ASAN_POISON_MEMORY_REGION(memory, units * HOST_MEMORY_UNIT);

	pthread_mutex_lock(&lock);
	region = regions;
	while ((uintptr_t) memory - (uintptr_t) region->base >=
		   region->chunks * CHUNK_BYTES)
		region = region->next;
	first = (size_t) ((char *) memory - region->base) / HOST_MEMORY_UNIT;

	/* Going on after a double free would let two sorts share memory. */
	if (units_assign(&region->used, first, first + units, false) != units)
		abort();
	units_assign(&region->idle, first, first + units, true);
	release_down_to(limit_units);
	pthread_mutex_unlock(&lock);
}

void
host_memory_set_limit(uint64_t bytes)
{
	pthread_mutex_lock(&lock);
	limit_units = bytes / HOST_MEMORY_UNIT;
	release_down_to(limit_units);
	pthread_mutex_unlock(&lock);
}

void
host_memory_trim(uint64_t bytes)
{
	pthread_mutex_lock(&lock);
	release_down_to(bytes / HOST_MEMORY_UNIT);
	pthread_mutex_unlock(&lock);
}

uint64_t
host_memory_held(void)
{
	uint64_t units;

	pthread_mutex_lock(&lock);
	units = held_units;
	pthread_mutex_unlock(&lock);
	return units * HOST_MEMORY_UNIT;
}
