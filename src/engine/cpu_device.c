/*
 * cpu_device.c
 *	  The CPU as a device.
 */
#include <pthread.h>

#include "engine/cpu_device.h"
#include "engine/cpu_limits.h"
#include "engine/host_memory.h"

static SortStatus
cpu_get_indices(Device *device, Order *order, uint32_t *indices)
{
	memcpy(indices, ((CpuOrder *) order)->indices, order->rows * sizeof(uint32_t));
	return SORT_OK;
}

static SortStatus
cpu_set_indices(Device *device, Order *order, const uint32_t *indices)
{
	memcpy(((CpuOrder *) order)->indices, indices, order->rows * sizeof(uint32_t));
	return SORT_OK;
}

/* Host memory cannot be kept from other programs without touching it. */
static bool
cpu_reserve(Device *device, uint64_t bytes)
{
	return true;
}

static void
cpu_trim(Device *device, uint64_t bytes)
{
	host_memory_trim(bytes);
}

static bool
cpu_pin(Device *device, void *memory, size_t bytes)
{
	return true;
}

static void
cpu_unpin(Device *device, void *memory)
{
}

static const DeviceOps cpu_ops = {
	.load_entries = cpu_load_entries,
	.load_values = cpu_load_values,
	.free_block = cpu_free_block,
	.sort = cpu_sort,
	.gather = cpu_gather,
	.get_indices = cpu_get_indices,
	.set_indices = cpu_set_indices,
	.free_order = cpu_free_order,
	.reserve = cpu_reserve,
	.trim = cpu_trim,
	.pin = cpu_pin,
	.unpin = cpu_unpin,
};

static Device the_device = {
	.ops = &cpu_ops,
	.is_host = true,
	.block_overhead = sizeof(KeySummary) + HOST_MEMORY_UNIT,
	.row_overhead = 2 * sizeof(Record),
	.name = "CPU",
};

static void
measure_memory(void)
{
	the_device.total_memory = cpu_limit_memory("");
}

Device *
cpu_device(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, measure_memory);
	return &the_device;
}
