/*
 * report.c
 *	  Asks the service about its devices and its sorts.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "utils/memutils.h"

#include "client/channel.h"
#include "client/report.h"
#include "client/supervisor.h"

#define START_PATIENCE_MS 3000
#define RETRY_MS 10

static Report *
read_report(int fd)
{
	struct stat file;
	Report *report;

	if (fd < 0 || fstat(fd, &file) != 0 || file.st_size < (off_t) sizeof(Report))
		elog(ERROR, "the gpusort service sent no report");
	report = palloc(file.st_size);
	if (pread(fd, report, file.st_size, 0) != file.st_size ||
		report->ndevices > lengthof(report->devices) ||
		report->nsorts != (file.st_size - sizeof(Report)) / sizeof(SortReport))
		elog(ERROR, "the gpusort service sent a malformed report");
	return report;
}

static Report *
fetch_report(FallbackReason *reason, const char **problem)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "gpusort report", ALLOCSET_SMALL_SIZES);
	Channel *channel = MemoryContextAlloc(context, sizeof(Channel));
	Hello hello = {.purpose = PURPOSE_REPORT};
	Report *report = NULL;

	channel_init(channel, context);
	*reason = channel_connect(channel, &hello, PATIENCE_NONE);
	*problem = *reason == FALLBACK_NONE ? NULL : channel->problem;
	if (*reason == FALLBACK_NONE)
		report = read_report(channel->fd);
	MemoryContextDelete(context);
	return report;
}

Report *
report_devices(const char **problem)
{
	int64 deadline = clock_ms() + START_PATIENCE_MS;

	for (;;)
	{
		FallbackReason reason;
		Report *report = fetch_report(&reason, problem);

		if (!(report ? report->gpus_starting : reason == FALLBACK_STARTING) ||
			clock_ms() >= deadline)
			return report;
		if (report != NULL)
			pfree(report);
		wait_for_event(WAIT_CONNECT, -1, RETRY_MS);
	}
}

Report *
report_sorts(const char **problem)
{
	FallbackReason reason;
	Report *report;

	*problem = NULL;
	if (!service_is_supervised())
		return NULL;
	report = fetch_report(&reason, problem);
	if (reason == FALLBACK_STARTING)
		*problem = NULL;
	return report;
}
