/*
 * run.h
 *	  Sorted runs on disk: pages of entries, one after another.
 */
#ifndef GPUSORT_RUN_H
#define GPUSORT_RUN_H

#include "engine/blocks.h"
#include "engine/spill_file.h"

/* An entry's head and key, kept after the entry is gone. */
typedef struct SavedKey
{
	Entry words[ENTRY_MAX_KEY_WORDS];
} SavedKey;

typedef struct RunPage
{
	uint64_t offset;
	uint64_t first_row;
	bool ties; /* the tie flag of its first row */
} RunPage;

typedef struct Run
{
	struct Run *next;
	Extent extent;
	uint64_t bytes; /* written so far */
	uint64_t rows;
	uint64_t pages;
	uint64_t max_page_cost;
	bool inexact;
	RunPage *index; /* only in a run that is read at random */
} Run;

typedef struct RunWriter
{
	Workshop *shop;
	Run *run;
	PageBuffer buffer;
	SavedKey last;
} RunWriter;

extern void saved_key_set(SavedKey *saved, const Entry *entry);

/* The most that "pages" pages of "bytes" in all can take once sorted. */
extern uint64_t run_space_needed(const Workshop *shop, uint64_t bytes, uint64_t pages);

/*
 * Writing a run.  "pages" is as for run_space_needed().  Closing returns the run
 * if "keep" is set, and may follow a failed open.
 */
extern SortStatus run_writer_open(RunWriter *writer, Workshop *shop, Extent extent,
								  uint64_t pages, bool indexed);
extern SortStatus run_writer_add(RunWriter *writer, Order *order);
extern Run *run_writer_close(RunWriter *writer, bool keep);

/* Reads and checks the page at *offset, and moves *offset past it. */
extern SortStatus run_read_page(const Workshop *shop, const Run *run, uint64_t *offset,
								SortPage *buffer, CheckedPage *checked);

/* As sort_read(), from an indexed run. */
extern SortStatus run_read_rows(const Workshop *shop, const Run *run, SortPage *buffer,
								uint64_t first, uint64_t max_rows, SortPage *page);

/* Frees a run and those after it. */
extern void runs_free(Run *run);

#endif
