/*
 * channel.c
 *	  A backend's connection to the service.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "storage/fd.h"

#include "client/channel.h"
#include "client/supervisor.h"
#include "settings.h"

/* The socket, and room for a descriptor that comes through it. */
#define CHANNEL_FDS 2

/*
 * The server allows a third of its descriptors for such uses.  We have another way
 * to sort, while postgres_fdw and the like would fail if we left them none.
 */
#define MAX_CHANNELS (max_safe_fds / 4 / CHANNEL_FDS)

/* How often a backend that waits has the supervisor check on the service. */
#define DOUBT_EVERY_MS 1000

/* How long an outage may be for a sort with no other way to sit it out. */
#define OUTAGE_PATIENCE_MS 2000

#define RETRY_MS 2

static int open_channels;

static void
close_passed_fd(Channel *channel)
{
	if (channel->fd >= 0)
		close(channel->fd);
	channel->fd = -1;
}

/* Hanging up frees the lane for another sort, so the mapping has to go first. */
static void
channel_close(Channel *channel)
{
	if (channel->slots != NULL)
		munmap(channel->slots, (size_t) LANE_SLOTS * channel->page_bytes);
	channel->slots = NULL;
	close_passed_fd(channel);
	if (channel->socket < 0)
		return;
	close(channel->socket);
	channel->socket = -1;
	open_channels--;
	for (int i = 0; i < CHANNEL_FDS; i++)
		ReleaseExternalFD();
}

static void
close_on_reset(void *channel)
{
	channel_close(channel);
}

void
channel_init(Channel *channel, MemoryContext context)
{
	*channel = (Channel){
		.socket = -1,
		.fd = -1,
		.on_reset = {.func = close_on_reset, .arg = channel},
	};
	MemoryContextRegisterResetCallback(context, &channel->on_reset);
}

static bool
open_socket(Channel *channel)
{
	int acquired = 0;

	if (open_channels >= MAX_CHANNELS)
		return false;

	/* Each wait takes one more, and it would be an error to find none then. */
	while (acquired < CHANNEL_FDS + 1 && AcquireExternalFD())
		acquired++;
	if (acquired > CHANNEL_FDS)
		channel->socket = socket(AF_UNIX, WIRE_SOCKET_TYPE, 0);
	while (acquired-- > (channel->socket >= 0 ? CHANNEL_FDS : 0))
		ReleaseExternalFD();
	if (channel->socket < 0)
		return false;
	open_channels++;
	return true;
}

/* Like wire_receive(), but waits until "deadline". */
static ssize_t
receive_until(Channel *channel, WaitKind wait, Reply *reply, int64 deadline)
{
	close_passed_fd(channel);
	for (;;)
	{
		ssize_t length =
			wire_receive(channel->socket, reply, sizeof(Reply), &channel->fd);
		int64 now;

		if (length != WIRE_NOTHING_YET || (now = clock_ms()) >= deadline)
			return length;
		wait_for_event(wait, channel->socket, deadline - now);
	}
}

/* Waits for as long as the service shows signs of life, but at most "limit_ms". */
static ssize_t
receive(Channel *channel, WaitKind wait, Reply *reply, int64 limit_ms)
{
	int64 start = clock_ms();
	int64 step = Min(Min(DOUBT_EVERY_MS, gpusort_service_timeout), limit_ms);

	for (;;)
	{
		ssize_t length = receive_until(channel, wait, reply, clock_ms() + step);
		int64 now = clock_ms();
		bool giving_up = now - start >= limit_ms;

		if (length != WIRE_NOTHING_YET)
			return length;

		/* The supervisor kills it sooner, unless one of them is stuck for good. */
		if (service_doubt(giving_up ? start : now) >
				2 * (int64) gpusort_service_timeout ||
			giving_up)
			return WIRE_NOTHING_YET;
	}
}

static FallbackReason
refused(Channel *channel, FallbackReason reason, const char *problem)
{
	channel_close(channel);
	channel->problem = problem;
	return reason;
}

