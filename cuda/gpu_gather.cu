/*
 * gpu_gather.cu
 *	  Gathers a range of an order into a page.
 *
 * The running totals of the rows' sizes are computed once for the whole order.
 * After that a page is one kernel and one copy: a binary search tells how many
 * rows fit, and each row knows its place.
 */
#include <algorithm>

#include <cub/device/device_scan.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include "gpu.cuh"

namespace
{

/* An order, as kernels see it when they gather one kind of page. */
struct Gathering
{
	const SortPage *const *pages;
	const uint32_t *indices;
	uint32_t rows;
	PageKind kind;
	uint32_t tail_bytes; /* for each row */

	__host__ __device__ const Entry *entry(uint32_t row) const
	{
		return index_entry(pages, indices[row]);
	}

	/* The room that a row takes in a page.  The last total needs one row more. */
	__host__ __device__ uint64_t operator()(uint32_t row) const
	{
		if (row == rows)
			return 0;
		return tail_bytes + (kind == PAGE_ENTRIES ? entry_bytes(entry(row))
												  : entry_row_bytes(entry(row)));
	}
};

__device__ uint32_t
rows_that_fit(const uint64_t *starts, uint32_t max_rows, uint32_t room)
{
	uint32_t low = 1;
	uint32_t high = max_rows;

	while (low < high)
	{
		uint32_t middle = high - (high - low) / 2;

		if (starts[middle] - starts[0] <= room)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

template <typename Unit>
__device__ void
copy_units(char *to, const char *from, uint32_t bytes, uint32_t lane, uint32_t lanes)
{
	for (uint32_t i = lane; i < bytes / sizeof(Unit); i += lanes)
		((Unit *) to)[i] = ((const Unit *) from)[i];
}

/* "lanes" threads copy each row.  "starts" begins with the first row's. */
__global__ void
gather_rows(Gathering order, const uint64_t *starts, uint32_t first, uint32_t max_rows,
			uint32_t page_bytes, uint32_t lanes, char *page)
{
	__shared__ SortPage header;
	uint32_t lane = thread_number() % lanes;

	if (threadIdx.x == 0)
	{
		uint32_t rows = rows_that_fit(starts, max_rows, page_bytes - sizeof(SortPage));
		uint32_t bytes = (uint32_t) (sizeof(SortPage) + starts[rows] - starts[0]);

		header = {(uint32_t) order.kind, rows, bytes - rows * order.tail_bytes, bytes};
		if (blockIdx.x == 0)
			*(SortPage *) page = header;
	}
	__syncthreads();

	for (uint32_t i = thread_number() / lanes; i < header.rows;
		 i += gridDim.x * BLOCK_THREADS / lanes)
	{
		const Entry *entry = order.entry(first + i);
		const char *from =
			order.kind == PAGE_ENTRIES ? (const char *) entry : entry_row(entry);
		uint32_t offset = (uint32_t) (sizeof(SortPage) + starts[i] - starts[0]) -
						  i * order.tail_bytes;
		uint32_t bytes = (uint32_t) (starts[i + 1] - starts[i]) - order.tail_bytes;

		if ((offset | bytes) % 8 == 0)
			copy_units<uint64_t>(page + offset, from, bytes, lane, lanes);
		else if ((offset | bytes) % 4 == 0)
			copy_units<uint32_t>(page + offset, from, bytes, lane, lanes);
		else
			copy_units<char>(page + offset, from, bytes, lane, lanes);

		if (lane == 0 && order.kind == PAGE_ENTRIES)
			((uint32_t *) (page + header.tail))[i] = offset;
		else if (lane == 0 && order.tail_bytes > 0)
			page[header.tail + i] =
				first + i > 0 && entry_ties_with(entry, order.entry(first + i - 1));
	}
}

cudaError_t
prepare(const Gpu &gpu, GpuOrder &order, const Gathering &gathering)
{
	auto sizes = thrust::make_transform_iterator(thrust::counting_iterator<uint32_t>(0),
												 gathering);

	/* The whole staging page goes to the host, so it must not hold others' rows. */
	GPU_TRY(order.staging.allocate(gpu, order.page_bytes));
	GPU_TRY(
		cudaMemsetAsync(order.staging.get(), 0, order.page_bytes, cudaStreamPerThread));
	GPU_TRY(order.starts.allocate(gpu, order.rows + 1));
	GPU_TRY(with_storage(gpu,
						 [&](void *storage, size_t &bytes)
						 {
							 return cub::DeviceScan::ExclusiveSum(
								 storage, bytes, sizes, order.starts.get(),
								 order.rows + 1, cudaStreamPerThread);
						 }));
	GPU_TRY(copy_and_wait(&order.total_bytes, order.starts.get() + order.rows,
						  sizeof(uint64_t)));
	order.gathered = gathering.kind;
	return cudaSuccess;
}

} // namespace

cudaError_t
gather_page(const Gpu &gpu, GpuOrder &order, PageKind kind, uint32_t first,
			uint32_t max_rows, SortPage *page)
{
	uint32_t tail_bytes = kind == PAGE_ENTRIES ? sizeof(uint32_t) : order.inexact;
	Gathering gathering = {order.pages.get(), order.indices.get(), order.rows, kind,
						   tail_bytes};
	uint32_t lanes = 1;

	if (order.gathered != kind)
		GPU_TRY(prepare(gpu, order, gathering));

	/* A thread for every word or two of the average row. */
	while (lanes < WARP_THREADS && lanes * 16 <= order.total_bytes / order.rows)
		lanes *= 2;
	GPU_TRY(launch(gather_rows, order.page_bytes / 16, gathering,
				   order.starts.get() + first, first, min(max_rows, order.rows - first),
				   order.page_bytes, lanes, order.staging.get()));
	return copy_and_wait(
		page, order.staging.get(),
		std::min<uint64_t>(order.page_bytes, sizeof(SortPage) + order.total_bytes));
}
