/*
 * gpu_runs.cu
 *	  Radix-sorts runs of records, and combines them by merge path.
 *
 * CUB's radix sort is stable, and looks only at the word.  Its merge is not, so
 * there the row index breaks ties.  After a cancel the records are left in no
 * useful state.
 */
#include <cub/device/device_merge.cuh>
#include <cub/device/device_radix_sort.cuh>

#include "gpu.cuh"

namespace
{

struct WordOfRecord
{
	__host__ __device__ ::cuda::std::tuple<uint32_t &, uint32_t &>
	operator()(Record &record) const
	{
		return {record.high, record.low};
	}
};

struct RecordPrecedes
{
	__device__ bool operator()(const Record &a, const Record &b) const
	{
		return record_precedes(&a, &b);
	}
};

} // namespace

cudaError_t
radix_sort_runs(const Gpu &gpu, Records &records, const uint32_t *bounds, uint32_t runs,
				int bits, Control *control)
{
	for (uint32_t i = 0; i < runs && !control_cancelled(control); i++)
	{
		Record *home = records.Current() + bounds[i];
		Records run(home, records.Alternate() + bounds[i]);
		uint32_t count = bounds[i + 1] - bounds[i];

		GPU_TRY(with_storage(gpu,
							 [&](void *storage, size_t &bytes)
							 {
								 return cub::DeviceRadixSort::SortKeys(
									 storage, bytes, run, count, WordOfRecord{}, 0,
									 bits, cudaStreamPerThread);
							 }));

		/* Which buffer a run ends in depends on its size. */
		if (run.Current() != home)
			GPU_TRY(copy(home, run.Current(), count * sizeof(Record)));
	}
	return cudaSuccess;
}

static cudaError_t
merge_pair(const Gpu &gpu, Records &records, uint32_t first, uint32_t middle,
		   uint32_t end)
{
	const Record *from = records.Current();
	Record *to = records.Alternate() + first;

	if (middle == end)
		return copy(to, from + first, (end - first) * sizeof(Record));
	return with_storage(gpu,
						[&](void *storage, size_t &bytes)
						{
							return cub::DeviceMerge::MergeKeys(
								storage, bytes, from + first, (int) (middle - first),
								from + middle, (int) (end - middle), to,
								RecordPrecedes{}, cudaStreamPerThread);
						});
}

cudaError_t
merge_runs(const Gpu &gpu, Records &records, uint32_t *bounds, uint32_t runs,
		   Control *control)
{
	while (runs > 1 && !control_cancelled(control))
	{
		uint32_t merged = 0;

		for (uint32_t i = 0; i < runs; i += 2)
		{
			uint32_t end = bounds[i + 1 < runs ? i + 2 : i + 1];

			GPU_TRY(merge_pair(gpu, records, bounds[i], bounds[i + 1], end));
			bounds[merged++] = bounds[i];
		}
		bounds[merged] = bounds[runs];
		runs = merged;
		records.selector ^= 1;
	}
	return cudaSuccess;
}
