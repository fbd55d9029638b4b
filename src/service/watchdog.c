/*
 * watchdog.c
 *	  Notices a thread that hangs or crashes, and which GPU it was using.
 *
 * A thread is hung if, tick after tick, it is at the same piece of work and its
 * sort's count of steps stands still.  Ticks are counted instead of time, so that
 * a machine that was suspended does not look hung.
 */
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "service/job.h"
#include "service/notice.h"
#include "service/watchdog.h"

typedef struct Watch
{
	alignas(64) _Atomic uint64_t turns; /* odd while at work */
	_Atomic uint64_t sort_id;
	_Atomic uint32_t gpus;

	/* The main thread's. */
	uint64_t turns_seen;
	uint64_t steps_seen;
	uint64_t stalled_ms;
} Watch;

static Watch *watches;
static atomic_int nwatches;
static _Atomic int64_t last_work;

static thread_local Watch *my_watch;
static thread_local uint32_t my_gpus;

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE};
static struct sigaction earlier_actions[NSIG];

/* Otherwise a driver that always crashes would keep the CPU from serving too. */
static void
blame_crash(int number)
{
	if (my_gpus != 0)
		notice_send(NOTICE_GPU_FAULT, my_gpus, "crashed while using a GPU");
	sigaction(number, &earlier_actions[number], NULL);
	raise(number);
}

void
watchdog_start(int threads)
{
	struct sigaction action = {.sa_handler = blame_crash};

	watches = aligned_alloc(_Alignof(Watch), threads * sizeof(Watch));
	if (watches == NULL)
		notice_fatal("allocate memory");
	memset(watches, 0, threads * sizeof(Watch));
	for (size_t i = 0; i < sizeof(crash_signals) / sizeof(int); i++)
		sigaction(crash_signals[i], &action, &earlier_actions[crash_signals[i]]);
}

static void
blame(uint32_t gpus)
{
	my_gpus = gpus;
	if (my_watch != NULL)
		my_watch->gpus = gpus;
}

void
watch_begin(uint64_t sort_id)
{
	if (my_watch == NULL)
		my_watch = &watches[nwatches++];
	my_watch->sort_id = sort_id;
	my_watch->turns++;
}

void
watch_step(void)
{
	my_watch->turns += 2;
}

void
watch_end(void)
{
	if (my_watch->sort_id != 0)
		last_work = clock_ms();
	blame(0);
	my_watch->turns++;
}

void
watch_device(int device)
{
	blame(device == DEVICE_CPU ? 0 : 1U << device);
}

void
watch_driver(void)
{
	blame(ALL_GPUS);
}

void
watchdog_tick(uint32_t tick_ms, uint32_t timeout_ms)
{
	bool hung = false;
	uint32_t gpus = 0;

	for (int i = 0; i < nwatches; i++)
	{
		Watch *watch = &watches[i];
		uint64_t turns = watch->turns;
		bool at_work = turns % 2 == 1;
		uint64_t steps = at_work ? job_steps(watch->sort_id) : 0;

		if (at_work && turns == watch->turns_seen && steps == watch->steps_seen)
			watch->stalled_ms += tick_ms;
		else
			watch->stalled_ms = 0;
		watch->turns_seen = turns;
		watch->steps_seen = steps;

		/* The thread in the driver may have stalled a tick after one behind it. */
		hung |= watch->stalled_ms >= timeout_ms;
		if (watch->stalled_ms >= timeout_ms / 2)
			gpus |= watch->gpus;
	}
	if (hung && gpus != 0)
		notice_send(NOTICE_GPU_FAULT, gpus, "a call to a GPU did not return");
	if (hung)
		notice_send(NOTICE_HUNG, 0, "");
}

int64_t
watchdog_last_work(void)
{
	return last_work;
}
