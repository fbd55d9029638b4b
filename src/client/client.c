/*
 * client.c
 *	  Opens a sort in the service, feeds it and closes it.
 *
 * Pages go out through the slots in turn, and a process waits only when the slot
 * that is next has not come back.  That is also when it hears that the service
 * needs disk space for it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "client/client_private.h"
#include "client/shared.h"
#include "settings.h"

/* A sort this large is worth the few milliseconds that the service takes to start. */
#define ROWS_WORTH_A_WAIT 200000

#define MAX_RETRY_MS 32

/*
 * Runs before the channel closes, so that the files are logged with their full
 * size.  It runs only once, so a cancel must not cut it short.
 */
static void
delete_files(void *argument)
{
	SortClient *client = argument;

	if (!client->is_leader)
		return;
	HOLD_INTERRUPTS();
	FileSetDeleteAll(&client->ticket.files);
	RESUME_INTERRUPTS();
}

/* A context cannot be made to forget a callback, so each client has its own. */
static SortClient *
create_client(void)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "gpusort client", ALLOCSET_SMALL_SIZES);
	SortClient *client = MemoryContextAllocZero(context, sizeof(SortClient));

	channel_init(&client->channel, context);
	client->file = -1;
	client->on_reset = (MemoryContextCallback){.func = delete_files, .arg = client};
	MemoryContextRegisterResetCallback(context, &client->on_reset);
	return client;
}

/* After an error, the resource owner closes the file instead. */
void
client_close(SortClient *client)
{
	if (client->file >= 0)
		FileClose(client->file);
	MemoryContextDelete(GetMemoryChunkContext(client));
}

static bool
fill_options(SortOptions *options, const SortRequest *request)
{
	static const DeviceWish wishes[] = {
		[GPUSORT_DEVICE_AUTO] = WISH_ANY,
		[GPUSORT_DEVICE_CPU] = WISH_CPU,
		[GPUSORT_DEVICE_GPU] = WISH_GPU,
	};

	options->memory_limit = (uint64) Max(gpusort_sort_memory, 0) * 1024;
	options->owner = (SortOwner){MyProcPid, GetSessionUserId(), MyDatabaseId};
	options->wish = wishes[gpusort_device];
	options->feeders = Min(Max(request->feeders, 1), SORT_MAX_FEEDERS);
	options->threads = Min(Max(request->threads, 0), SORT_MAX_FEEDERS);
	options->presorted = request->presorted;
	options->run_rows = gpusort_debug_run_rows;
	options->memory_rows = gpusort_debug_memory_rows;
	options->nlocales = request->nlocales;
	strlcpy(options->libc_version, libc_version(), sizeof(options->libc_version));
	Assert(request->nlocales <= SORT_MAX_LOCALES);
	for (int i = 0; i < request->nlocales; i++)
		if (strlcpy(options->locales[i], request->locales[i], SORT_LOCALE_NAME_BYTES) >=
			SORT_LOCALE_NAME_BYTES)
			return false;
	return true;
}

static Patience
patience_for(const SortRequest *request)
{
	if (gpusort_device != GPUSORT_DEVICE_AUTO)
		return PATIENCE_ALWAYS;
	if (gpusort_min_rows == 0)
		return PATIENCE_LONG;
	return request->expected_rows >= ROWS_WORTH_A_WAIT ? PATIENCE_SHORT : PATIENCE_NONE;
}

SortClient *
client_open(const SortRequest *request, FallbackReason *reason)
{
	SortClient *client = create_client();
	Hello hello = {.purpose = PURPOSE_OPEN};

	client->forced = gpusort_device != GPUSORT_DEVICE_AUTO;
	client->has_workers = request->feeders > 1;
	if (fill_options(&hello.options, request))
		*reason = channel_connect(&client->channel, &hello, patience_for(request));
	else
	{
		*reason = FALLBACK_LOCALE;
		client->channel.problem = "the name of a locale is too long";
	}
	if (*reason != FALLBACK_NONE)
	{
		if (client->forced)
			report_unavailable(client->channel.problem);
		client_close(client);
		return NULL;
	}
	client->ticket.sort_id = client->channel.sort_id;
	FileSetInit(&client->ticket.files);
	client->is_leader = true;
	return client;
}

const SortTicket *
client_ticket(const SortClient *client)
{
	return &client->ticket;
}

FileSet *
client_files(SortClient *client)
{
	return &client->ticket.files;
}

/*
 * PostgreSQL counts only what passes FileWrite().  One byte at the new end of the
 * file charges all of it to temp_file_limit.
 */
static void
grant_space(SortClient *client, uint64 size)
{
	bool is_new = client->file < 0;
	char zero = 0;

	if (is_new)
	{
		char name[32];

		snprintf(name, sizeof(name), "runs.%u", client->feeder);
		client->file = FileSetCreate(&client->ticket.files, name);
	}
	if (FileWrite(client->file, &zero, 1, (off_t) size - 1, WAIT_EVENT_BUFFILE_WRITE) !=
		1)
		ereport(
			ERROR, errcode_for_file_access(),
			errmsg("could not write to file \"%s\": %m", FilePathName(client->file)));
	channel_send(&client->channel, (Request){.type = REQUEST_GRANT, .end = size},
				 is_new ? FileGetRawDesc(client->file) : -1);
}

