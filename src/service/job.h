/*
 * job.h
 *	  A sort, as the connections that take part in it share it.
 */
#ifndef GPUSORT_JOB_H
#define GPUSORT_JOB_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "common/protocol.h"
#include "engine/sort.h"
#include "service/lane.h"

typedef struct Job
{
	uint64_t id;
	SortOptions options;

	/* Guards the next group, and is held while the sort is admitted. */
	pthread_mutex_t door;
	Lane *leader_lane;
	Device *on;
	int64_t first_tried_at;
	uint32_t workers_joined;
	bool closed; /* to further workers */
	char why_no_gpu[MESSAGE_TEXT_BYTES];
	int files[SORT_MAX_FEEDERS]; /* our own descriptors of the spill files */
	int nfiles;

	atomic_uint workers_feeding;
	atomic_bool failed;

	/* Changed only under the lock of the list of jobs. */
	LIST_ENTRY(Job) link;
	int references;
	Sort *sort; /* NULL until admitted */
	int device;
	int64_t admitted_at;
	int64_t failed_at;
	Reply failure;
} Job;

/* These are quick, and any thread may call them.  The first two give a reference. */
extern Job *job_open(const SortOptions *options);
extern Job *job_find(uint64_t id);
extern uint64_t job_steps(uint64_t id);
extern bool jobs_exist(void);

/* Returns a Report in malloc'd memory with the sorts filled in, or NULL. */
extern Report *jobs_report(void);

/* Cancels the sort.  The first failure is the answer to every later request. */
extern void job_fail(Job *job, ReplyStatus status, int error, const char *text);

/* Puts the failure in the reply, if there has been one. */
extern bool job_failed(Job *job, Reply *reply);

/*
 * Admits the sort unless that has been done.  The door must be held.  If this
 * returns false the job has failed, or else it is worth another try shortly.
 */
extern bool job_admit(Job *job);

/* The sort must have been admitted. */
extern SortProgress job_figures(Job *job, SortFigures *figures);

/* The last reference takes the sort with it, which may take long. */
extern void job_release(Job *job);

#endif
