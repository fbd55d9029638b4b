/*
 * spill_file.h
 *	  Space in the temporary files that backends lend to a sort.
 */
#ifndef GPUSORT_SPILL_FILE_H
#define GPUSORT_SPILL_FILE_H

#include "engine/device.h"

typedef struct SpillFile
{
	int fd;			 /* -1 until the first grant */
	uint64_t used;	 /* handed out as extents */
	uint64_t size;	 /* granted, and so charged to the backend */
	uint64_t wanted; /* after SORT_NEEDS_SPACE */
} SpillFile;

typedef struct Extent
{
	SpillFile *file;
	uint64_t offset;
	uint64_t bytes;
} Extent;

/* Extents whose runs have been merged away, for later merges to write to. */
typedef struct FreeSpace
{
	Extent *extents;
	uint32_t count;
} FreeSpace;

/* Takes space at the file's end, or returns SORT_NEEDS_SPACE. */
extern SortStatus spill_file_extend(SpillFile *file, uint64_t bytes, Extent *extent);
extern SortStatus extent_write(const Extent *extent, uint64_t offset, const void *data,
							   size_t bytes);
extern SortStatus extent_read(const Extent *extent, uint64_t offset, void *data,
							  size_t bytes);

extern bool free_space_take(FreeSpace *space, uint64_t bytes, Extent *extent);
extern void free_space_add(FreeSpace *space, Extent extent);

#endif
