/*
 * settings.h
 *	  The gpusort.* settings.
 */
#ifndef GPUSORT_SETTINGS_H
#define GPUSORT_SETTINGS_H

typedef enum DeviceSetting
{
	GPUSORT_DEVICE_AUTO,
	GPUSORT_DEVICE_CPU,
	GPUSORT_DEVICE_GPU,
} DeviceSetting;

extern bool gpusort_enabled;
extern int gpusort_min_rows;
extern int gpusort_device;

/* In kilobytes; -1 leaves the choice to the service. */
extern int gpusort_sort_memory;
extern int gpusort_gpu_memory;
extern int gpusort_cpu_memory;

/* In milliseconds. */
extern int gpusort_service_timeout;
extern int gpusort_keep_warm;

/* For tests. */
extern char *gpusort_service_program;
extern int gpusort_debug_run_rows;
extern int gpusort_debug_memory_rows;

extern void gpusort_define_settings(void);

#endif
