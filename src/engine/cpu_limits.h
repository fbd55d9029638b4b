/*
 * cpu_limits.h
 *	  How much of the machine this process may use.
 *
 * "root" is put before the paths under /proc and /sys; it is "" except in tests.
 */
#ifndef GPUSORT_CPU_LIMITS_H
#define GPUSORT_CPU_LIMITS_H

#include <stdint.h>

/* The RAM or the cgroup's limit, whichever is less. */
extern uint64_t cpu_limit_memory(const char *root);

/* The cores in the affinity mask or the cgroup's quota, whichever is less. */
extern int cpu_limit_cores(const char *root);

#endif
