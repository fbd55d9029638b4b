/*
 * metered_device.c
 *	  Wraps the tested device, to see what a sort does with it.
 */
#include "metered_device.h"

static SortStatus
count_call(Meter *meter)
{
	uint64_t call = __atomic_add_fetch(&meter->calls, 1, __ATOMIC_RELAXED);

	return call == meter->failing_call ? meter->failure : SORT_OK;
}

static void
charge(Meter *meter, int64_t bytes)
{
	uint64_t allowed;

	pthread_mutex_lock(&meter->lock);
	allowed = budget_used(meter->budget);
	meter->bytes += (uint64_t) bytes;
	if (meter->bytes > allowed + meter->overdraft)
		meter->overdraft = meter->bytes - allowed;
	pthread_mutex_unlock(&meter->lock);
}

static SortStatus
note_block(Device *device, Block *block, SortStatus status)
{
	if (status == SORT_OK)
	{
		charge((Meter *) device, (int64_t) block->bytes + device->block_overhead);
		if (!device->is_host)
			block->host = NULL;
	}
	return status;
}

static SortStatus
load_entries(Device *device, const SortPage *header, const SortPage *page, Block *block)
{
	SortStatus status = count_call((Meter *) device);

	if (status == SORT_OK)
		status = tested_device->ops->load_entries(tested_device, header, page, block);
	return note_block(device, block, status);
}

static SortStatus
load_values(Device *device, const ValueFormat *format, const void *values,
			uint32_t rows, Block *block)
{
	SortStatus status = count_call((Meter *) device);

	if (status == SORT_OK)
		status =
			tested_device->ops->load_values(tested_device, format, values, rows, block);
	return note_block(device, block, status);
}

static void
free_block(Device *device, Block *block)
{
	charge((Meter *) device, -((int64_t) block->bytes + device->block_overhead));
	tested_device->ops->free_block(tested_device, block);
}

/* Puts one order in the place of another, and returns the bytes noted there. */
static uint64_t
replace_order(Meter *meter, Order *old, Order *order, uint64_t bytes)
{
	int slot = 0;
	uint64_t old_bytes = 0;

	pthread_mutex_lock(&meter->lock);
	while (slot < METER_MAX_ORDERS && meter->orders[slot] != old)
		slot++;
	if (slot < METER_MAX_ORDERS)
	{
		old_bytes = meter->order_bytes[slot];
		meter->orders[slot] = order;
		meter->order_bytes[slot] = bytes;
	}
	if (order != NULL && order->rows > meter->most_rows)
		meter->most_rows = order->rows;
	pthread_mutex_unlock(&meter->lock);
	CHECK(slot < METER_MAX_ORDERS);
	return old_bytes;
}

static SortStatus
sort(Device *device, const SortJob *job, Order **order)
{
	Meter *meter = (Meter *) device;
	uint64_t bytes = (uint64_t) job->rows * device->row_overhead +
					 32 * (uint64_t) job->nblocks + 2 * (uint64_t) job->page_bytes;
	uint64_t rows = 0;
	SortStatus status = count_call(meter);

	CHECK(job->nblocks >= 1 && job->nblocks <= INDEX_MAX_BLOCKS);
	for (uint32_t i = 0; i < job->nblocks; i++)
	{
		CHECK(job->blocks[i].rows > 0);
		rows += job->blocks[i].rows;
	}
	CHECK_EQUAL(job->rows, rows);

	if (status == SORT_OK)
		status = tested_device->ops->sort(tested_device, job, order);
	if (status == SORT_OK)
	{
		replace_order(meter, NULL, *order, bytes);
		charge(meter, (int64_t) bytes);
	}
	return status;
}

static void
free_order(Device *device, Order *order)
{
	charge((Meter *) device,
		   -(int64_t) replace_order((Meter *) device, order, NULL, 0));
	tested_device->ops->free_order(tested_device, order);
}

static SortStatus
gather(Device *device, Order *order, PageKind kind, uint32_t first, uint32_t max_rows,
	   SortPage *page)
{
	SortStatus status = count_call((Meter *) device);

	CHECK(first < order->rows && max_rows > 0);
	if (status == SORT_OK)
		status = tested_device->ops->gather(tested_device, order, kind, first, max_rows,
											page);
	return status;
}

static SortStatus
get_indices(Device *device, Order *order, uint32_t *indices)
{
	return tested_device->ops->get_indices(tested_device, order, indices);
}

static SortStatus
set_indices(Device *device, Order *order, const uint32_t *indices)
{
	return tested_device->ops->set_indices(tested_device, order, indices);
}

static bool
reserve(Device *device, uint64_t bytes)
{
	const Meter *meter = (Meter *) device;

	return (meter->reserve_limit == 0 || bytes <= meter->reserve_limit) &&
		   tested_device->ops->reserve(tested_device, bytes);
}

static void
trim(Device *device, uint64_t bytes)
{
	tested_device->ops->trim(tested_device, bytes);
}

static bool
pin(Device *device, void *memory, size_t bytes)
{
	bool pinned = tested_device->ops->pin(tested_device, memory, bytes);

	__atomic_fetch_add(&((Meter *) device)->pins, pinned, __ATOMIC_RELAXED);
	return pinned;
}

static void
unpin(Device *device, void *memory)
{
	__atomic_fetch_sub(&((Meter *) device)->pins, 1, __ATOMIC_RELAXED);
	tested_device->ops->unpin(tested_device, memory);
}

void
meter_init(Meter *meter, const Budget *budget, bool remote)
{
	static const DeviceOps ops = {
		.load_entries = load_entries,
		.load_values = load_values,
		.free_block = free_block,
		.sort = sort,
		.gather = gather,
		.get_indices = get_indices,
		.set_indices = set_indices,
		.free_order = free_order,
		.reserve = reserve,
		.trim = trim,
		.pin = pin,
		.unpin = unpin,
	};

	*meter = (Meter){
		.device = *tested_device, .budget = budget, .lock = PTHREAD_MUTEX_INITIALIZER};
	meter->device.ops = &ops;
	meter->device.is_host &= !remote;
}
