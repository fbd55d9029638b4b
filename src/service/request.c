/*
 * request.c
 *	  Checks each request, and turns it into a call on the engine.
 *
 * A request that fails makes its whole sort fail, and the caller then finds the
 * reply in the job.
 */
#include <fcntl.h>

#include "service/connection.h"
#include "service/devices.h"
#include "service/notice.h"
#include "service/watchdog.h"

int max_merges = 1;
static atomic_int merges;

void
request_refuse(Connection *connection, const char *problem)
{
	job_fail(connection->job, REPLY_BAD_REQUEST, 0, problem);
}

/* Returns whether an engine call succeeded, and deals with it if not. */
static bool
succeeded(Connection *connection, SortStatus status, Reply *reply)
{
	Job *job = connection->job;
	char text[MESSAGE_TEXT_BYTES];

	switch (status)
	{
		case SORT_OK:
			return true;
		case SORT_NEEDS_SPACE:
			connection->space_asked = feeder_space_wanted(connection->feeder);
			reply->status = REPLY_NEEDS_SPACE;
			reply->file_size = connection->space_asked;
			break;
		case SORT_CANCELLED:
			job_fail(job, REPLY_ABANDONED, 0, "");
			break;
		case SORT_NO_MEMORY:
			job_fail(job, REPLY_OUT_OF_MEMORY, 0, "");
			break;
		case SORT_NO_LOCALE:
		case SORT_BAD_INPUT:
			request_refuse(connection, "malformed page");
			break;
		case SORT_IO_ERROR:
			job_fail(job, REPLY_IO_ERROR, errno, "");
			break;
		case SORT_DEVICE_ERROR:
			devices_fail(job->device, text);
			job_fail(job, REPLY_DEVICE_ERROR, 0, text);
			break;
	}
	return false;
}

/* The door must be held.  A worker that is turned away does the sort no harm. */
static bool
join_worker(Connection *connection)
{
	Job *job = connection->job;
	Lane *lane;

	if (job->closed || job->workers_joined + 1 == SORT_MAX_FEEDERS)
		return false;
	watch_device(job->device);
	lane = lane_acquire(sort_page_bytes(job->sort), job->on, false);
	if (lane == NULL)
		return false;
	connection->feeder = sort_join(job->sort);
	if (connection->feeder == NULL)
	{
		lane_release(lane);
		return false;
	}
	connection->lane = lane;
	job->workers_joined++;
	job->workers_feeding++;
	return true;
}

static int
join(Connection *connection, Reply *reply)
{
	Job *job = connection->job;

	pthread_mutex_lock(&job->door);
	if (!job_admit(job))
		reply->status = REPLY_BUSY;
	else if (connection->is_leader)
	{
		connection->lane = job->leader_lane;
		connection->feeder = sort_leader(job->sort);
	}
	else if (join_worker(connection))
		reply->joined.feeder = job->workers_joined;
	else
		reply->status = REPLY_NO_MEMORY;
	pthread_mutex_unlock(&job->door);

	if (reply->status != REPLY_OK)
		return -1;
	connection->stage = STAGE_FEEDING;
	reply->joined.page_bytes = sort_page_bytes(job->sort);
	return connection->lane->fd;
}

static SortPage *
slot_page(const Connection *connection, uint32_t slot)
{
	size_t page_bytes = sort_page_bytes(connection->job->sort);

	return (SortPage *) (connection->lane->memory + slot * page_bytes);
}

static bool
close_door(Job *job)
{
	bool alone;

	pthread_mutex_lock(&job->door);
	job->closed = true;
	alone = job->workers_feeding == 0;
	pthread_mutex_unlock(&job->door);
	return alone;
}

/*
 * Merging files can take minutes, and must leave threads for everyone else.  The
 * merges that run wait for nobody, so those that are put off get their turn.
 */
static void
sort_unless_busy(Connection *connection, bool spilled, Reply *reply)
{
	Job *job = connection->job;

	if (spilled && ++merges > max_merges)
		reply->status = REPLY_BUSY;
	else if (succeeded(connection, sort_finish(job->sort, connection->random_access),
					   reply))
		connection->stage = STAGE_READING;
	if (spilled)
		merges--;
}

