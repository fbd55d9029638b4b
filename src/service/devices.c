/*
 * devices.c
 *	  The service's devices: their states and budgets, and the choice among them.
 *
 * A sort goes to the ready GPU with the fewest sorts that admits it, and failing
 * that to the CPU.  A GPU that has returned an error is never used again by this
 * process, since CUDA's errors are sticky.
 *
 * The main thread takes the lock too, so it is never held inside a device's call.
 */
#include <malloc.h>
#include <pthread.h>

#include "engine/host_memory.h"
#include "service/devices.h"
#include "service/lane.h"
#include "service/notice.h"
#include "service/process.h"
#include "service/watchdog.h"

#define SET_ASIDE_TEXT "set aside after repeated faults"

typedef enum GpuState
{
	GPU_STARTING,
	GPU_READY,
	GPU_UNAVAILABLE,
	GPU_FAILED,
	GPU_SET_ASIDE,
} GpuState;

static const char *const state_names[] = {"starting", "ready", "unavailable", "failed",
										  "set aside"};

typedef struct Gpu
{
	GpuState state;
	Device *device;
	Budget budget;
	uint32_t sorts;
	char reason[MESSAGE_TEXT_BYTES]; /* why it is not ready */
} Gpu;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Settings settings;
static int64_t started_at;
static uint32_t cpu_sorts;

/* While the driver shows no GPU, the first stands for them all and says why. */
static Gpu gpus[MAX_GPUS];
static int ngpus = 1;
static bool gpus_found;

/* The lock must be held. */
static void
set_gpu_limit(Gpu *gpu)
{
	uint64_t total = gpu->device->total_memory;
	uint64_t limit =
		settings.gpu_memory < 0 ? total / 2 : (uint64_t) settings.gpu_memory;

	budget_set_limit(&gpu->budget, limit < total ? limit : total);
}

static void
set_state(int ordinal, GpuState state, Device *device, const char *reason)
{
	Gpu *gpu = &gpus[ordinal];

	pthread_mutex_lock(&lock);
	gpu->state = state;
	gpu->device = device;
	text_set(gpu->reason, "%s", reason);
	if (device != NULL)
		set_gpu_limit(gpu);
	pthread_mutex_unlock(&lock);
}

static void
open_gpu(int ordinal)
{
	char problem[DEVICE_TEXT_BYTES] = "";
	Device *device;

	watch_device(ordinal);
	device = gpu_device_open(ordinal, problem);
	if (device == NULL)
		notice_log("could not open GPU %d: %s", ordinal, problem);
	set_state(ordinal, device ? GPU_READY : GPU_UNAVAILABLE, device, problem);
}

static void *
open_gpus(void *unused)
{
	char problem[DEVICE_TEXT_BYTES] = "";
	uint64_t set_aside;
	int count;

	pthread_mutex_lock(&lock);
	set_aside = settings.gpus_set_aside;
	pthread_mutex_unlock(&lock);
	if (set_aside == ALL_GPUS)
	{
		set_state(0, GPU_SET_ASIDE, NULL, SET_ASIDE_TEXT);
		return unused;
	}

	watch_driver();
	count = gpu_device_count(problem);
	if (count <= 0)
	{
		set_state(0, GPU_UNAVAILABLE, NULL, problem);
		return unused;
	}
	pthread_mutex_lock(&lock);
	ngpus = count < MAX_GPUS ? count : MAX_GPUS;
	gpus_found = true;
	pthread_mutex_unlock(&lock);

	for (int i = 0; i < ngpus; i++)
	{
		if (set_aside >> i & 1)
			set_state(i, GPU_SET_ASIDE, NULL, SET_ASIDE_TEXT);
		else
			open_gpu(i);
	}
	return unused;
}

void
devices_start(const Settings *initial)
{
	for (int i = 0; i < MAX_GPUS; i++)
		text_set(gpus[i].reason, "the GPU is still starting");
	started_at = clock_ms();
	devices_configure(initial);
	devices_apply();
	process_start_thread(open_gpus);
}

