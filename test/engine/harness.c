/*
 * harness.c
 *	  Runs the engine's tests on one device, and reports in TAP.
 *
 *	engine-test cpu|gpu [--quick] [--seed NUMBER] [--only PART-OF-NAME]
 *
 * --quick runs a subset that is small enough for compute-sanitizer's racecheck.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"

#ifdef __SANITIZE_THREAD__
#define ONLY_RACES true
#else
#define ONLY_RACES false
#endif

typedef struct Thread
{
	pthread_t id;
	int number;
	uint64_t seed;
	void (*function)(void *arg, int thread);
	void *arg;
} Thread;

Device *tested_device;
bool quick;

static unsigned long long seed = 1;
static const char *only = "";
static const char *skip_reason;
static bool failed;

static thread_local jmp_buf way_out;
static thread_local uint64_t random_state;
static thread_local char description[256];

void
fail(const char *file, int line, const char *format, ...)
{
	char message[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	fprintf(stderr, "# %s:%d: %s\n#   with --seed %llu%s; %s\n", file, line, message,
			seed, quick ? " --quick" : "", description);
	if (tested_device->error[0] != '\0')
		fprintf(stderr, "#   device: %s\n", tested_device->error);
	__atomic_store_n(&failed, true, __ATOMIC_RELAXED);
	longjmp(way_out, 1);
}

void
skip(const char *reason)
{
	skip_reason = reason;
	longjmp(way_out, 1);
}

void
describe(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(description, sizeof(description), format, arguments);
	va_end(arguments);
}

uint64_t
scramble(uint64_t number)
{
	for (int round = 0; round < 3; round++)
	{
		number = number * 0x9E3779B97F4A7C15U + 1;
		number ^= number >> 31;
	}
	return number;
}

uint64_t
random_word(void)
{
	return scramble(random_state++);
}

uint32_t
random_between(uint32_t least, uint32_t most)
{
	return least + (uint32_t) (random_word() % ((uint64_t) most - least + 1));
}

void *
allocate(size_t bytes)
{
	void *memory = calloc(1, bytes > 0 ? bytes : 1);

	CHECK(memory != NULL);
	return memory;
}

void *
reallocate(void *memory, size_t bytes)
{
	void *moved = realloc(memory, bytes);

	CHECK(moved != NULL);
	return moved;
}

static void *
thread_main(void *arg)
{
	const Thread *thread = arg;

	random_state = thread->seed;
	describe("thread %d", thread->number);
	if (setjmp(way_out) == 0)
		thread->function(thread->arg, thread->number);
	return NULL;
}

void
run_threads(int count, void (*function)(void *arg, int thread), void *arg)
{
	Thread *threads = allocate(sizeof(Thread) * (size_t) count);

	for (int i = 0; i < count; i++)
	{
		/* NOLINTNEXTLINE(*ArrayBound): the size does not overflow */
		threads[i] = (Thread){
			.number = i, .seed = random_word(), .function = function, .arg = arg};
		CHECK(pthread_create(&threads[i].id, NULL, thread_main, &threads[i]) == 0);
	}
	for (int i = 0; i < count; i++)
		pthread_join(threads[i].id, NULL);
	free(threads);
	if (failed)
		fail(__FILE__, __LINE__, "a thread failed");
}

static void
run_test(const Test *test)
{
	random_state = seed;
	for (const char *letter = test->name; *letter != '\0'; letter++)
		random_state = scramble(random_state + (uint8_t) *letter);
	description[0] = '\0';
	skip_reason = NULL;
	failed = false;
	if (setjmp(way_out) == 0)
		test->run();
}

/* Returns how many tests failed. */
static int
run_list(const Test *tests, int *count)
{
	int failures = 0;

	for (const Test *test = tests; test->name != NULL; test++)
	{
		if ((quick && !test->quick) || (ONLY_RACES && !test->races) ||
			strstr(test->name, only) == NULL)
			continue;
		if (tested_device != NULL)
			run_test(test);
		printf("%sok %d - %s%s%s\n", failed ? "not " : "", ++*count, test->name,
			   skip_reason ? " # SKIP " : "", skip_reason ? skip_reason : "");
		failures += failed;
	}
	return failures;
}

static bool
parse_options(int argc, char **argv)
{
	for (int i = 2; i < argc; i++)
	{
		if (strcmp(argv[i], "--quick") == 0)
			quick = true;
		else if (strcmp(argv[i], "--seed") == 0 && i + 1 < argc)
			seed = strtoull(argv[++i], NULL, 10);
		else if (strcmp(argv[i], "--only") == 0 && i + 1 < argc)
			only = argv[++i];
		else
			return false;
	}
	return argc > 1 && (strcmp(argv[1], "cpu") == 0 || strcmp(argv[1], "gpu") == 0);
}

int
main(int argc, char **argv)
{
	const Test *lists[] = {order_tests, load_tests,	 gather_tests,
						   sort_tests,	limit_tests, collation_tests};
	static char problem[DEVICE_TEXT_BYTES];
	int failures = 0;
	int count = 0;

	if (!parse_options(argc, argv))
	{
		fprintf(stderr, "usage: %s cpu|gpu [--quick] [--seed NUMBER] [--only NAME]\n",
				argv[0]);
		return 2;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (strcmp(argv[1], "cpu") == 0)
		tested_device = cpu_device();
	else if (gpu_device_count(problem) == 0)
		skip_reason = problem;
	else if ((tested_device = gpu_device_open(0, problem)) == NULL)
	{
		printf("Bail out! %s\n", problem);
		return 1;
	}
	printf("# device %s, seed %llu\n", tested_device ? tested_device->name : "none",
		   seed);

	if (tested_device != NULL && tested_device->is_host)
		failures += run_list(host_tests, &count);
	for (size_t i = 0; i < lengthof(lists); i++)
		failures += run_list(lists[i], &count);
	printf("1..%d\n", count);
	return failures > 0 || count == 0;
}