/* False if the service is lost. */
static bool
next_reply(SortClient *client, WaitKind wait, Reply *reply)
{
	while (channel_receive(&client->channel, wait, reply))
	{
		if (reply->status != REPLY_NEEDS_SPACE)
			return true;
		grant_space(client, reply->file_size);
	}
	return false;
}

void
client_await(SortClient *client, WaitKind wait, Reply *reply)
{
	if (!next_reply(client, wait, reply))
		report_lost_service();

	/*
	 * When one worker fails, the others keep quiet, so that its error is the one
	 * that the user sees.  The leader cannot finish such a sort.
	 */
	if (reply->status == REPLY_ABANDONED && !client->is_leader)
		return;
	if (reply->status != REPLY_OK)
		report_failed_request(reply);
}

/* Sends a request when no other is under way, and gets its reply. */
static bool
call(SortClient *client, Request request, WaitKind wait, Reply *reply)
{
	for (int retry_ms = 1;; retry_ms = Min(retry_ms * 2, MAX_RETRY_MS))
	{
		channel_send(&client->channel, request, -1);
		if (!next_reply(client, wait, reply))
			return false;
		if (reply->status != REPLY_BUSY)
			return true;
		wait_for_event(wait, -1, retry_ms);
	}
}

static bool
take_lane(SortClient *client, const Reply *reply)
{
	client->feeder = reply->joined.feeder;
	client->joined_at = clock_us();
	return channel_map(&client->channel, reply->joined.page_bytes);
}

bool
client_join(SortClient *client, FallbackReason *reason)
{
	Reply reply;

	if (!call(client, (Request){.type = REQUEST_JOIN}, WAIT_CONNECT, &reply))
	{
		/* Workers' rows may have been lost with it. */
		if (client->forced || client->has_workers)
			report_lost_service();
		*reason = FALLBACK_NO_SERVICE;
		return false;
	}
	if (reply.status == REPLY_OK)
	{
		if (!take_lane(client, &reply))
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not map memory of the gpusort service: %m"));
		*reason = FALLBACK_NONE;
		return true;
	}
	if (client->forced ||
		(reply.status != REPLY_NO_MEMORY && reply.status != REPLY_NO_LOCALE))
		report_failed_request(&reply);
	*reason = reply.status == REPLY_NO_LOCALE ? FALLBACK_LOCALE : FALLBACK_NO_MEMORY;
	return false;
}

SortClient *
client_attach(const SortTicket *ticket)
{
	SortClient *client = create_client();
	Hello hello = {.purpose = PURPOSE_ATTACH, .sort_id = ticket->sort_id};
	Reply reply;

	client->ticket = *ticket;
	if (channel_connect(&client->channel, &hello, PATIENCE_LONG) != FALLBACK_NONE ||
		!call(client, (Request){.type = REQUEST_JOIN}, WAIT_CONNECT, &reply) ||
		reply.status != REPLY_OK)
		client_close(client);
	else if (!take_lane(client, &reply))
		client_leave(client);
	else
		return client;
	return NULL;
}

uint32
client_page_bytes(const SortClient *client)
{
	return client->channel.page_bytes;
}

static void
await_pages(SortClient *client, uint32 at_most)
{
	Reply reply;

	while (client->channel.sent - client->channel.answered > at_most)
		client_await(client, WAIT_LOAD, &reply);
}

SortPage *
client_page(SortClient *client)
{
	await_pages(client, LANE_SLOTS - 1);
	return channel_slot(&client->channel, client->next_slot);
}

void
client_submit(SortClient *client, bool starts_run)
{
	Request request = {
		.type = REQUEST_ADD, .slot = client->next_slot, .flag = starts_run};

	channel_send(&client->channel, request, -1);
	client->next_slot = (client->next_slot + 1) % LANE_SLOTS;
}

void
client_leave(SortClient *client)
{
	await_pages(client, LANE_SLOTS - 1);
	channel_send(&client->channel, (Request){.type = REQUEST_LEAVE}, -1);
	await_pages(client, 0);
	client_close(client);
}

static void
count_sort(const SortClient *client, const SortFigures *figures)
{
	stats_count(figures->device == DEVICE_CPU ? COUNTER_CPU_SORTS : COUNTER_GPU_SORTS,
				1);
	stats_count(COUNTER_ROWS, figures->rows);
	stats_count(COUNTER_MICROSECONDS, clock_us() - client->joined_at);
	if (figures->disk > 0)
	{
		stats_count(COUNTER_SPILLS, 1);
		stats_count(COUNTER_SPILL_BYTES, figures->disk);
	}
}

void
client_finish(SortClient *client, uint64 rows, bool random_access, SortSummary *summary)
{
	Request request = {.type = REQUEST_FINISH, .flag = random_access, .end = rows};
	Reply reply;

	await_pages(client, 0);
	if (!call(client, request, WAIT_SORT, &reply))
		report_lost_service();
	if (reply.status != REPLY_OK)
		report_failed_request(&reply);
	client->reader = (Reader){.rows = rows, .random_access = random_access};
	count_sort(client, &reply.finished);

	*summary = (SortSummary){
		.rows = reply.finished.rows,
		.runs = reply.finished.runs,
		.peak_memory = reply.finished.memory,
		.disk = reply.finished.disk,
	};
	device_label(reply.finished.device, summary->device);
	strlcpy(summary->why_no_gpu, reply.text, sizeof(summary->why_no_gpu));
}
