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

extern void gpusort_define_settings(void);

#endif
