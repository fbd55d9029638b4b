/*
 * gpu_device.cu
 *	  The device interface on an NVIDIA GPU: opening it, memory, and errors.
 *
 * All memory comes from a pool of the device's own, which keeps what it has until
 * it is trimmed.  Allocating from a warm pool takes a microsecond or two, so each
 * block is an allocation of its own.
 */
#include <stdio.h>

#include <new>

#include "gpu.cuh"

namespace
{

/* Two records, a place and an index, and CUB's storage; later a running total. */
constexpr uint32_t ROW_OVERHEAD = 2 * sizeof(Record) + 2 * sizeof(uint32_t) + 2;
constexpr uint32_t POOL_ALIGNMENT = 512;

void
describe(char *text, cudaError_t error)
{
	snprintf(text, DEVICE_TEXT_BYTES, "%s", cudaGetErrorString(error));
}

/* Runs one call of the interface on its GPU, and translates the outcome. */
template <typename Work>
SortStatus
on_gpu(Device *device, Work work)
{
	Gpu &gpu = *static_cast<Gpu *>(device);
	cudaError_t error = cudaSetDevice(gpu.ordinal);

	if (error == cudaSuccess)
		error = work(gpu);
	if (error == cudaSuccess)
		return SORT_OK;

	/* No copy may outlive the call, and no later call may inherit its error. */
	(void) drain();
	(void) cudaGetLastError();
	if (error == cudaErrorMemoryAllocation)
		return SORT_NO_MEMORY;
	pthread_mutex_lock(&gpu.lock);
	if (gpu.error[0] == '\0')
		describe(gpu.error, error);
	pthread_mutex_unlock(&gpu.lock);
	return SORT_DEVICE_ERROR;
}

Block
make_block(DeviceArray<char> &memory, const SortPage &header)
{
	return {
		(SortPage *) memory.release(), nullptr, header.bytes, 0, header.rows, false};
}

/* One copy does for a page that still has its header; sort() checks it again. */
SortStatus
load_entries(Device *device, const SortPage *header, const SortPage *page, Block *block)
{
	return on_gpu(device,
				  [&](Gpu &gpu)
				  {
					  DeviceArray<char> memory;

					  GPU_TRY(memory.allocate(gpu, header->bytes));
					  GPU_TRY(copy(memory.get(), page, header->bytes));
					  if (memcmp(header, page, sizeof(SortPage)) != 0)
						  GPU_TRY(copy(memory.get(), header, sizeof(SortPage)));
					  GPU_TRY(drain());
					  *block = make_block(memory, *header);
					  return cudaSuccess;
				  });
}

__global__ void
make_entries(ValueFormat format, const void *values, uint32_t rows, SortPage *page)
{
	uint32_t i = thread_number();

	if (i == 0)
		*page = values_page_header(rows);
	if (i < rows)
		value_make_entry(&format, values, rows, i, page);
}

SortStatus
load_values(Device *device, const ValueFormat *format, const void *values,
			uint32_t rows, Block *block)
{
	return on_gpu(device,
				  [&](Gpu &gpu)
				  {
					  SortPage header = values_page_header(rows);
					  size_t bytes = (size_t) rows * format->width;
					  DeviceArray<char> memory;
					  DeviceArray<char> numbers;

					  GPU_TRY(memory.allocate(gpu, header.bytes));
					  GPU_TRY(numbers.allocate(gpu, bytes));
					  GPU_TRY(copy(numbers.get(), values, bytes));
					  GPU_TRY(launch(make_entries, rows, *format, numbers.get(), rows,
									 (SortPage *) memory.get()));
					  GPU_TRY(drain());
					  *block = make_block(memory, header);
					  return cudaSuccess;
				  });
}

void
free_block(Device *device, Block *block)
{
	(void) on_gpu(device, [&](Gpu &)
				  { return cudaFreeAsync(block->page, cudaStreamPerThread); });
}

void
free_order(Device *device, Order *order)
{
	(void) cudaSetDevice(static_cast<Gpu *>(device)->ordinal);
	delete static_cast<GpuOrder *>(order);
}

SortStatus
sort(Device *device, const SortJob *job, Order **result)
{
	GpuOrder *order = new (std::nothrow) GpuOrder();
	SortStatus outcome = SORT_OK;
	SortStatus status;

	if (order == nullptr)
		return SORT_NO_MEMORY;
	status = on_gpu(device,
					[&](Gpu &gpu) { return sort_blocks(gpu, *job, *order, &outcome); });
	if (status == SORT_OK)
		status = outcome;
	if (status == SORT_OK)
		*result = order;
	else
		free_order(device, order);
	return status;
}

SortStatus
gather(Device *device, Order *order, PageKind kind, uint32_t first, uint32_t max_rows,
	   SortPage *page)
{
	GpuOrder &sorted = *static_cast<GpuOrder *>(order);

	return on_gpu(device, [&](Gpu &gpu)
				  { return gather_page(gpu, sorted, kind, first, max_rows, page); });
}

SortStatus
copy_indices(Device *device, const Order *order, uint32_t *to, const uint32_t *from)
{
	return on_gpu(device, [&](Gpu &)
				  { return copy_and_wait(to, from, order->rows * sizeof(uint32_t)); });
}

SortStatus
get_indices(Device *device, Order *order, uint32_t *indices)
{
	return copy_indices(device, order, indices,
						static_cast<GpuOrder *>(order)->indices.get());
}

SortStatus
set_indices(Device *device, Order *order, const uint32_t *indices)
{
	return copy_indices(device, order, static_cast<GpuOrder *>(order)->indices.get(),
						indices);
}

bool
pool_holds(const Gpu &gpu, uint64_t bytes)
{
	uint64_t held;

	return cudaMemPoolGetAttribute(gpu.pool, cudaMemPoolAttrReservedMemCurrent,
								   &held) == cudaSuccess &&
		   held >= bytes;
}

/* The pool grows only by allocating, and keeps what is then freed. */
cudaError_t
grow_pool(const Gpu &gpu, uint64_t bytes)
{
	void *ballast;
	uint64_t used;

	if (pool_holds(gpu, bytes))
		return cudaSuccess;
	GPU_TRY(cudaMemPoolGetAttribute(gpu.pool, cudaMemPoolAttrUsedMemCurrent, &used));
	if (used >= bytes)
		return cudaSuccess;
	GPU_TRY(
		cudaMallocFromPoolAsync(&ballast, bytes - used, gpu.pool, cudaStreamPerThread));
	return cudaFreeAsync(ballast, cudaStreamPerThread);
}

bool
reserve(Device *device, uint64_t bytes)
{
	return on_gpu(device,
				  [&](Gpu &gpu)
				  {
					  /* A sort that needs no growth does not wait for another's. */
					  if (pool_holds(gpu, bytes))
						  return cudaSuccess;
					  pthread_mutex_lock(&gpu.lock);

					  cudaError_t error = grow_pool(gpu, bytes);

					  if (error == cudaSuccess)
						  error = drain();
					  pthread_mutex_unlock(&gpu.lock);
					  return error;
				  }) == SORT_OK;
}

void
trim(Device *device, uint64_t bytes)
{
	(void) on_gpu(device,
				  [&](Gpu &gpu)
				  {
					  /* The pool gives back only what it knows to be free. */
					  GPU_TRY(cudaDeviceSynchronize());
					  return cudaMemPoolTrimTo(gpu.pool, bytes);
				  });
}

/* A refusal to pin, as under a low RLIMIT_MEMLOCK, is no fault of the device. */
bool
pin(Device *device, void *memory, size_t bytes)
{
	bool pinned =
		cudaSetDevice(static_cast<Gpu *>(device)->ordinal) == cudaSuccess &&
		cudaHostRegister(memory, bytes, cudaHostRegisterPortable) == cudaSuccess;

	(void) cudaGetLastError();
	return pinned;
}

void
unpin(Device *device, void *memory)
{
	(void) on_gpu(device, [&](Gpu &) { return cudaHostUnregister(memory); });
}

const DeviceOps gpu_ops = {load_entries, load_values, free_block,  sort,
						   gather,		 get_indices, set_indices, free_order,
						   reserve,		 trim,		  pin,		   unpin};

cudaError_t
open_gpu(Gpu &gpu)
{
	cudaDeviceProp properties;
	cudaFuncAttributes attributes;
	cudaMemPoolProps pool = {};
	uint64_t keep = UINT64_MAX;

	/* A waiting thread shares its core with the backends that feed it. */
	GPU_TRY(cudaInitDevice(gpu.ordinal, cudaDeviceScheduleYield,
						   cudaInitDeviceFlagsAreValid));
	GPU_TRY(cudaSetDevice(gpu.ordinal));
	GPU_TRY(cudaGetDeviceProperties(&properties, gpu.ordinal));

	/* Fails if the build has no code for this GPU. */
	GPU_TRY(cudaFuncGetAttributes(&attributes, make_entries));

	pool.allocType = cudaMemAllocationTypePinned;
	pool.location = {cudaMemLocationTypeDevice, gpu.ordinal};
	GPU_TRY(cudaMemPoolCreate(&gpu.pool, &pool));
	GPU_TRY(cudaMemPoolSetAttribute(gpu.pool, cudaMemPoolAttrReleaseThreshold, &keep));

	gpu.ops = &gpu_ops;
	gpu.total_memory = properties.totalGlobalMem;
	gpu.block_overhead = POOL_ALIGNMENT;
	gpu.row_overhead = ROW_OVERHEAD;
	snprintf(gpu.name, sizeof(gpu.name), "%s", properties.name);
	pthread_mutex_init(&gpu.lock, nullptr);
	return cudaSuccess;
}

} // namespace

