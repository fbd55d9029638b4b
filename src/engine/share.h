/*
 * share.h
 *	  The part of the budgets that one sort holds.
 *
 * The sort's lock must be held for every call, except to peek.
 */
#ifndef GPUSORT_SHARE_H
#define GPUSORT_SHARE_H

#include "engine/sort.h"

/*
 * Sizes in pages.  A page of the smallest entries costs five once the memory to
 * sort it is counted.  Writing a run takes three more: the order's two, and one
 * to write from.  A merge of two runs needs twenty.
 */
#define RUN_WRITING_PAGES 3U
#define FEEDER_MIN_PAGES 8U
#define SORT_MIN_PAGES 32U

typedef struct Share
{
	Device *device;
	Budget *device_budget;
	Budget *host_budget;
	bool mirrored; /* blocks have a copy on the host, so count in both budgets */
	uint32_t page_bytes;
	uint64_t limit;
	uint64_t bytes;	  /* held for blocks and orders */
	uint32_t buffers; /* host pages held besides, if the device is not the host */
	bool in_device;	  /* the sort's lock is held by a thread in reserve() */
} Share;

/* Chooses the page size and takes the minimum.  False if it is not to be had. */
extern bool share_admit(Share *share, const SortConfig *config);

/* Makes the share at least "bytes", if the limit and the budgets allow. */
extern bool share_grow(Share *share, uint64_t bytes);

/* Gives back what is over "bytes". */
extern void share_shrink(Share *share, uint64_t bytes);

/* Tries to make room for this many host pages, and returns how many there are. */
extern uint32_t share_buffers(Share *share, uint32_t count);
extern void share_release(Share *share);

/*
 * A GPU can take seconds to find memory, and all that the sort's lock guards then
 * stands still.  If that is so now, this returns true and keeps it so until
 * share_end_peek(), so that it can be read without the lock.
 */
extern bool share_begin_peek(Share *share);
extern void share_end_peek(void);

#endif
