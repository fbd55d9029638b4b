/*
 * client.h
 *	  A sort in the service, as one backend or parallel worker sees it.
 *
 *	leader: open, [ticket], join, (page, submit)..., finish, read..., close
 *	worker: attach, (page, submit)..., leave
 *
 * Up to a successful join or attach, a service that cannot be had is reported
 * as a reason, and the caller sorts by other means; with gpusort.device set to
 * cpu or gpu it is an error instead.  From then on every failure is an error.
 * A client belongs to the memory context it was made in, and lets go of all it
 * holds when that is reset.  Every wait can be cancelled.
 */
#ifndef GPUSORT_CLIENT_H
#define GPUSORT_CLIENT_H

#include "storage/fileset.h"

#include "common/page.h"

/* Why core's tuplesort did the work. */
typedef enum FallbackReason
{
	FALLBACK_NONE,
	FALLBACK_FEW_ROWS,
	FALLBACK_DISABLED, /* gpusort.enabled was turned off after planning */
	FALLBACK_STARTING,
	FALLBACK_NO_SERVICE,
	FALLBACK_NO_MEMORY,
	FALLBACK_VERSION,
	FALLBACK_LOCALE,
	FALLBACK_ORDER, /* the collation's sort keys disagreed with its comparator */
} FallbackReason;

#define FALLBACK_REASONS (FALLBACK_ORDER + 1)

typedef struct SortClient SortClient;

typedef struct SortRequest
{
	double expected_rows; /* decides whether a starting service is worth a wait */
	int feeders;		  /* processes that may feed it, with the leader */
	int threads;		  /* see SortConfig */
	bool presorted;
	int nlocales;
	const char *const *locales;
} SortRequest;

/* All that a worker needs in order to attach.  It may be copied. */
typedef struct SortTicket
{
	uint64 sort_id;
	FileSet files;
} SortTicket;

typedef struct SortSummary
{
	char device[16];	 /* "CPU" or "GPU 0" */
	char why_no_gpu[96]; /* empty on a GPU, or if the CPU was asked for */
	uint64 rows;
	uint64 runs;
	uint64 peak_memory; /* bytes */
	uint64 disk;		/* bytes */
} SortSummary;

/* Makes the sort known to the service, which sets nothing aside for it yet. */
extern SortClient *client_open(const SortRequest *request, FallbackReason *reason);
extern const SortTicket *client_ticket(const SortClient *client);

/*
 * Get slots to fill.  The first to ask has the sort admitted.  If a worker has
 * attached, the leader's join is never refused.
 */
extern bool client_join(SortClient *client, FallbackReason *reason);
extern SortClient *client_attach(const SortTicket *ticket);

/*
 * A free slot of client_page_bytes(), in which to build a page.  Submitting it
 * does not wait.  For starts_run, see feeder_add().
 */
extern uint32 client_page_bytes(const SortClient *client);
extern SortPage *client_page(SortClient *client);
extern void client_submit(SortClient *client, bool starts_run);

/* A worker's last call: waits until the service has all its pages, and closes. */
extern void client_leave(SortClient *client);

/* Sorts.  All workers must have left.  Fails unless the service has "rows" rows. */
extern void client_finish(SortClient *client, uint64 rows, bool random_access,
						  SortSummary *summary);

/*
 * The page of rows that holds row "position", and in *first the position of its
 * first row.  It is valid until the next call.  Pages are fetched ahead, but not
 * past row "limit" unless asked for.  Without random_access, positions must not
 * go back before the page last returned.
 */
extern const SortPage *client_read(SortClient *client, uint64 position, uint64 limit,
								   uint64 *first);

/* The sort's set of temporary files, which is deleted with the leader's client. */
extern FileSet *client_files(SortClient *client);

/* The leader's last call.  It may come at any point. */
extern void client_close(SortClient *client);

/* Asks for the service to be started, if it is not running, and does not wait. */
extern void client_start_service(void);

/* A few words for EXPLAIN, such as "too few rows". */
extern const char *fallback_reason_text(FallbackReason reason);

/* Counts for gpusort_stats.  Sorts that finish on a device count themselves. */
extern void stats_count_fallback(FallbackReason reason);

#endif
