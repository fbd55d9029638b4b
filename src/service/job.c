/*
 * job.c
 *	  A sort, as the connections that take part in it share it.
 *
 * Opening a job costs nothing.  The first process to join has it admitted, along
 * with the leader's lane, so that a leader whose workers have fed the sort can
 * always finish it.  A refusal holds for all who come later, so that a leader
 * which sorts by other means has all the rows.
 */
#include <stdlib.h>
#include <sys/stat.h>

#include "service/devices.h"
#include "service/job.h"
#include "service/notice.h"
#include "service/watchdog.h"

/* How long a newcomer may wait for the memory of a sort that is being freed. */
#define FREEING_MS 200

#define TRUNCATE_STEP_BYTES ((off_t) 1 << 30)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Job) jobs;
static uint64_t last_id;

Job *
job_open(const SortOptions *options)
{
	Job *job = calloc(1, sizeof(Job));

	if (job == NULL)
		return NULL;
	job->options = *options;
	job->references = 1;
	job->device = DEVICE_CPU;
	pthread_mutex_init(&job->door, NULL);

	/* A ticket from an earlier service must not fit any sort of this one. */
	pthread_mutex_lock(&lock);
	if (last_id == 0)
		last_id = (uint64_t) clock_us() << 8;
	job->id = ++last_id;
	LIST_INSERT_HEAD(&jobs, job, link);
	pthread_mutex_unlock(&lock);
	return job;
}

static Job *
look_up(uint64_t id)
{
	Job *job = LIST_FIRST(&jobs);

	while (job != NULL && (job->id != id || job->references == 0))
		job = LIST_NEXT(job, link);
	return job;
}

Job *
job_find(uint64_t id)
{
	Job *job;

	pthread_mutex_lock(&lock);
	job = look_up(id);
	if (job != NULL)
		job->references++;
	pthread_mutex_unlock(&lock);
	return job;
}

uint64_t
job_steps(uint64_t id)
{
	uint64_t steps = 0;
	Job *job;

	pthread_mutex_lock(&lock);
	job = look_up(id);
	if (job != NULL && job->sort != NULL)
		steps = sort_steps(job->sort);
	pthread_mutex_unlock(&lock);
	return steps;
}

bool
jobs_exist(void)
{
	bool exist;

	pthread_mutex_lock(&lock);
	exist = !LIST_EMPTY(&jobs);
	pthread_mutex_unlock(&lock);
	return exist;
}

void
job_fail(Job *job, ReplyStatus status, int error, const char *text)
{
	pthread_mutex_lock(&lock);
	if (!job->failed)
	{
		job->failure.status = status;
		job->failure.error = error;
		text_set(job->failure.text, "%s", text);
		job->failed_at = clock_ms();
		job->failed = true;
		if (job->sort != NULL)
			sort_cancel(job->sort);
	}
	pthread_mutex_unlock(&lock);
}

bool
job_failed(Job *job, Reply *reply)
{
	if (!job->failed)
		return false;
	reply->status = job->failure.status;
	reply->error = job->failure.error;
	text_set(reply->text, "%s", job->failure.text);
	return true;
}

/* A backend does not wait for one sort to be freed before it begins the next. */
static bool
memory_is_coming_back(void)
{
	int64_t now = clock_ms();
	bool coming = false;

	pthread_mutex_lock(&lock);
	for (Job *job = LIST_FIRST(&jobs); job != NULL; job = LIST_NEXT(job, link))
		coming |=
			job->failed && job->admitted_at != 0 && now - job->failed_at < FREEING_MS;
	pthread_mutex_unlock(&lock);
	return coming;
}

static SortConfig
make_config(const SortOptions *options)
{
	SortConfig config = {
		.memory_limit = options->memory_limit,
		.feeders = (int) options->feeders,
		.threads = (int) options->threads,
		.presorted = options->presorted != 0,
		.nlocales = (int) options->nlocales,
		.run_rows = options->run_rows,
		.memory_rows = options->memory_rows,
	};

	for (int i = 0; i < config.nlocales; i++)
		config.locales[i] = options->locales[i];
	return config;
}

