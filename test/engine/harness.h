/*
 * harness.h
 *	  What every engine test uses: checks, random numbers and threads.
 */
#ifndef GPUSORT_TEST_HARNESS_H
#define GPUSORT_TEST_HARNESS_H

#include "engine/device.h"

#define lengthof(array) (sizeof(array) / sizeof((array)[0]))

typedef struct Test
{
	const char *name;
	void (*run)(void);
	bool quick; /* also runs under --quick, where it must keep its inputs small */
	bool races; /* also runs under ThreadSanitizer, which is too slow for them all */
} Test;

/* Each list ends with a test that has no name. */
extern const Test order_tests[];
extern const Test load_tests[];
extern const Test gather_tests[];
extern const Test sort_tests[];
extern const Test limit_tests[];
extern const Test collation_tests[];
extern const Test host_tests[];

extern Device *tested_device;
extern bool quick;

/* A failed check ends the test, or the thread of it that ran the check. */
#define CHECK(condition)                                                               \
	((condition) ? (void) 0 : fail(__FILE__, __LINE__, "%s", #condition))
#define CHECK_EQUAL(actual, expected)                                                  \
	check_equal(__FILE__, __LINE__, #actual, (uint64_t) (actual), (uint64_t) (expected))
#define CHECK_OK(status) CHECK_EQUAL(status, SORT_OK)

[[gnu::format(printf, 3, 4), noreturn]] extern void fail(const char *file, int line,
														 const char *format, ...);
[[noreturn]] extern void skip(const char *reason);

static inline void
check_equal(const char *file, int line, const char *what, uint64_t actual,
			uint64_t expected)
{
	if (actual != expected)
		fail(file, line, "%s is %llu, not %llu", what, (unsigned long long) actual,
			 (unsigned long long) expected);
}

/* Names the case at hand, for the report of a failure. */
[[gnu::format(printf, 1, 2)]] extern void describe(const char *format, ...);

/* Every test and thread has its own sequence, which the seed decides. */
extern uint64_t random_word(void);
extern uint32_t random_between(uint32_t least, uint32_t most);

/* A random-looking number that depends only on the argument. */
extern uint64_t scramble(uint64_t number);

/* Zeroed memory. */
extern void *allocate(size_t bytes);
extern void *reallocate(void *memory, size_t bytes);

/* Runs the function on "count" new threads at once, and waits for them. */
extern void run_threads(int count, void (*function)(void *arg, int thread), void *arg);

#endif
