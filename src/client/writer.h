/*
 * writer.h
 *	  Packs keys and rows into pages, and sends each when it is full.
 */
#ifndef GPUSORT_WRITER_H
#define GPUSORT_WRITER_H

#include "client/client.h"
#include "keys/keys.h"

#define WRITE_AHEAD_BYTES 1024

typedef struct PageWriter
{
	SortClient *client;
	SortPage *page;	 /* NULL between pages */
	char *next;		 /* where the next entry goes */
	size_t room;	 /* bytes left for entries and their offsets */
	uint32 *offsets; /* of the entries so far */
	uint32 rows;
	uint32 max_row_bytes;
	uint64 rows_sent;
	bool starts_run;  /* the next page begins a presorted run */
	bool needs_check; /* a text was too long for the service to compare whole */
} PageWriter;

/* The client must have joined or attached. */
extern void writer_init(PageWriter *writer, SortClient *client);

/* Sends the page in hand, if any. */
extern void writer_flush(PageWriter *writer);

/* For writer_add() alone. */
extern void writer_next_page(PageWriter *writer);
extern char *writer_add_with_texts(PageWriter *writer, const Key *key,
								   uint32 row_bytes);

/* Begins an entry with "extra" bytes after its row. */
static inline char *
writer_begin_entry(PageWriter *writer, const Key *key, uint32 row_bytes, uint32 extra)
{
	uint32 words = (key->length + ENTRY_HEAD_BYTES + 7) / 8;
	size_t bytes = (size_t) words * 8 + PAGE_ALIGN(row_bytes) + extra;
	uint32 head = entry_make_head(words, row_bytes,
								  (key->inexact ? ENTRY_INEXACT : 0) |
									  (extra ? ENTRY_HAS_TEXTS : 0));
	char *entry;

	if (unlikely(bytes + sizeof(uint32) > writer->room))
		writer_next_page(writer);
	entry = writer->next;

	/* The device has read the slot since we last wrote it, so it is cold. */
	__builtin_prefetch(entry + WRITE_AHEAD_BYTES, 1);
	__builtin_prefetch(entry + WRITE_AHEAD_BYTES + 64, 1);
	writer->offsets[writer->rows++] = (uint32) (entry - (char *) writer->page);
	writer->next = entry + bytes;
	writer->room -= bytes + sizeof(uint32);

	for (size_t i = 0; i < words; i++)
		memcpy(entry + i * 8, (const char *) key + i * 8, 8);
	memcpy(entry, &head, sizeof(head));
	return entry + (size_t) words * 8;
}

/*
 * Adds an entry, and returns the 8-aligned place where the caller is to write
 * its row of at most max_row_bytes, before the next call.
 */
static inline char *
writer_add(PageWriter *writer, const Key *key, uint32 row_bytes)
{
	if (key->ntexts > 0)
		return writer_add_with_texts(writer, key, row_bytes);
	return writer_begin_entry(writer, key, row_bytes, 0);
}

#endif
