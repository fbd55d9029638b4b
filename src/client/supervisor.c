/*
 * supervisor.c
 *	  The background worker that starts the service, watches it and reaps it.
 *
 * The service is this worker's child and not the postmaster's, so that its crash
 * is not the cluster's.  It must never be left an orphan: a postmaster that is
 * process 1 would inherit it, and restart the cluster if it then died badly.
 *
 * The worker does not poll.  A backend that has waited a while says that it doubts
 * the service, and the worker then asks for a sign of life and kills a service
 * that gives none.  The service reports its own hung threads.
 */
#include "postgres.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc.h"

#include "client/supervisor.h"
#include "client/waits.h"
#include "common/wire.h"
#include "settings.h"

#define LOCK_FILE SERVICE_DIRECTORY "/gpusort.lock"

/* The wait before a restart doubles, until a service has run well for a while. */
#define FIRST_BACK_OFF_MS 100
#define MAX_BACK_OFF_MS 60000
#define RAN_WELL_MS 10000

/* A GPU is set aside after so many faults, each within an hour of the last. */
#define MAX_GPU_FAULTS 3
#define FAULT_MEMORY_MS (INT64CONST(60) * 60 * 1000)

typedef enum Ending
{
	ENDING_NOT_YET,
	ENDING_EXITED,
	ENDING_HUNG,
	ENDING_RESTART,
} Ending;

static SharedState *state;
static int lock_file = -1;
static pid_t service_pid;
static int service_socket = -1;
static int64 asked_at; /* for a sign of life that has not come */
static bool has_answered;
static int64 back_off_ms;

static int gpu_faults[MAX_GPUS];
static int64 last_fault_at[MAX_GPUS];
static uint32 gpus_set_aside;

static int64
kilobytes_to_bytes(int setting)
{
	return setting < 0 ? -1 : (int64) setting * 1024;
}

static void
send_settings(void)
{
	Settings settings = {
		.greeting = GREETING,
		.cpu_memory = kilobytes_to_bytes(gpusort_cpu_memory),
		.gpu_memory = kilobytes_to_bytes(gpusort_gpu_memory),
		.timeout_ms = gpusort_service_timeout,
		.keep_warm_ms = gpusort_keep_warm,
		.gpus_set_aside = gpus_set_aside,
	};

	wire_send(service_socket, &settings, sizeof(settings), -1);
	if (asked_at == 0)
		asked_at = clock_ms();
}