/* Growing the pool takes all its free memory for a moment, so wait that out. */
cudaError_t
pool_allocate(const Gpu &gpu, void **memory, size_t bytes)
{
	cudaError_t error =
		cudaMallocFromPoolAsync(memory, bytes, gpu.pool, cudaStreamPerThread);

	if (error != cudaErrorMemoryAllocation)
		return error;
	(void) cudaGetLastError();
	pthread_mutex_lock(&gpu.lock);
	error = cudaDeviceSynchronize();
	if (error == cudaSuccess)
		error = cudaMallocFromPoolAsync(memory, bytes, gpu.pool, cudaStreamPerThread);
	pthread_mutex_unlock(&gpu.lock);
	return error;
}

int
gpu_device_count(char *problem)
{
	int driver = 0;
	int count = 0;
	cudaError_t error = cudaGetDeviceCount(&count);

	if (error == cudaSuccess)
		return count;

	/* CUDA calls a missing driver "insufficient". */
	if (cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0)
		snprintf(problem, DEVICE_TEXT_BYTES, "no NVIDIA driver is installed");
	else
		describe(problem, error);
	return 0;
}

Device *
gpu_device_open(int ordinal, char *problem)
{
	Gpu *gpu = new (std::nothrow) Gpu();
	cudaError_t error = cudaErrorMemoryAllocation;

	if (gpu != nullptr)
	{
		gpu->ordinal = ordinal;
		error = open_gpu(*gpu);
	}
	if (error == cudaSuccess)
		return gpu;
	describe(problem, error);
	delete gpu;
	return nullptr;
}
