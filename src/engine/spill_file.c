/*
 * spill_file.c
 *	  Space in the temporary files that backends lend to a sort.
 */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/spill_file.h"

SortStatus
spill_file_extend(SpillFile *file, uint64_t bytes, Extent *extent)
{
	file->wanted = file->used + bytes;
	if (file->fd < 0 || file->wanted > file->size)
		return SORT_NEEDS_SPACE;
	*extent = (Extent){file, file->used, bytes};
	file->used += bytes;
	return SORT_OK;
}

static SortStatus
transfer(const Extent *extent, uint64_t offset, char *data, size_t bytes, bool writing)
{
	if (offset + bytes > extent->bytes)
		return SORT_BAD_INPUT;
	offset += extent->offset;
	while (bytes > 0)
	{
		ssize_t done = writing ? pwrite(extent->file->fd, data, bytes, (off_t) offset)
							   : pread(extent->file->fd, data, bytes, (off_t) offset);

		if (done < 0 && errno == EINTR)
			continue;
		if (done == 0)
			errno = writing ? ENOSPC : EIO;
		if (done <= 0)
			return SORT_IO_ERROR;
		data += done;
		offset += (uint64_t) done;
		bytes -= (size_t) done;
	}
	return SORT_OK;
}

SortStatus
extent_write(const Extent *extent, uint64_t offset, const void *data, size_t bytes)
{
	return transfer(extent, offset, (char *) data, bytes, true);
}

SortStatus
extent_read(const Extent *extent, uint64_t offset, void *data, size_t bytes)
{
	return transfer(extent, offset, data, bytes, false);
}

bool
free_space_take(FreeSpace *space, uint64_t bytes, Extent *extent)
{
	for (uint32_t i = 0; i < space->count; i++)
	{
		Extent *gap = &space->extents[i];

		if (gap->bytes >= bytes)
		{
			*extent = (Extent){gap->file, gap->offset, bytes};
			gap->offset += bytes;
			gap->bytes -= bytes;
			return true;
		}
	}
	return false;
}

/*
 * Merges take runs in the order in which they were written, so neighbours join
 * up and the list stays short.  Without memory for it, the space is only lost.
 */
void
free_space_add(FreeSpace *space, Extent extent)
{
	Extent *extents;

	for (uint32_t i = space->count; i-- > 0;)
	{
		Extent gap = space->extents[i];

		if (gap.file == extent.file && (gap.offset + gap.bytes == extent.offset ||
										extent.offset + extent.bytes == gap.offset))
		{
			if (gap.offset < extent.offset)
				extent.offset = gap.offset;
			extent.bytes += gap.bytes;
			space->extents[i] = space->extents[--space->count];
		}
	}
	extents = realloc(space->extents, (space->count + 1) * sizeof(Extent));
	if (extents == NULL)
		return;
	extents[space->count++] = extent;
	space->extents = extents;
}