static ReplyStatus
create_sort(Job *job)
{
	SortConfig config = make_config(&job->options);
	Sort *sort;
	int device;
	ReplyStatus status =
		devices_admit(job->options.wish, &config, &sort, &device, job->why_no_gpu);

	if (status != REPLY_OK)
		return status;
	job->on = config.device;
	job->leader_lane = lane_acquire(sort_page_bytes(sort), job->on, true);
	if (job->leader_lane == NULL)
	{
		sort_destroy(sort);
		devices_release(device);
		return REPLY_NO_MEMORY;
	}
	pthread_mutex_lock(&lock);
	job->sort = sort;
	job->device = device;
	job->admitted_at = clock_ms();
	pthread_mutex_unlock(&lock);
	return REPLY_OK;
}

bool
job_admit(Job *job)
{
	bool coming_back;
	ReplyStatus status;

	if (job->failed)
		return false;
	if (job->sort != NULL)
		return true;
	if (job->first_tried_at == 0)
		job->first_tried_at = clock_ms();
	coming_back =
		clock_ms() - job->first_tried_at < FREEING_MS && memory_is_coming_back();
	status = create_sort(job);
	if (status == REPLY_NO_MEMORY && coming_back)
		status = REPLY_BUSY;
	if (status != REPLY_OK && status != REPLY_BUSY)
		job_fail(job, status, 0, job->why_no_gpu);
	return status == REPLY_OK;
}

/*
 * Whoever closes a deleted file last pays for freeing it.  That must not be a
 * backend which is trying to answer a cancel.  A huge file takes long enough to
 * look like a hang, so it goes in steps.
 */
static void
free_file(int fd)
{
	struct stat file;
	off_t size = fstat(fd, &file) == 0 ? file.st_size : 0;

	while (size > 0)
	{
		size = size > TRUNCATE_STEP_BYTES ? size - TRUNCATE_STEP_BYTES : 0;
		if (ftruncate(fd, size) != 0)
		{
			notice_log("could not truncate a temporary file: %s", strerror(errno));
			break;
		}
		watch_step();
	}
	close(fd);
}

static void
destroy_sort(Job *job)
{
	watch_device(job->device);
	lane_release(job->leader_lane);
	sort_destroy(job->sort);
	devices_release(job->device);

	watch_device(DEVICE_CPU);
	for (int i = 0; i < job->nfiles; i++)
		free_file(job->files[i]);
}

void
job_release(Job *job)
{
	bool last;

	pthread_mutex_lock(&lock);
	last = --job->references == 0;
	pthread_mutex_unlock(&lock);
	if (!last)
		return;

	if (job->sort != NULL)
		destroy_sort(job);
	pthread_mutex_lock(&lock);
	LIST_REMOVE(job, link);
	pthread_mutex_unlock(&lock);
	pthread_mutex_destroy(&job->door);
	free(job);
}

SortProgress
job_figures(Job *job, SortFigures *figures)
{
	SortProgress progress;

	sort_progress(job->sort, &progress);
	*figures = (SortFigures){progress.rows, progress.runs, progress.memory,
							 progress.disk, job->device};
	return progress;
}

static void
report_job(Job *job, SortReport *row)
{
	static const char *const phases[] = {"loading", "sorting", "merging", "returning"};
	SortPhase phase = job_figures(job, &row->figures).phase;

	row->owner = job->options.owner;
	row->processes = 1 + job->workers_feeding;
	row->age_ms = clock_ms() - job->admitted_at;
	snprintf(row->phase, sizeof(row->phase), "%s", phases[phase]);
}

Report *
jobs_report(void)
{
	size_t count = 0;
	Report *report;
	Job *job;

	pthread_mutex_lock(&lock);
	for (job = LIST_FIRST(&jobs); job != NULL; job = LIST_NEXT(job, link))
		count++;
	report = calloc(1, sizeof(Report) + count * sizeof(SortReport));
	for (job = LIST_FIRST(&jobs); report && job; job = LIST_NEXT(job, link))
		if (!job->failed && job->sort != NULL)
			report_job(job, &report->sorts[report->nsorts++]);
	pthread_mutex_unlock(&lock);
	return report;
}
