/*
 * channel.h
 *	  A backend's connection to the service.
 */
#ifndef GPUSORT_CHANNEL_H
#define GPUSORT_CHANNEL_H

#include "client/client.h"
#include "client/waits.h"
#include "common/wire.h"

typedef struct Channel
{
	int socket;	 /* or -1 */
	int fd;		 /* came with the last reply, or -1 */
	char *slots; /* the lane, or NULL */
	uint32 page_bytes;
	uint64 sort_id;
	uint32 sent; /* the sequence numbers of the last request and the last reply */
	uint32 answered;
	const char *problem; /* why channel_connect() failed, as a phrase */
	MemoryContextCallback on_reset;
} Channel;

/* How far a caller will go to reach the service. */
typedef enum Patience
{
	PATIENCE_NONE,	 /* does not wait for it to start */
	PATIENCE_SHORT,	 /* waits a moment for that */
	PATIENCE_LONG,	 /* waits up to gpusort.service_timeout, but not in an outage */
	PATIENCE_ALWAYS, /* sits out a short outage too */
} Patience;

/* The channel is closed when this context, in which it must lie, is reset. */
extern void channel_init(Channel *channel, MemoryContext context);

/* Connects and says hello, starting the service if need be. */
extern FallbackReason channel_connect(Channel *channel, Hello *hello,
									  Patience patience);

/* Maps the lane that came with the last reply.  False, with errno, on failure. */
extern bool channel_map(Channel *channel, uint32 page_bytes);

static inline SortPage *
channel_slot(const Channel *channel, uint32 slot)
{
	return (SortPage *) (channel->slots + (size_t) slot * channel->page_bytes);
}

/* Does not wait.  A failure shows when the reply is due. */
extern void channel_send(Channel *channel, Request request, int fd);

/* Waits for the next reply.  False if the service has died or does not respond. */
extern bool channel_receive(Channel *channel, WaitKind wait, Reply *reply);

#endif