static void
finish(Connection *connection, const Request *request, Reply *reply)
{
	Job *job = connection->job;
	SortProgress progress;

	if (!close_door(job))
	{
		/* A worker that has died may not have been noticed yet. */
		job_fail(job, REPLY_ABANDONED, 0, "");
		return;
	}
	sort_progress(job->sort, &progress);
	connection->rows = request->end;
	connection->random_access = request->flag != 0;
	sort_unless_busy(connection, progress.disk > 0, reply);
	if (connection->stage != STAGE_READING)
		return;

	progress = job_figures(job, &reply->finished);
	reply->finished.memory = progress.peak_memory;
	text_set(reply->text, "%s", job->why_no_gpu);
	if (progress.rows != connection->rows)
		request_refuse(connection, "the rows received are not the rows sent");
}

static void
read_page(Connection *connection, const Request *request, Reply *reply)
{
	SortPage *page = slot_page(connection, request->slot);
	uint64_t first =
		request->first == READ_ONWARD ? connection->next_row : request->first;
	uint64_t end = request->end < connection->rows ? request->end : connection->rows;

	if (first > connection->rows ||
		(first < connection->next_row && !connection->random_access))
	{
		request_refuse(connection, "row out of range");
		return;
	}
	reply->read.first = first;
	if (first >= end ||
		!succeeded(connection,
				   sort_read(connection->job->sort, first, end - first, page), reply))
		return;
	reply->read.rows = page->rows;
	reply->read.bytes = page->bytes;
	connection->next_row = first + reply->read.rows;
}

static bool
is_allowed(const Connection *connection, const Request *request)
{
	Stage stage = connection->stage;

	switch (request->type)
	{
		case REQUEST_JOIN:
			return stage == STAGE_GREETED;
		case REQUEST_ADD:
			return stage == STAGE_FEEDING && request->slot < LANE_SLOTS &&
				   !(connection->is_leader && connection->job->closed);
		case REQUEST_LEAVE:
			return stage == STAGE_FEEDING && !connection->is_leader;
		case REQUEST_FINISH:
			return stage == STAGE_FEEDING && connection->is_leader;
		case REQUEST_READ:
			return stage == STAGE_READING && request->slot < LANE_SLOTS;
		default:
			return false;
	}
}

int
request_run(Connection *connection, const Request *request, Reply *reply)
{
	if (!is_allowed(connection, request))
	{
		request_refuse(connection, "unexpected request");
		return -1;
	}
	if (request->type == REQUEST_JOIN)
		return join(connection, reply);

	watch_device(connection->job->device);
	if (request->type == REQUEST_ADD)
		succeeded(connection,
				  feeder_add(connection->feeder, slot_page(connection, request->slot),
							 request->flag != 0),
				  reply);
	else if (request->type == REQUEST_READ)
		read_page(connection, request, reply);
	else if (request->type == REQUEST_FINISH)
		finish(connection, request, reply);
	else
	{
		connection->stage = STAGE_LEFT;
		connection->job->workers_feeding--;
	}
	return -1;
}

/* The job keeps a descriptor of each file, to free its space at the end. */
static bool
keep_file(Connection *connection, int fd)
{
	Job *job = connection->job;
	int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);

	/* The kernel drops a descriptor that the receiver has no room for. */
	if (copy < 0)
	{
		job_fail(job, REPLY_IO_ERROR, EMFILE, "");
		return false;
	}
	pthread_mutex_lock(&job->door);
	job->files[job->nfiles++] = copy;
	pthread_mutex_unlock(&job->door);
	connection->has_file = true;
	return true;
}

void
request_grant(Connection *connection, uint64_t size, int fd)
{
	uint64_t asked = connection->space_asked;
	Reply unused;

	connection->space_asked = 0;
	if (asked == 0 || size != asked || (connection->has_file && fd >= 0))
		request_refuse(connection, "unexpected grant of space");
	else if (connection->has_file || keep_file(connection, fd))
	{
		succeeded(connection, feeder_grant_space(connection->feeder, fd, size),
				  &unused);
		return;
	}
	if (fd >= 0)
		close(fd);
}
