/*
 * cpu_limits.c
 *	  Reads the limits of the process's cgroups, of either version.
 *
 * A cgroup is bound by the limits of all its ancestors, so each is read.  That
 * also serves containers which are told their path on the host but have only
 * their own cgroup mounted, at the top.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/cpu_limits.h"

#define NO_LIMIT UINT64_MAX

typedef uint64_t (*LimitReader)(const char *directory, bool version2);

static FILE *
open_in(const char *directory, const char *name)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/%s", directory, name) >= (int) sizeof(path))
		return NULL;
	return fopen(path, "re");
}

/* One of the numbers on a file's first line.  "max" and -1 mean no limit. */
static uint64_t
read_number(const char *directory, const char *name, int position)
{
	FILE *file = open_in(directory, name);
	char line[64];
	char *next = line;
	long long number = 0;

	if (file == NULL)
		return NO_LIMIT;
	if (fgets(line, sizeof(line), file) != NULL)
		for (int i = 0; i <= position; i++)
			number = strtoll(next, &next, 10);
	fclose(file);
	return number > 0 ? (uint64_t) number : NO_LIMIT;
}

static uint64_t
read_memory(const char *directory, bool version2)
{
	return read_number(directory, version2 ? "memory.max" : "memory.limit_in_bytes", 0);
}

static uint64_t
read_cores(const char *directory, bool version2)
{
	uint64_t quota =
		read_number(directory, version2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
	uint64_t period = version2 ? read_number(directory, "cpu.max", 1)
							   : read_number(directory, "cpu.cfs_period_us", 0);

	if (quota == NO_LIMIT || period == NO_LIMIT)
		return NO_LIMIT;
	return (quota + period - 1) / period;
}

static bool
list_contains(char *list, const char *name)
{
	while (list != NULL)
		if (strcmp(strsep(&list, ","), name) == 0)
			return true;
	return false;
}

/* Lowers "limit" to those of all the cgroups that the process is in or under. */
static uint64_t
apply_cgroups(uint64_t limit, const char *root, const char *controller,
			  LimitReader reader)
{
	FILE *file = open_in(root, "proc/self/cgroup");
	char line[PATH_MAX];

	if (file == NULL)
		return limit;
	while (fgets(line, sizeof(line), file) != NULL)
	{
		char directory[2 * PATH_MAX];
		char *rest = line;
		char *controllers;
		char *path;
		bool version2;

		/* A line is "number:controllers:path", and version 2 lists none. */
		strsep(&rest, ":");
		controllers = strsep(&rest, ":");
		path = strsep(&rest, "\n");
		if (path == NULL)
			continue;
		version2 = controllers[0] == '\0';
		if (!version2 && !list_contains(controllers, controller))
			continue;

		for (char *end = path + strlen(path); end != NULL; end = strrchr(path, '/'))
		{
			uint64_t found;

			*end = '\0';
			snprintf(directory, sizeof(directory), "%s/sys/fs/cgroup/%s%s", root,
					 version2 ? "" : controller, path);
			found = reader(directory, version2);
			if (found < limit)
				limit = found;
		}
	}
	fclose(file);
	return limit;
}

uint64_t
cpu_limit_memory(const char *root)
{
	uint64_t ram =
		(uint64_t) sysconf(_SC_PHYS_PAGES) * (uint64_t) sysconf(_SC_PAGESIZE);

	return apply_cgroups(ram, root, "memory", read_memory);
}

int
cpu_limit_cores(const char *root)
{
	cpu_set_t allowed;
	long cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
					 ? CPU_COUNT(&allowed)
					 : sysconf(_SC_NPROCESSORS_ONLN);

	return (int) apply_cgroups(cores > 1 ? (uint64_t) cores : 1, root, "cpu",
							   read_cores);
}
