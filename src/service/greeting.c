/*
 * greeting.c
 *	  Answers a connection's first message.  This runs on the main thread.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "service/connection.h"
#include "service/devices.h"
#include "service/notice.h"
#include "service/process.h"

static bool saw_upgrade;

bool
connection_saw_upgrade(void)
{
	return saw_upgrade;
}

static bool
peer_is_our_user(int socket)
{
	struct ucred peer;
	socklen_t length = sizeof(peer);

	return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
		   peer.uid == geteuid();
}

static bool
options_are_valid(const SortOptions *options)
{
	if (options->wish > WISH_GPU || options->nlocales > SORT_MAX_LOCALES ||
		options->feeders < 1 || options->feeders > SORT_MAX_FEEDERS ||
		options->threads > SORT_MAX_FEEDERS ||
		(options->memory_limit != 0 && options->memory_limit < SORT_MIN_MEMORY))
		return false;
	for (uint32_t i = 0; i < options->nlocales; i++)
		if (memchr(options->locales[i], '\0', SORT_LOCALE_NAME_BYTES) == NULL)
			return false;
	return memchr(options->libc_version, '\0', sizeof(options->libc_version)) != NULL;
}

static ReplyStatus
open_sort(Connection *connection, const SortOptions *options, bool pausing)
{
	if (!options_are_valid(options))
		return REPLY_BAD_REQUEST;

	/* Backends have the postmaster's libc, so a new service would not help them. */
	if (options->nlocales > 0 && strcmp(options->libc_version, libc_version()) != 0)
		return REPLY_VERSION;
	if (pausing)
		return REPLY_BUSY;
	connection->is_leader = true;
	connection->job = job_open(options);
	return connection->job != NULL ? REPLY_OK : REPLY_NO_MEMORY;
}

/* A file, because a report of any size must go out without waiting. */
static int
make_report(void)
{
	Report *report = jobs_report();
	size_t bytes;
	int fd;

	if (report == NULL)
		return -1;
	report->service_pid = getpid();
	devices_report(report);
	bytes = sizeof(Report) + report->nsorts * sizeof(SortReport);
	fd = memfd_create("gpusort-report", MFD_CLOEXEC);
	if (fd >= 0 && write(fd, report, bytes) != (ssize_t) bytes)
	{
		close(fd);
		fd = -1;
	}
	free(report);
	return fd;
}

static ReplyStatus
answer(Connection *connection, const Hello *hello, size_t length, bool pausing, int *fd)
{
	if (!greeting_matches(hello->greeting))
	{
		saw_upgrade |= process_was_replaced();
		return REPLY_VERSION;
	}
	if (length != sizeof(Hello))
		return REPLY_BAD_REQUEST;
	switch (hello->purpose)
	{
		case PURPOSE_OPEN:
			return open_sort(connection, &hello->options, pausing);
		case PURPOSE_ATTACH:
			connection->job = job_find(hello->sort_id);
			return connection->job != NULL ? REPLY_OK : REPLY_ABANDONED;
		case PURPOSE_REPORT:
			*fd = make_report();
			return *fd >= 0 ? REPLY_OK : REPLY_NO_MEMORY;
		default:
			return REPLY_BAD_REQUEST;
	}
}

Greeted
connection_greet(Connection *connection, bool pausing)
{
	Hello hello = {0};
	Reply reply = {.greeting = GREETING};
	ssize_t length = wire_receive(connection->socket, &hello, sizeof(hello), NULL);
	int fd = -1;

	if (length == WIRE_NOTHING_YET)
		return GREETED_NOT_YET;
	if (length == WIRE_CLOSED || !peer_is_our_user(connection->socket))
		return GREETED_AND_DONE;

	reply.status = answer(connection, &hello, length, pausing, &fd);
	if (connection->job != NULL)
		reply.sort_id = connection->job->id;
	wire_send(connection->socket, &reply, sizeof(reply), fd);
	if (fd >= 0)
		close(fd);
	return connection->job != NULL ? GREETED_FOR_SORT : GREETED_AND_DONE;
}
