/*
 * launch.c
 *	  How backends start the supervisor, and learn what it knows of the service.
 */
#include "postgres.h"

#include "postmaster/bgworker.h"
#include "storage/latch.h"

#include "client/supervisor.h"
#include "common/wire.h"

/* A supervisor that was asked for and has not shown up is asked for again. */
#define START_RETRY_MS 1000

static Latch *
supervisor_latch(SharedState *state)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return (Latch *) (uintptr_t) pg_atomic_read_u64(&state->supervisor_latch);
}

bool
service_is_supervised(void)
{
	SharedState *state = shared_state();

	return state != NULL && supervisor_latch(state) != NULL;
}

static bool
in_outage(SharedState *state)
{
	return clock_ms() < (int64) pg_atomic_read_u64(&state->outage_until);
}

void
service_declare_outage(Outage outage, int64 milliseconds)
{
	SharedState *state = shared_state();

	pg_atomic_write_u64(&state->outage, outage);
	pg_atomic_write_u64(&state->outage_until, clock_ms() + milliseconds);
}

void
client_start_service(void)
{
	SharedState *state = shared_state();
	BackgroundWorker worker = {
		.bgw_name = "gpusort supervisor",
		.bgw_type = "gpusort supervisor",
		.bgw_flags = BGWORKER_SHMEM_ACCESS,
		.bgw_start_time = BgWorkerStart_ConsistentState,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "gpusort",
		.bgw_function_name = "gpusort_supervisor_main",
	};
	uint64 asked_at;
	uint64 now;

	if (state == NULL || supervisor_latch(state) != NULL || in_outage(state))
		return;
	asked_at = pg_atomic_read_u64(&state->start_asked_at);
	now = clock_ms();
	if (now - asked_at < START_RETRY_MS ||
		!pg_atomic_compare_exchange_u64(&state->start_asked_at, &asked_at, now))
		return;
	if (!RegisterDynamicBackgroundWorker(&worker, NULL))
		service_declare_outage(OUTAGE_NO_WORKER_SLOT, START_RETRY_MS);
}

const char *
service_problem(void)
{
	static const char *const outages[] = {
		[OUTAGE_NO_WORKER_SLOT] = "all of max_worker_processes are in use",
		[OUTAGE_CANNOT_START] = "the service could not be started; see the server log",
		[OUTAGE_FAILED] = "the service has failed and will be restarted",
		[OUTAGE_VERSION] = "the installed service does not match the loaded library",
	};
	SharedState *state = shared_state();
	int64 doubted_since;

	if (state == NULL)
		return "the server is out of shared memory";
	if (in_outage(state))
		return outages[pg_atomic_read_u64(&state->outage)];

	/* Only a supervisor can lay a doubt to rest. */
	doubted_since = (int64) pg_atomic_read_u64(&state->doubted_since);
	if (doubted_since != 0 && supervisor_latch(state) != NULL &&
		clock_ms() - doubted_since >= SERVICE_PATIENCE_MS)
		return "the service is not responding";
	return NULL;
}

int64
service_doubt(int64 since)
{
	SharedState *state = shared_state();
	Latch *latch = supervisor_latch(state);
	uint64 earlier = 0;

	if (!pg_atomic_compare_exchange_u64(&state->doubted_since, &earlier, since))
		return clock_ms() - (int64) earlier;
	if (latch != NULL)
		SetLatch(latch);
	return 0;
}