/* Returns an errno. */
static int
spawn(char *path, int socket)
{
	char *arguments[] = {path, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t signals;
	int error;

	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);

	/* The postmaster signals our whole process group, so give it its own. */
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK |
											  POSIX_SPAWN_SETSIGDEF |
											  POSIX_SPAWN_SETPGROUP);
	error = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
	if (error == 0)
		error =
			posix_spawn(&service_pid, path, &actions, &attributes, arguments, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

static bool
start_service(void)
{
	char path[MAXPGPATH];
	int sockets[2];
	int error;

	if (gpusort_service_program[0] != '\0')
		strlcpy(path, gpusort_service_program, sizeof(path));
	else
		join_path_components(path, pkglib_path, "gpusort-service");

	unlink(SERVICE_SOCKET);
	if (socketpair(AF_UNIX, WIRE_SOCKET_TYPE, 0, sockets) != 0)
		ereport(ERROR, errcode_for_socket_access(),
				errmsg("could not create a socket for the gpusort service: %m"));
	error = spawn(path, sockets[1]);
	close(sockets[1]);
	if (error != 0)
	{
		close(sockets[0]);
		service_pid = 0;
		errno = error;
		ereport(LOG, errcode_for_file_access(),
				errmsg("could not start the gpusort service \"%s\": %m", path));
		return false;
	}
	service_socket = sockets[0];
	asked_at = 0;
	has_answered = false;
	send_settings();
	ereport(DEBUG1,
			errmsg_internal("gpusort service started with PID %d", service_pid));
	return true;
}

/* Returns its wait status, which SIGKILL does not change if it was exiting. */
static int
stop_service(void)
{
	int status = 0;

	unlink(SERVICE_SOCKET);
	kill(service_pid, SIGKILL);
	while (waitpid(service_pid, &status, 0) < 0 && errno == EINTR)
		continue;
	close(service_socket);
	service_pid = 0;
	pg_atomic_write_u64(&state->doubted_since, 0);
	return status;
}

static void
clean_up(int code, Datum argument)
{
	if (service_pid != 0)
		stop_service();
	close(lock_file);
	pg_atomic_write_u64(&state->start_asked_at, 0);
	pg_atomic_write_u64(&state->supervisor_latch, 0);
}

static void
count_gpu_fault(uint32 gpus)
{
	uint32 before = gpus_set_aside;
	int64 now = clock_ms();

	stats_count(COUNTER_GPU_FAULTS, 1);
	for (int i = 0; i < MAX_GPUS; i++)
	{
		if (!(gpus >> i & 1))
			continue;
		gpu_faults[i] =
			now - last_fault_at[i] > FAULT_MEMORY_MS ? 1 : gpu_faults[i] + 1;
		last_fault_at[i] = now;
		if (gpu_faults[i] >= MAX_GPU_FAULTS)
			gpus_set_aside |= 1U << i;
	}
	if (gpus_set_aside != before)
		ereport(LOG,
				gpus == ALL_GPUS
					? errmsg("gpusort has set all GPUs aside after repeated faults")
					: errmsg("gpusort has set GPU %d aside after repeated faults",
							 ffs((int) (gpus_set_aside & ~before)) - 1),
				errhint("Reload the configuration to try again."));
}

static Ending
receive_notices(void)
{
	Notice notice;
	ssize_t length;

	while ((length = wire_receive(service_socket, &notice, sizeof(notice), NULL)) ==
		   sizeof(notice))
	{
		if (notice.text[0] != '\0')
			ereport(LOG,
					errmsg("gpusort service: %.*s", MESSAGE_TEXT_BYTES, notice.text));
		switch (notice.type)
		{
			case NOTICE_ALIVE:
				asked_at = 0;
				has_answered = true;
				pg_atomic_write_u64(&state->doubted_since, 0);
				break;
			case NOTICE_GPU_FAULT:
				count_gpu_fault(notice.gpus);
				break;
			case NOTICE_HUNG:
				return ENDING_HUNG;
			case NOTICE_RESTART:
				return ENDING_RESTART;
			default:
				break;
		}
	}
	return length == WIRE_NOTHING_YET ? ENDING_NOT_YET : ENDING_EXITED;
}

/* Waits, for ever if "until" is 0.  Returns whether settings were reloaded. */
static bool
doze(int socket, int64 until)
{
	wait_for_event(WAIT_SUPERVISOR, socket,
				   until == 0 ? -1 : Max(until - clock_ms(), 0));
	if (ShutdownRequestPending)
		proc_exit(0);
	if (!ConfigReloadPending)
		return false;
	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	gpus_set_aside = 0;
	back_off_ms = 0;
	return true;
}

static Ending
watch_service(void)
{
	for (;;)
	{
		bool reloaded = doze(service_socket,
							 asked_at == 0 ? 0 : asked_at + gpusort_service_timeout);
		Ending ending = receive_notices();

		if (ending != ENDING_NOT_YET)
			return ending;
		if (asked_at != 0 && clock_ms() - asked_at >= gpusort_service_timeout)
			return ENDING_HUNG;
		if (reloaded ||
			(asked_at == 0 && pg_atomic_read_u64(&state->doubted_since) != 0))
			send_settings();
	}
}

static void
back_off(Outage outage)
{
	int64 until;

	back_off_ms = Min(Max(back_off_ms * 2, FIRST_BACK_OFF_MS), MAX_BACK_OFF_MS);
	until = clock_ms() + back_off_ms;
	service_declare_outage(outage, back_off_ms);
	while (clock_ms() < until && !doze(-1, until))
		continue;
	service_declare_outage(outage, 0);
}

/*
 * The next sort starts a supervisor from the new library, unless the old one is
 * preloaded.  Backends of this version must then not start one for every sort.
 */
static void
leave_for_upgrade(int pid)
{
	if (has_answered)
		ereport(LOG,
				errmsg("gpusort service (PID %d) has made way for a new version", pid));
	else
	{
		ereport(LOG,
				errmsg("gpusort service (PID %d) is of another version than the loaded "
					   "library",
					   pid),
				errhint("If gpusort is in shared_preload_libraries, restart the "
						"server."));
		service_declare_outage(OUTAGE_VERSION, MAX_BACK_OFF_MS);
	}
	proc_exit(0);
}

static void
run_service(void)
{
	int64 started_at = clock_ms();
	Ending ending = watch_service();
	int pid = service_pid;
	int status;

	if (ending == ENDING_HUNG)
		ereport(LOG, errmsg("gpusort service (PID %d) is not responding", pid),
				errdetail("It has made no progress within gpusort.service_timeout, and "
						  "is being killed."));
	status = stop_service();
	if (ending == ENDING_RESTART)
		return;
	if (status == 0)
		leave_for_upgrade(pid);
	stats_count(COUNTER_SERVICE_FAILURES, 1);
	ereport(LOG, errmsg("gpusort service (PID %d) failed: %s", pid,
						wait_result_to_str(status)));
	if (clock_ms() - started_at > RAN_WELL_MS)
		back_off_ms = 0;
	back_off(OUTAGE_FAILED);
}

/* A lock file, since a supervisor of another version has other shared memory. */
static bool
become_the_supervisor(void)
{
	MakePGDirectory(SERVICE_DIRECTORY);
	lock_file = BasicOpenFile(LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC);
	if (lock_file >= 0 && flock(lock_file, LOCK_EX | LOCK_NB) == 0)
		return true;
	if (errno == EWOULDBLOCK)
		return false;
	ereport(LOG, errcode_for_file_access(),
			errmsg("could not lock file \"%s\": %m", LOCK_FILE));
	service_declare_outage(OUTAGE_CANNOT_START, MAX_BACK_OFF_MS);
	return false;
}

void
gpusort_supervisor_main(Datum argument)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();

	state = shared_state();
	if (state == NULL || !become_the_supervisor())
		return;
	before_shmem_exit(clean_up, 0);
	pg_atomic_write_u64(&state->doubted_since, 0);
	pg_atomic_write_u64(&state->supervisor_latch, (uintptr_t) MyLatch);

	for (;;)
	{
		if (start_service())
			run_service();
		else
			back_off(OUTAGE_CANNOT_START);
	}
}