void
devices_configure(const Settings *latest)
{
	pthread_mutex_lock(&lock);
	settings = *latest;
	pthread_mutex_unlock(&lock);
}

/*
 * Brings each GPU's cache within its budget, or empties it.  What running sorts have
 * reserved stays, or another program could take it from them.
 */
static void
trim_gpus(bool empty)
{
	for (int i = 0; i < MAX_GPUS; i++)
	{
		Device *device;
		uint64_t reserved;
		uint64_t limit;

		pthread_mutex_lock(&lock);
		device = gpus[i].state == GPU_READY ? gpus[i].device : NULL;
		if (device != NULL)
			set_gpu_limit(&gpus[i]);
		pthread_mutex_unlock(&lock);
		if (device == NULL)
			continue;
		watch_device(i);
		reserved = budget_used(&gpus[i].budget);
		limit = empty ? 0 : budget_limit(&gpus[i].budget);
		device->ops->trim(device, reserved > limit ? reserved : limit);
	}
}

void
devices_apply(void)
{
	int64_t cpu_memory;

	pthread_mutex_lock(&lock);
	cpu_memory = settings.cpu_memory;
	pthread_mutex_unlock(&lock);
	host_budget_set_limit(cpu_memory < 0 ? cpu_device()->total_memory / 10
										 : (uint64_t) cpu_memory);
	trim_gpus(false);
}

void
devices_give_back(void)
{
	lanes_give_back();
	host_memory_trim(0);
#ifdef __GLIBC__
	malloc_trim(0);
#endif
	trim_gpus(true);
}

static bool
less_loaded(const Gpu *a, const Gpu *b)
{
	if (a->sorts != b->sorts)
		return a->sorts < b->sorts;
	return budget_free(&a->budget) > budget_free(&b->budget);
}

/*
 * Picks the least loaded device not yet tried.  It counts the sort at once, so
 * that sorts which arrive together go different ways.
 */
static int
claim_device(uint32_t gpus_tried)
{
	int best = DEVICE_CPU;

	pthread_mutex_lock(&lock);
	for (int i = 0; i < ngpus; i++)
		if (gpus[i].state == GPU_READY && !(gpus_tried >> i & 1) &&
			(best == DEVICE_CPU || less_loaded(&gpus[i], &gpus[best])))
			best = i;
	++*(best == DEVICE_CPU ? &cpu_sorts : &gpus[best].sorts);
	pthread_mutex_unlock(&lock);
	return best;
}

void
devices_release(int device)
{
	pthread_mutex_lock(&lock);
	--*(device == DEVICE_CPU ? &cpu_sorts : &gpus[device].sorts);
	pthread_mutex_unlock(&lock);
}

/* Says why no GPU took a sort, and returns whether one is worth waiting for. */
static bool
explain_no_gpu(char *text)
{
	bool starting = false;

	pthread_mutex_lock(&lock);
	text_set(text, "%s", gpus[0].reason);
	for (int i = 0; i < ngpus; i++)
	{
		if (gpus[i].state == GPU_READY)
			text_set(text, "no room in the GPU's memory");
		starting |= gpus[i].state == GPU_STARTING;
	}
	starting &= clock_ms() - started_at < settings.timeout_ms;
	pthread_mutex_unlock(&lock);
	return starting;
}

static SortStatus
create_on(int device, SortConfig *config, Sort **sort)
{
	SortStatus status;

	config->device = device == DEVICE_CPU ? cpu_device() : gpus[device].device;
	config->device_budget = device == DEVICE_CPU ? &host_budget : &gpus[device].budget;
	config->host_budget = &host_budget;
	watch_device(device);
	status = sort_create(config, sort);

	/* Warm lanes must not keep a sort out. */
	if (status == SORT_NO_MEMORY && device == DEVICE_CPU && lanes_give_back())
		status = sort_create(config, sort);
	return status;
}

