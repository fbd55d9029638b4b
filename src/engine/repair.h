/*
 * repair.h
 *	  The true order of entries whose keys only approximate a libc collation.
 */
#ifndef GPUSORT_REPAIR_H
#define GPUSORT_REPAIR_H

#include <locale.h>

#include "engine/device.h"

/* A row's index, and room to merge it. */
#define REPAIR_BYTES_PER_ROW (2 * sizeof(uint32_t))

typedef struct Locales
{
	int count;
	locale_t handles[SORT_MAX_LOCALES];
} Locales;

typedef struct Repair
{
	const Locales *locales;
	const SortPage *const *pages; /* in host memory, by block number */
	uint32_t *indices;			  /* in key order; as many again follow as scratch */
	uint32_t rows;
	Control *control;
	bool changed; /* set if any index moved */
} Repair;

extern bool locales_open(Locales *locales, int count, const char *const *names);
extern void locales_close(Locales *locales);

/* Checks every entry and text of a page whose header has been checked. */
extern bool repair_page_is_valid(const Locales *locales, const SortPage *page);

/* The true order, which for entries without texts is that of their keys. */
extern int entry_compare(const Locales *locales, const Entry *a, const Entry *b);

/* Puts the indices in the true order, unless cancelled. */
extern void repair_run(Repair *repair, int threads);

#endif
