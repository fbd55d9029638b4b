/*
 * parallel.c
 *	  Spreads a loop over a pool of threads that all sorts share.
 *
 * The caller posts its loop and starts on it.  Idle threads of the pool join in,
 * and all draw tasks from one counter.  When the counter runs out the caller
 * withdraws the loop and waits only for tasks that are already running, so loops
 * can nest without deadlock, and finish even if no thread could be started.
 */
#include <pthread.h>
#include <signal.h>

#include "engine/cpu_limits.h"
#include "engine/parallel.h"

#define THREAD_STACK_BYTES (2U << 20)

typedef struct Loop
{
	ParallelTask task;
	void *arg;
	uint32_t count;
	uint64_t next_task; /* atomic */

	/* Under the pool's lock. */
	int vacancies;
	int helpers;
	pthread_cond_t helpers_left;
	struct Loop *next;
} Loop;

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t loop_posted = PTHREAD_COND_INITIALIZER;
static Loop *loops; /* the oldest first */
static int started_threads;
static int busy_threads;

int
parallel_cores(void)
{
	static int known;
	int cores = __atomic_load_n(&known, __ATOMIC_RELAXED);

	if (cores == 0)
	{
		cores = cpu_limit_cores("");
		__atomic_store_n(&known, cores, __ATOMIC_RELAXED);
	}
	return cores;
}

static void
run_tasks(Loop *loop)
{
	uint64_t task;

	while ((task = __atomic_fetch_add(&loop->next_task, 1, __ATOMIC_RELAXED)) <
		   loop->count)
		loop->task(loop->arg, (uint32_t) task);
}

static void *
pool_thread(void *unused)
{
	pthread_mutex_lock(&pool_lock);
	for (;;)
	{
		Loop *loop = loops;

		while (loop != NULL && loop->vacancies == 0)
			loop = loop->next;
		if (loop == NULL)
		{
			pthread_cond_wait(&loop_posted, &pool_lock);
			continue;
		}
		loop->vacancies--;
		loop->helpers++;
		busy_threads++;
		pthread_mutex_unlock(&pool_lock);

		run_tasks(loop);

		pthread_mutex_lock(&pool_lock);
		busy_threads--;
		loop->vacancies = 0;
		if (--loop->helpers == 0)
			pthread_cond_signal(&loop->helpers_left);
	}
	return NULL;
}

/* The thread inherits a mask that leaves every signal to the program's own threads. */
static bool
start_thread(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	sigset_t saved;
	int error;

	if (pthread_attr_init(&attributes) != 0)
		return false;
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	error = pthread_create(&thread, &attributes, pool_thread, NULL);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pthread_attr_destroy(&attributes);
	return error == 0;
}

static void
post_loop(Loop *loop)
{
	int most_threads = parallel_cores() - 1;
	int vacancies = loop->vacancies;
	int wanted = 0;
	Loop **link = &loops;

	pthread_mutex_lock(&pool_lock);
	for (; *link != NULL; link = &(*link)->next)
		wanted += (*link)->vacancies;
	*link = loop;
	wanted += vacancies + busy_threads;
	while (started_threads < wanted && started_threads < most_threads && start_thread())
		started_threads++;
	pthread_mutex_unlock(&pool_lock);

	for (int i = 0; i < vacancies && i < most_threads; i++)
		pthread_cond_signal(&loop_posted);
}

static void
withdraw_loop(Loop *loop)
{
	Loop **link = &loops;

	pthread_mutex_lock(&pool_lock);
	while (*link != loop)
		link = &(*link)->next;
	*link = loop->next;
	while (loop->helpers > 0)
		pthread_cond_wait(&loop->helpers_left, &pool_lock);
	pthread_mutex_unlock(&pool_lock);
}

void
parallel_for(int threads, uint32_t count, ParallelTask task, void *arg)
{
	Loop loop;

	if (threads <= 1 || count <= 1)
	{
		for (uint32_t i = 0; i < count; i++)
			task(arg, i);
		return;
	}
	loop = (Loop){
		.task = task,
		.arg = arg,
		.count = count,
		.vacancies = (count < (uint32_t) threads ? (int) count : threads) - 1,
	};
	pthread_cond_init(&loop.helpers_left, NULL);
	post_loop(&loop);
	run_tasks(&loop);
	withdraw_loop(&loop);
	/* NOLINTNEXTLINE(*StackAddressEscape): it was just withdrawn */
	pthread_cond_destroy(&loop.helpers_left);
}
