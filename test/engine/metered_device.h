/*
 * metered_device.h
 *	  Wraps the tested device, to see what a sort does with it.
 */
#ifndef GPUSORT_TEST_METERED_DEVICE_H
#define GPUSORT_TEST_METERED_DEVICE_H

#include <pthread.h>

#include "engine/budget.h"
#include "harness.h"

#define METER_MAX_ORDERS 64

typedef struct Meter
{
	Device device;
	const Budget *budget;

	/* To be set while the device is idle.  0 means never. */
	uint64_t failing_call; /* the one load, sort or gather that fails */
	SortStatus failure;
	uint64_t reserve_limit;

	pthread_mutex_t lock;
	uint64_t calls;
	int pins;
	uint64_t bytes;		/* that blocks and orders may take, by device.h */
	uint64_t overdraft; /* the most by which that ever exceeded the budget's use */
	uint32_t most_rows; /* in one order */
	Order *orders[METER_MAX_ORDERS];
	uint64_t order_bytes[METER_MAX_ORDERS];
} Meter;

/* With "remote", even the CPU device keeps its blocks from the host, like a GPU. */
extern void meter_init(Meter *meter, const Budget *budget, bool remote);

#endif
