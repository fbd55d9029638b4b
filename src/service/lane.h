/*
 * lane.h
 *	  The slots that one connection shares with the service.
 */
#ifndef GPUSORT_LANE_H
#define GPUSORT_LANE_H

#include "engine/budget.h"
#include "engine/device.h"

typedef struct Lane
{
	struct Lane *next; /* in the free list */
	char *memory;
	size_t bytes;
	int fd;
	Device *pinned_by;
} Lane;

/* Lanes and sorts draw on this together. */
extern Budget host_budget;

extern void host_budget_set_limit(uint64_t bytes);

/*
 * A lane for pages of "page_bytes" on their way to "device", or NULL.  Unless it
 * is "needed", a new one leaves room in the budget for newcomers.
 */
extern Lane *lane_acquire(uint32_t page_bytes, Device *device, bool needed);

/* The client must have hung up, and no call on the lane may be running. */
extern void lane_release(Lane *lane);

/*
 * A GPU that has failed may not unpin.  If its driver then met other memory at a
 * lane's address, it would copy the old pages; so from now on none gets one.
 */
extern void lanes_retire_addresses(void);

/* Gives back the lanes that are kept warm.  False if there were none. */
extern bool lanes_give_back(void);

#endif
