/*
 * main.c
 *	  gpusort-service, the program that owns a server's devices.
 *
 * A background worker starts it in the data directory.  The main thread never
 * enters a GPU's driver and never does long work, so it can always answer the
 * supervisor, and exit when that has gone.  It exits with _exit(): the driver's
 * exit handlers could hang, and there is nothing to save.
 *
 * After a GPU's fault or an upgrade the service has to be replaced.  It goes on
 * serving, and exits at the first moment when it has no sort.  So that a busy
 * server has such a moment, it takes no new sorts for a few seconds each minute.
 */
#include <poll.h>

#include "service/connection.h"
#include "service/devices.h"
#include "service/notice.h"
#include "service/pool.h"
#include "service/process.h"
#include "service/watchdog.h"

#define MAX_TICK_MS 1000
#define RETIRING_TICK_MS 10
#define PAUSE_EVERY_MS 60000
#define PAUSE_MS 5000

static Settings settings;
static int64_t last_tick;
static int64_t given_back_after; /* the last work before memory was given back */
static int64_t retiring_since;	 /* or 0 */

/*
 * An orphan must exit with status 0.  A postmaster that is process 1 inherits it,
 * and takes any other end for a backend's crash.
 */
static bool
receive_settings(void)
{
	Settings latest;
	ssize_t length = wire_receive(SUPERVISOR_SOCKET, &latest, sizeof(latest), NULL);
	bool changed;

	if (length == WIRE_NOTHING_YET)
		return false;
	if (length != sizeof(latest) || !greeting_matches(latest.greeting))
		_exit(0);
	changed = memcmp(&latest, &settings, sizeof(settings)) != 0;
	settings = latest;
	notice_send(NOTICE_ALIVE, 0, "");
	return changed;
}

static uint32_t
tick_ms(void)
{
	return settings.timeout_ms / 4 < MAX_TICK_MS ? settings.timeout_ms / 4
												 : MAX_TICK_MS;
}

/* An idle service sleeps until it is time to give memory back, and then for good. */
static int
time_to_sleep(int64_t now)
{
	int64_t wake_at;

	if (retiring_since != 0)
		return RETIRING_TICK_MS;
	if (pool_is_busy())
		wake_at = last_tick + tick_ms();
	else if (watchdog_last_work() != given_back_after)
		wake_at = watchdog_last_work() + settings.keep_warm_ms;
	else
		return -1;
	return wake_at > now ? (int) (wake_at - now) : 0;
}

static void
keep_time(int64_t now)
{
	int64_t last_work = watchdog_last_work();

	if (now - last_tick >= tick_ms())
	{
		last_tick = now;
		watchdog_tick(tick_ms(), settings.timeout_ms);
	}
	if (last_work != given_back_after && now - last_work >= settings.keep_warm_ms)
	{
		given_back_after = last_work;
		pool_order(CHORE_GIVE_BACK);
	}
}

static void
retire_if_due(int64_t now)
{
	if (retiring_since == 0 && (connection_saw_upgrade() || devices_need_restart()))
		retiring_since = now;
	if (retiring_since == 0 || jobs_exist())
		return;

	/* After an upgrade the supervisor is out of date too, and leaves with us. */
	if (!connection_saw_upgrade())
		notice_send(NOTICE_RESTART, 0, "");
	_exit(0);
}

int
main(int argc, char **argv)
{
	struct pollfd supervisor = {SUPERVISOR_SOCKET, POLLIN, 0};
	int type;
	socklen_t length = sizeof(type);

	if (argc != 1 ||
		getsockopt(SUPERVISOR_SOCKET, SOL_SOCKET, SO_TYPE, &type, &length) != 0)
	{
		fprintf(stderr,
				"gpusort-service is started by PostgreSQL, when it is needed.\n");
		return 1;
	}
	process_prepare();
	while (!receive_settings())
		poll(&supervisor, 1, -1);

	/* The pool's watchdog has to be there before a driver can crash. */
	pool_start();
	devices_start(&settings);

	for (;;)
	{
		int64_t now = clock_ms();
		bool pausing = retiring_since != 0 && (now - retiring_since) % PAUSE_EVERY_MS >=
												  PAUSE_EVERY_MS - PAUSE_MS;

		if (pool_attend(time_to_sleep(now), pausing) && receive_settings())
		{
			devices_configure(&settings);
			pool_order(CHORE_APPLY_SETTINGS);
		}
		now = clock_ms();
		keep_time(now);
		retire_if_due(now);
	}
}
