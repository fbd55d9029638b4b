/*
 * wide_rows.c
 *	  Rows too wide for a page, which stay behind in temporary files.
 *
 * Stored rows are at most a heap page wide, so these are rare: they hold large
 * computed values.  Keeping them out of the service bounds every size there.
 */
#include "postgres.h"

#include <fcntl.h>

#include "access/parallel.h"

#include "executor/wide_rows.h"

static BufFile *
get_file(WideFiles *files, SortClient *client, int process, bool create)
{
	ListCell *cell;

	while (list_length(files->files) <= process)
		files->files = lappend(files->files, NULL);
	cell = list_nth_cell(files->files, process);
	if (lfirst(cell) == NULL)
	{
		FileSet *set = client_files(client);
		char name[32];

		snprintf(name, sizeof(name), "wide%d", process);
		lfirst(cell) = create ? BufFileCreateFileSet(set, name)
							  : BufFileOpenFileSet(set, name, O_RDONLY, false);
	}
	return lfirst(cell);
}

WideRow
wide_row_write(WideFiles *files, SortClient *client, MinimalTuple row)
{
	WideRow reference = {.length = row->t_len, .process = ParallelWorkerNumber + 1};
	BufFile *file = get_file(files, client, reference.process, true);
	off_t offset;

	BufFileTell(file, &reference.segment, &offset);
	reference.offset = offset;
	BufFileWrite(file, row, row->t_len);
	return reference;
}

MinimalTuple
wide_row_read(WideFiles *files, SortClient *client, const WideRow *reference)
{
	BufFile *file = get_file(files, client, reference->process, false);
	MinimalTuple row = palloc(reference->length);

	if (BufFileSeek(file, reference->segment, reference->offset, SEEK_SET) != 0 ||
		BufFileRead(file, row, reference->length) != reference->length)
		ereport(ERROR, (errcode(ERRCODE_IO_ERROR),
						errmsg("could not read a sorted row from its temporary file")));
	return row;
}

void
wide_files_close(WideFiles *files)
{
	ListCell *cell;

	foreach(cell, files->files)
	{
		if (lfirst(cell) != NULL)
			BufFileClose(lfirst(cell));
	}
	files->files = NIL;
}
