/*
 * mock_gpu.c
 *	  GPUs that do their work on the CPU device, and fail when a test says so.
 *
 *	gpus		 how many there are; 1 by default
 *	driver		 a fault of gpu_device_count()
 *	gpuN.free	 the megabytes that other programs leave; all by default
 *	gpuN.CALL	 a fault of "open", "reserve", "load", "sort" or "gather"
 *
 * The faults are "error", which is sticky as in CUDA; "crash"; "hang", until the
 * knob is turned back; "slow", which is the same but shows progress and can be
 * cancelled; and for gather "stale", which leaves the page with a wrong header.
 */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/device.h"
#include "mock.h"

#define MOCK_GPUS 4
#define MOCK_MEGABYTES 1024
#define POLL_MICROSECONDS 2000

typedef struct MockGpu
{
	Device device;
	int ordinal;
	atomic_flag failing;
	atomic_bool failed;
} MockGpu;

static MockGpu gpus[MOCK_GPUS];

static int
ordinal_of(const Device *device)
{
	return ((const MockGpu *) device)->ordinal;
}

static const char *
knob_of(const Device *device, const char *call)
{
	static thread_local char name[32];

	snprintf(name, sizeof(name), "gpu%d.%s", ordinal_of(device), call);
	return name;
}

/* Acts out the faults that need no result, and returns whether to fail. */
static bool
misbehave(const char *knob)
{
	if (knob_is(knob, "hang"))
		mock_trace("%s hangs\n", knob);
	while (knob_is(knob, "hang"))
		usleep(POLL_MICROSECONDS);
	if (knob_is(knob, "crash"))
		raise(SIGABRT);
	return knob_is(knob, "error");
}

static bool
fails(Device *device, const char *call)
{
	MockGpu *gpu = (MockGpu *) device;

	if (misbehave(knob_of(device, call)) && !atomic_flag_test_and_set(&gpu->failing))
	{
		snprintf(device->error, sizeof(device->error), "mock error in %s", call);
		gpu->failed = true;
	}
	return gpu->failed;
}

/* A GPU's blocks cannot be read from the host. */
static SortStatus
loaded(SortStatus status, Block *block)
{
	block->host = NULL;
	return status;
}

static SortStatus
load_entries(Device *device, const SortPage *header, const SortPage *page, Block *block)
{
	if (fails(device, "load"))
		return SORT_DEVICE_ERROR;
	return loaded(cpu_device()->ops->load_entries(cpu_device(), header, page, block),
				  block);
}

static SortStatus
load_values(Device *device, const ValueFormat *format, const void *values,
			uint32_t rows, Block *block)
{
	if (fails(device, "load"))
		return SORT_DEVICE_ERROR;
	return loaded(
		cpu_device()->ops->load_values(cpu_device(), format, values, rows, block),
		block);
}

static SortStatus
sort(Device *device, const SortJob *job, Order **order)
{
	while (knob_is(knob_of(device, "sort"), "slow"))
	{
		if (control_cancelled(job->control))
			return SORT_CANCELLED;
		usleep(POLL_MICROSECONDS);
	}
	if (fails(device, "sort"))
		return SORT_DEVICE_ERROR;
	return cpu_device()->ops->sort(cpu_device(), job, order);
}

static SortStatus
gather(Device *device, Order *order, PageKind kind, uint32_t first, uint32_t max_rows,
	   SortPage *page)
{
	SortStatus status;

	if (fails(device, "gather"))
		return SORT_DEVICE_ERROR;
	status =
		cpu_device()->ops->gather(cpu_device(), order, kind, first, max_rows, page);
	if (knob_is(knob_of(device, "gather"), "stale"))
		page->kind = PAGE_ENTRIES;
	return status;
}

static bool
reserve(Device *device, uint64_t bytes)
{
	if (fails(device, "reserve"))
		return false;
	return bytes <= (uint64_t) knob_number(knob_of(device, "free"), MOCK_MEGABYTES)
						<< 20;
}

static void
trim(Device *device, uint64_t bytes)
{
	mock_trace("gpu%d trim %llu\n", ordinal_of(device), (unsigned long long) bytes);
}

static bool
pin(Device *device, void *memory, size_t bytes)
{
	mock_trace("pin\n");
	return true;
}

static void
unpin(Device *device, void *memory)
{
	mock_trace(msync(memory, 1, MS_ASYNC) == 0 ? "unpin\n" : "unmapped while pinned\n");
}

int
gpu_device_count(char *problem)
{
	long count = misbehave("driver") ? 0 : knob_number("gpus", 1);

	snprintf(problem, DEVICE_TEXT_BYTES, "the mock driver shows no GPU");
	return (int) (count < MOCK_GPUS ? count : MOCK_GPUS);
}

Device *
gpu_device_open(int ordinal, char *problem)
{
	static DeviceOps ops[MOCK_GPUS];
	DeviceOps *own = &ops[ordinal];
	Device *device = &gpus[ordinal].device;

	gpus[ordinal].ordinal = ordinal;
	if (misbehave(knob_of(device, "open")))
	{
		snprintf(problem, DEVICE_TEXT_BYTES, "mock error in open");
		return NULL;
	}
	*own = *cpu_device()->ops;
	own->load_entries = load_entries;
	own->load_values = load_values;
	own->sort = sort;
	own->gather = gather;
	own->reserve = reserve;
	own->trim = trim;
	own->pin = pin;
	own->unpin = unpin;

	*device = *cpu_device();
	device->ops = own;
	device->is_host = false;
	device->total_memory = (uint64_t) MOCK_MEGABYTES << 20;
	snprintf(device->name, sizeof(device->name), "Mock GPU");
	return device;
}