ReplyStatus
devices_admit(DeviceWish wish, SortConfig *config, Sort **sort, int *device, char *text)
{
	uint32_t tried = wish == WISH_CPU ? ALL_GPUS : 0;
	char why_no_gpu[MESSAGE_TEXT_BYTES] = "";
	bool starting = wish != WISH_CPU && explain_no_gpu(why_no_gpu);

	for (;;)
	{
		SortStatus status;

		*device = claim_device(tried);
		text_set(text, "%s", *device == DEVICE_CPU ? why_no_gpu : "");
		if (*device == DEVICE_CPU && wish == WISH_GPU)
		{
			devices_release(DEVICE_CPU);
			return tried ? REPLY_NO_MEMORY : starting ? REPLY_BUSY : REPLY_NO_GPU;
		}
		status = create_on(*device, config, sort);
		if (status == SORT_OK)
			return REPLY_OK;
		devices_release(*device);
		if (status == SORT_NO_LOCALE)
			return REPLY_NO_LOCALE;
		if (*device == DEVICE_CPU)
			return REPLY_NO_MEMORY;

		/* A broken GPU refuses memory just as a full one does. */
		if (config->device->error[0] != '\0')
			devices_fail(*device, text);
		tried |= 1U << *device;
		starting = explain_no_gpu(why_no_gpu);
	}
}

void
devices_fail(int device, char *text)
{
	Gpu *gpu;

	if (device == DEVICE_CPU)
	{
		text_set(text, "%s", cpu_device()->error);
		return;
	}
	lanes_retire_addresses();
	gpu = &gpus[device];
	pthread_mutex_lock(&lock);
	if (gpu->state == GPU_READY)
	{
		gpu->state = GPU_FAILED;
		text_set(gpu->reason, "GPU %d failed: %s", device, gpu->device->error);
		notice_send(NOTICE_GPU_FAULT, 1U << device, gpu->reason);
	}
	text_set(text, "%s", gpu->reason);
	pthread_mutex_unlock(&lock);
}

bool
devices_need_restart(void)
{
	bool needed = false;

	pthread_mutex_lock(&lock);
	for (int i = 0; i < ngpus; i++)
		needed |= gpus[i].state == GPU_FAILED || (gpus[i].state == GPU_SET_ASIDE &&
												  !(settings.gpus_set_aside >> i & 1));
	pthread_mutex_unlock(&lock);
	return needed;
}

static void
report_device(DeviceReport *row, GpuState state, const Device *device,
			  const Budget *budget)
{
	snprintf(row->state, sizeof(row->state), "%s", state_names[state]);
	if (device == NULL)
		return;
	text_set(row->name, "%s", device->name);
	row->total_memory = device->total_memory;
	row->budget = budget_limit(budget);
	row->used = budget_used(budget);
}

void
devices_report(Report *report)
{
	DeviceReport *row = report->devices;

	device_label(DEVICE_CPU, row->label);
	report_device(row, GPU_READY, cpu_device(), &host_budget);

	pthread_mutex_lock(&lock);
	row->sorts = cpu_sorts;
	for (int i = 0; i < ngpus; i++)
	{
		row++;
		if (gpus_found)
			device_label(i, row->label);
		else
			snprintf(row->label, sizeof(row->label), "GPU");
		report_device(row, gpus[i].state, gpus[i].device, &gpus[i].budget);
		row->sorts = gpus[i].sorts;
		report->gpus_starting += gpus[i].state == GPU_STARTING;
		if (gpus[i].state != GPU_READY)
			text_set(row->reason, "%s", gpus[i].reason);
		else if (row->budget < SORT_MIN_MEMORY)
			text_set(row->reason, "gpusort.gpu_memory is too low for any sort");
	}
	report->ndevices = 1 + ngpus;
	pthread_mutex_unlock(&lock);
}
