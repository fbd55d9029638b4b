/*
 * supervisor.h
 *	  The background worker that keeps the service running, as backends see it.
 */
#ifndef GPUSORT_SUPERVISOR_H
#define GPUSORT_SUPERVISOR_H

#include "client/shared.h"

extern bool service_is_supervised(void);

/* Keeps backends from asking for the service for a while. */
extern void service_declare_outage(Outage outage, int64 milliseconds);

/* Why the service is not worth trying now, as a phrase, or NULL if it is. */
extern const char *service_problem(void);

/*
 * Has the supervisor check on a service that has been silent since that time.
 * Returns for how many milliseconds such a check has gone unanswered.
 */
extern int64 service_doubt(int64 since);

/* How long a sort that has another way waits for the service to answer. */
#define SERVICE_PATIENCE_MS 250

extern PGDLLEXPORT void gpusort_supervisor_main(Datum argument);

#endif
