/*
 * gpu.cuh
 *	  What the parts of the GPU device share.
 *
 * Each host thread works on its own stream and drains it before it returns to the
 * engine, so blocks and orders pass freely between threads.  Functions here
 * return CUDA's codes; only gpu_device.cu turns them into the engine's.
 */
#ifndef GPUSORT_GPU_CUH
#define GPUSORT_GPU_CUH

#include <cuda_runtime.h>
#include <pthread.h>

#include <cub/util_type.cuh>

#include "engine/device.h"

#define GPU_TRY(call)                                                                  \
	do                                                                                 \
	{                                                                                  \
		cudaError_t error_ = (call);                                                   \
		if (error_ != cudaSuccess)                                                     \
			return error_;                                                             \
	} while (0)

constexpr uint32_t WARP_THREADS = 32;
constexpr uint32_t BLOCK_THREADS = 256;

struct Gpu : Device
{
	int ordinal;
	cudaMemPool_t pool;
	mutable pthread_mutex_t lock; /* for growing the pool, and for setting "error" */
};

/* gpu_device.cu */
cudaError_t pool_allocate(const Gpu &gpu, void **memory, size_t bytes);

/* Device memory that is freed, in stream order, when it goes out of scope. */
template <typename T>
class DeviceArray
{
  public:
	DeviceArray() = default;
	DeviceArray(const DeviceArray &) = delete;
	DeviceArray &operator=(const DeviceArray &) = delete;

	~DeviceArray()
	{
		reset();
	}

	cudaError_t allocate(const Gpu &gpu, size_t count)
	{
		reset();
		return pool_allocate(gpu, (void **) &data, count * sizeof(T));
	}

	T *get() const
	{
		return data;
	}

	T *release()
	{
		T *result = data;

		data = nullptr;
		return result;
	}

  private:
	void reset()
	{
		/* A failure is sticky, and the next call reports it. */
		if (data != nullptr)
			(void) cudaFreeAsync(release(), cudaStreamPerThread);
	}

	T *data = nullptr;
};

struct GpuOrder : Order
{
	uint32_t page_bytes;
	DeviceArray<const SortPage *> pages; /* by block number */
	DeviceArray<uint32_t> indices;		 /* the rows, in order */

	/* Made by the first gather of a kind. */
	PageKind gathered;
	DeviceArray<uint64_t> starts; /* rows + 1 running totals of their sizes */
	uint64_t total_bytes;
	DeviceArray<char> staging; /* one page */
};

inline cudaError_t
drain()
{
	return cudaStreamSynchronize(cudaStreamPerThread);
}

/* In either direction, and without waiting. */
inline cudaError_t
copy(void *to, const void *from, size_t bytes)
{
	return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread);
}

inline cudaError_t
copy_and_wait(void *to, const void *from, size_t bytes)
{
	GPU_TRY(copy(to, from, bytes));
	return drain();
}

/* Runs a kernel with at least "threads" threads. */
template <typename... Parameters, typename... Arguments>
cudaError_t
launch(void (*kernel)(Parameters...), uint64_t threads, Arguments... arguments)
{
	uint32_t blocks = (uint32_t) ((threads + BLOCK_THREADS - 1) / BLOCK_THREADS);

	kernel<<<blocks, BLOCK_THREADS, 0, cudaStreamPerThread>>>(arguments...);
	return cudaGetLastError();
}

__device__ inline uint32_t
thread_number()
{
	return blockIdx.x * BLOCK_THREADS + threadIdx.x;
}

/* CUB's algorithms are called twice: for the size of their storage, and to run. */
template <typename Algorithm>
cudaError_t
with_storage(const Gpu &gpu, Algorithm algorithm)
{
	DeviceArray<char> storage;
	size_t bytes = 0;

	GPU_TRY(algorithm(nullptr, bytes));
	GPU_TRY(storage.allocate(gpu, bytes));
	return algorithm(storage.get(), bytes);
}

using Records = cub::DoubleBuffer<Record>;

/*
 * gpu_runs.cu.  Run i is records bounds[i] to bounds[i + 1].  The results are in
 * records.Current(), and merging uses up "bounds".
 */
cudaError_t radix_sort_runs(const Gpu &gpu, Records &records, const uint32_t *bounds,
							uint32_t runs, int bits, Control *control);
cudaError_t merge_runs(const Gpu &gpu, Records &records, uint32_t *bounds,
					   uint32_t runs, Control *control);

/* gpu_sort.cu.  Sets *status for a cancel or for bad input. */
cudaError_t sort_blocks(const Gpu &gpu, const SortJob &job, GpuOrder &order,
						SortStatus *status);

/* gpu_gather.cu */
cudaError_t gather_page(const Gpu &gpu, GpuOrder &order, PageKind kind, uint32_t first,
						uint32_t max_rows, SortPage *page);

#endif
