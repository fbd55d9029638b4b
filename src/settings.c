/*
 * settings.c
 *	  The gpusort.* settings.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "settings.h"

#define DEFAULT_MIN_ROWS 20000
#define DEFAULT_SERVICE_TIMEOUT_MS 30000
#define DEFAULT_KEEP_WARM_MS 300000

bool gpusort_enabled = true;
int gpusort_min_rows = DEFAULT_MIN_ROWS;
int gpusort_device = GPUSORT_DEVICE_AUTO;
int gpusort_sort_memory = -1;
int gpusort_gpu_memory = -1;
int gpusort_cpu_memory = -1;
int gpusort_service_timeout = DEFAULT_SERVICE_TIMEOUT_MS;
int gpusort_keep_warm = DEFAULT_KEEP_WARM_MS;
char *gpusort_service_program = NULL;
int gpusort_debug_run_rows = 0;
int gpusort_debug_memory_rows = 0;

static const struct config_enum_entry device_options[] = {
	{"auto", GPUSORT_DEVICE_AUTO, false},
	{"cpu", GPUSORT_DEVICE_CPU, false},
	{"gpu", GPUSORT_DEVICE_GPU, false},
	{NULL, 0, false},
};

static bool
check_sort_memory(int *value, void **extra, GucSource source)
{
	if (*value == -1 || *value >= 1024)
		return true;
	GUC_check_errdetail("The value must be -1 or at least 1MB.");
	return false;
}

static void
define_service_settings(void)
{
	DefineCustomIntVariable(
		"gpusort.service_timeout",
		"Sets how long the service may make no progress before it is replaced.", NULL,
		&gpusort_service_timeout, DEFAULT_SERVICE_TIMEOUT_MS, 100, INT_MAX, PGC_SIGHUP,
		GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("gpusort.keep_warm",
							"Sets how long an idle service keeps its memory.", NULL,
							&gpusort_keep_warm, DEFAULT_KEEP_WARM_MS, 0, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
}

static void
define_test_settings(void)
{
	DefineCustomStringVariable("gpusort.debug_service_program",
							   "Sets a program to run in place of gpusort-service.",
							   NULL, &gpusort_service_program, "", PGC_SIGHUP,
							   GUC_SUPERUSER_ONLY | GUC_NOT_IN_SAMPLE, NULL, NULL,
							   NULL);
	DefineCustomIntVariable("gpusort.debug_run_rows",
							"Limits the rows in one radix-sorted run.",
							"0 gives the default.", &gpusort_debug_run_rows, 0, 0,
							INT_MAX, PGC_SUSET, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomIntVariable("gpusort.debug_memory_rows",
							"Limits the rows that one sort holds in memory.",
							"0 gives the default.", &gpusort_debug_memory_rows, 0, 0,
							INT_MAX, PGC_SUSET, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
}

void
gpusort_define_settings(void)
{
	DefineCustomBoolVariable("gpusort.enabled", "Lets gpusort take over large sorts.",
							 NULL, &gpusort_enabled, true, PGC_USERSET, GUC_EXPLAIN,
							 NULL, NULL, NULL);
	DefineCustomIntVariable(
		"gpusort.min_rows", "Sets the smallest sort that gpusort takes.",
		"0 takes every supported sort, small limits too.", &gpusort_min_rows,
		DEFAULT_MIN_ROWS, 0, INT_MAX, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomEnumVariable(
		"gpusort.device", "Selects the device that sorts.",
		"With cpu or gpu, a sort that cannot have that device fails.", &gpusort_device,
		GPUSORT_DEVICE_AUTO, device_options, PGC_USERSET, GUC_EXPLAIN, NULL, NULL,
		NULL);
	DefineCustomIntVariable(
		"gpusort.sort_memory", "Limits the memory of one sort before it spills.",
		"-1 allows a fair share of the device's budget.", &gpusort_sort_memory, -1, -1,
		INT_MAX, PGC_USERSET, GUC_UNIT_KB | GUC_EXPLAIN, check_sort_memory, NULL, NULL);
	DefineCustomIntVariable("gpusort.gpu_memory",
							"Limits the memory that all sorts may use on each GPU.",
							"-1 allows half of the GPU's memory.", &gpusort_gpu_memory,
							-1, -1, INT_MAX, PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"gpusort.cpu_memory", "Limits the host memory that all sorts may use.",
		"-1 allows a tenth of the RAM or of the cgroup's limit.", &gpusort_cpu_memory,
		-1, -1, INT_MAX, PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	define_service_settings();
	define_test_settings();
	MarkGUCPrefixReserved("gpusort");
}
