/*
 * no_gpu.c
 *	  Takes the place of the GPU device in builds without nvcc.
 */
#include <stdio.h>

#include "engine/device.h"

int
gpu_device_count(char *problem)
{
	snprintf(problem, DEVICE_TEXT_BYTES, "built without CUDA");
	return 0;
}

Device *
gpu_device_open(int ordinal, char *problem)
{
	gpu_device_count(problem);
	return NULL;
}