static FallbackReason
try_to_connect(Channel *channel, const Hello *hello, int64 limit_ms)
{
	struct sockaddr_un address = WIRE_ADDRESS;
	ssize_t length = WIRE_CLOSED;
	Reply reply = {0};

	if (!open_socket(channel))
		return refused(channel, FALLBACK_NO_SERVICE,
					   "this process has too many open files");
	if (connect(channel->socket, (struct sockaddr *) &address, sizeof(address)) == 0 &&
		wire_send(channel->socket, hello, sizeof(Hello), -1))
		length = receive(channel, WAIT_CONNECT, &reply, limit_ms);

	if (length == WIRE_NOTHING_YET)
		return refused(channel, FALLBACK_NO_SERVICE, "the service is not responding");
	if (length == WIRE_CLOSED)
		return refused(channel, FALLBACK_STARTING, "the service is starting");
	if (length != sizeof(Reply) || !greeting_matches(reply.greeting) ||
		reply.status == REPLY_VERSION)
		return refused(channel, FALLBACK_VERSION,
					   "the service has another version of gpusort or of libc");
	if (reply.status == REPLY_BUSY)
		return refused(channel, FALLBACK_STARTING, "the service is about to restart");
	if (reply.status != REPLY_OK)
		return refused(channel, FALLBACK_NO_SERVICE,
					   "the service has refused the request");
	channel->sort_id = reply.sort_id;
	return FALLBACK_NONE;
}

FallbackReason
channel_connect(Channel *channel, Hello *hello, Patience patience)
{
	int64 limit_ms =
		patience >= PATIENCE_LONG ? gpusort_service_timeout : SERVICE_PATIENCE_MS;
	int64 start = clock_ms();

	hello->greeting = GREETING;
	for (;;)
	{
		const char *problem = service_problem();

		if (problem != NULL)
		{
			if (patience != PATIENCE_ALWAYS || clock_ms() - start >= OUTAGE_PATIENCE_MS)
				return refused(channel, FALLBACK_NO_SERVICE, problem);
		}
		else
		{
			FallbackReason reason = try_to_connect(channel, hello, limit_ms);

			if (reason != FALLBACK_STARTING)
				return reason;
			client_start_service();
			if (service_problem() != NULL)
				continue;
			if (patience == PATIENCE_NONE || clock_ms() - start >= limit_ms)
				return reason;
		}
		wait_for_event(WAIT_CONNECT, -1, RETRY_MS);
	}
}

bool
channel_map(Channel *channel, uint32 page_bytes)
{
	void *slots;

	/* The kernel drops a descriptor that the receiver has no room for. */
	if (channel->fd < 0)
	{
		errno = EMFILE;
		return false;
	}
	slots = mmap(NULL, (size_t) LANE_SLOTS * page_bytes, PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_POPULATE, channel->fd, 0);
	if (slots == MAP_FAILED)
		return false;
	close_passed_fd(channel);
	channel->slots = slots;
	channel->page_bytes = page_bytes;
	return true;
}

void
channel_send(Channel *channel, Request request, int fd)
{
	if (request.type != REQUEST_GRANT)
		request.sequence = ++channel->sent;
	if (!wire_send(channel->socket, &request, sizeof(request), fd) && errno != EPIPE &&
		errno != ECONNRESET && errno != ENOTCONN && errno != ECONNREFUSED)
		ereport(ERROR, errcode_for_socket_access(),
				errmsg("could not send to the gpusort service: %m"));
}

bool
channel_receive(Channel *channel, WaitKind wait, Reply *reply)
{
	ssize_t length = receive(channel, wait, reply, PG_INT64_MAX);

	if (length == WIRE_CLOSED || length == WIRE_NOTHING_YET)
		return false;
	if (length != sizeof(Reply) || reply->sort_id != channel->sort_id ||
		reply->sequence != channel->answered + 1)
		elog(ERROR, "the gpusort service sent a reply that was not asked for");
	if (reply->status != REPLY_NEEDS_SPACE)
		channel->answered++;
	reply->text[sizeof(reply->text) - 1] = '\0';
	return true;
}
