/*
 * wide_rows.h
 *	  Rows too wide for a page, which stay behind in temporary files.
 */
#ifndef GPUSORT_WIDE_ROWS_H
#define GPUSORT_WIDE_ROWS_H

#include "access/htup_details.h"
#include "storage/buffile.h"

#include "client/client.h"

/* Travels in place of the row. */
typedef struct WideRow
{
	uint32 zero; /* where a minimal tuple has its length */
	uint32 length;
	int32 process; /* 0 for the leader, and from 1 for the workers */
	int32 segment;
	int64 offset;
} WideRow;

/* Starts zeroed. */
typedef struct WideFiles
{
	List *files; /* by process; NULL where not open */
} WideFiles;

static inline bool
row_is_wide(const void *row)
{
	return ((const WideRow *) row)->zero == 0;
}

/* All writers must have closed their files before anyone reads. */
extern WideRow wide_row_write(WideFiles *files, SortClient *client, MinimalTuple row);
extern MinimalTuple wide_row_read(WideFiles *files, SortClient *client,
								  const WideRow *reference);
extern void wide_files_close(WideFiles *files);

#endif
