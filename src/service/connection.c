/*
 * connection.c
 *	  Takes a connection's requests in order, and sends the replies.
 *
 * The service never hangs up on a client that has a lane, not even on one that
 * breaks the protocol: only the client's own hanging up shows that it has stopped
 * using the slots.
 */
#include "service/connection.h"
#include "service/notice.h"
#include "service/watchdog.h"

static void
answer_queue(Connection *connection)
{
	while (connection->queued > 0 && connection->space_asked == 0)
	{
		const Request *request = &connection->queue[0];
		Reply reply = {GREETING, connection->job->id, request->sequence, REPLY_OK};
		int fd = -1;

		if (!job_failed(connection->job, &reply))
			fd = request_run(connection, request, &reply);
		if (job_failed(connection->job, &reply))
		{
			connection->space_asked = 0;
			fd = -1;
		}
		if (!wire_send(connection->socket, &reply, sizeof(reply), fd))
		{
			/* Either it has gone, or it would wait for this reply forever. */
			connection_hung_up(connection);
			shutdown(connection->socket, SHUT_WR);
		}
		if (connection->space_asked == 0)
			memmove(connection->queue, connection->queue + 1,
					--connection->queued * sizeof(Request));
	}
}

static void
take_request(Connection *connection, const Request *request, size_t length, int fd)
{
	if (length == sizeof(Request) && request->type == REQUEST_GRANT)
	{
		request_grant(connection, request->end, fd);
		return;
	}
	if (fd >= 0)
		close(fd);
	if (length != sizeof(Request) || fd >= 0)
		request_refuse(connection, "malformed request");
	if (request->sequence != ++connection->sequence)
		request_refuse(connection, "request out of sequence");
	if (connection->queued == LANE_SLOTS)
	{
		request_refuse(connection, "too many requests at once");
		connection->space_asked = 0;
		answer_queue(connection);
	}
	connection->queue[connection->queued++] = *request;
}

bool
connection_serve(Connection *connection)
{
	/* A busy client then goes to the back of the line. */
	for (uint32_t i = 0; i < LANE_SLOTS; i++)
	{
		Request request = {0};
		int fd;
		ssize_t length =
			wire_receive(connection->socket, &request, sizeof(request), &fd);

		if (length == WIRE_NOTHING_YET)
			break;
		if (length == WIRE_CLOSED)
		{
			if (fd >= 0)
				close(fd);
			return false;
		}
		watch_begin(connection->job->id);
		take_request(connection, &request, length, fd);
		answer_queue(connection);
		watch_end();
	}
	return true;
}

void
connection_hung_up(Connection *connection)
{
	if (connection->is_leader || connection->stage == STAGE_FEEDING)
		job_fail(connection->job, REPLY_ABANDONED, 0, "");
}

void
connection_end(Connection *connection)
{
	watch_begin(connection->job->id);
	watch_device(connection->job->device);
	connection_hung_up(connection);
	if (connection->lane != NULL && !connection->is_leader)
		lane_release(connection->lane);
	job_release(connection->job);
	watch_end();
}
