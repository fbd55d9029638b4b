/*
 * client_private.h
 *	  What the files that implement client.h share.
 */
#ifndef GPUSORT_CLIENT_PRIVATE_H
#define GPUSORT_CLIENT_PRIVATE_H

#include "client/channel.h"

/* A page of the result that lies in a slot.  It has no rows if there is none. */
typedef struct HeldPage
{
	const SortPage *page;
	uint64 first;
	uint32 rows;
	uint32 slot;
} HeldPage;

typedef struct Reader
{
	uint64 rows;
	bool random_access;
	HeldPage latest;
	HeldPage previous;		  /* kept only for random access */
	uint32 busy_slots;		  /* a bit for each that is held or asked for */
	uint32 asked[LANE_SLOTS]; /* the slot of each read, by its sequence number */
} Reader;

struct SortClient
{
	Channel channel;
	SortTicket ticket;
	bool is_leader;
	bool has_workers; /* or may have */
	bool forced;	  /* to a device, so that it must not fall back */
	int64 joined_at;  /* by clock_us() */
	uint32 feeder;
	uint32 next_slot;
	File file; /* to spill to, or -1 */
	MemoryContextCallback on_reset;
	Reader reader;
};

/* The reply to the oldest request that has had none.  Raises its error, if any. */
extern void client_await(SortClient *client, WaitKind wait, Reply *reply);

/* The errors, in errors.c.  None of these returns. */
extern void report_lost_service(void);
extern void report_failed_request(const Reply *reply);
extern void report_unavailable(const char *problem);

#endif
