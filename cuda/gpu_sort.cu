/*
 * gpu_sort.cu
 *	  Sorts blocks by their whole keys, in rounds of one word each.
 *
 * A round works on the rows that are not yet in place.  They form groups, each
 * of which has a known stretch of the result; at first all rows are one group.
 *
 *	1. Find the key bits that vary within any group.
 *	2. Give each row a word: its group's number, then as many of those bits as fit.
 *	3. Radix-sort runs of the records, and merge them.
 *	4. Settle every row whose word is shared by at most a warp's worth of rows:
 *	   each thread compares its key with the others' to find its rank.
 *	5. Keep the larger groups for the next round.
 *
 * Bits that have been sorted on no longer vary within a group, so no round needs
 * to know how far the last one got, and a long shared prefix costs one round.
 *
 * Between rounds a record's "high" is its group and "low" its place in the result.
 */
#include <stdlib.h>

#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <memory>

#include "gpu.cuh"

namespace
{

constexpr uint32_t SMALL_GROUP = WARP_THREADS;
constexpr uint32_t ALL_LANES = 0xFFFFFFFF;

/* No row has this index, since no block has the highest number. */
constexpr uint32_t UNSETTLED = UINT32_MAX;

/* Enough to fill any GPU, and few enough that their atomics do not queue. */
constexpr uint32_t SCANNING_THREADS = 1U << 18;
constexpr uint32_t THREADS_PER_SOURCE = 8 * BLOCK_THREADS;

/* A block of the job, as kernels see it. */
struct Source
{
	uint32_t bytes;
	uint32_t first_row;
	uint32_t rows;
	uint32_t first_record;
	bool starts_run;
};

/* What kernels report to the host. */
struct Findings
{
	uint64_t varying[ENTRY_MAX_KEY_WORDS];
	uint32_t last_group;
	uint32_t malformed;
	uint32_t inexact;
	uint32_t unordered;
	uint32_t unsettled;
};

template <typename T>
using HostArray = std::unique_ptr<T[], decltype(&free)>;

template <typename T>
HostArray<T>
host_array(size_t count)
{
	return HostArray<T>((T *) malloc(count * sizeof(T)), free);
}

/* Checks the entries, and makes their records. */
__global__ void
list_rows(const SortPage *const *pages, const Source *sources, Record *records,
		  Findings *findings)
{
	uint32_t block = thread_number() / THREADS_PER_SOURCE;
	const SortPage *page = pages[block];
	Source source = sources[block];

	/* The copy was made from memory that the sender could still change. */
	bool header_is_valid = page->tail % 8 == 0 &&
						   page->tail + (uint64_t) page->rows * 4 == source.bytes &&
						   source.first_row + source.rows <= page->rows;
	bool malformed = false;
	bool inexact = false;

	for (uint32_t i = thread_number() % THREADS_PER_SOURCE; i < source.rows;
		 i += THREADS_PER_SOURCE)
	{
		uint32_t row = source.first_row + i;
		uint32_t place = source.first_record + i;

		malformed = !header_is_valid || !page_entry_is_valid(page, row);
		if (malformed)
			break;
		inexact |= (page_entry(page, row)->head & ENTRY_INEXACT) != 0;
		records[place] = {0, place, index_make(block, page_offsets(page)[row])};
	}
	if (malformed)
		atomicOr(&findings->malformed, 1);
	if (__syncthreads_or(inexact) && threadIdx.x == 0)
		atomicOr(&findings->inexact, 1);
}

__device__ uint64_t
warp_or(uint64_t bits)
{
	for (uint32_t distance = WARP_THREADS / 2; distance > 0; distance /= 2)
		bits |= __shfl_xor_sync(ALL_LANES, bits, distance);
	return bits;
}

/* A bit varies within a group if it differs between two neighbours there. */
__global__ void
find_varying_bits(const SortPage *const *pages, const Record *records, uint32_t count,
				  Findings *findings)
{
	uint32_t lane = threadIdx.x % WARP_THREADS;

	/* Each lane collects for two words of the key. */
	uint64_t early = 0;
	uint64_t late = 0;

	if (findings->malformed)
		return;
	if (thread_number() == 0)
		findings->last_group = records[count - 1].high;
	for (uint32_t i = thread_number(); i - lane < count; i += gridDim.x * BLOCK_THREADS)
	{
		const Entry *a = nullptr;
		const Entry *b = nullptr;
		uint32_t words = 0;

		if (i > 0 && i < count && records[i].high == records[i - 1].high)
		{
			a = index_entry(pages, records[i].index);
			b = index_entry(pages, records[i - 1].index);
			words = max(entry_key_words(a), entry_key_words(b));
		}
		for (uint32_t word = 0; __any_sync(ALL_LANES, word < words); word++)
		{
			uint64_t bits = warp_or(
				word < words ? entry_key_word(a, word) ^ entry_key_word(b, word) : 0);

			early |= word == lane ? bits : 0;
			late |= word == lane + WARP_THREADS ? bits : 0;
		}
	}
	if (early != 0)
		atomicOr((unsigned long long *) &findings->varying[lane], early);
	if (late != 0)
		atomicOr((unsigned long long *) &findings->varying[lane + WARP_THREADS], late);
}

__global__ void
make_words(const SortPage *const *pages, Record *records, uint32_t count,
		   const __grid_constant__ WordPlan plan, uint32_t *places)
{
	uint32_t i = thread_number();

	if (i >= count)
		return;

	Record record = records[i];
	uint64_t group = plan.bits < 64 ? (uint64_t) record.high << plan.bits : 0;

	places[i] = record.low;
	record_set_word(&record,
					group | word_plan_apply(&plan, index_entry(pages, record.index)));
	records[i] = record;
}

__global__ void
check_runs(const Source *sources, const Record *records, uint32_t count,
		   Findings *findings)
{
	uint32_t i = thread_number();

	if (i == 0 || i >= count || record_precedes(&records[i - 1], &records[i]))
		return;

	const Source &source = sources[records[i].index >> INDEX_OFFSET_BITS];

	if (!source.starts_run || source.first_record != i)
		atomicOr(&findings->unordered, 1);
}

__global__ void
settle(const SortPage *const *pages, const Record *records, const uint32_t *places,
	   uint32_t count, bool complete, uint32_t next_word, uint32_t *indices)
{
	uint32_t i = thread_number();

	if (i >= count)
		return;

	uint64_t word = record_word(&records[i]);
	uint32_t first = i;
	uint32_t end = i + 1;

	while (!complete && end - first <= SMALL_GROUP && first > 0 &&
		   record_word(&records[first - 1]) == word)
		first--;
	while (!complete && end - first <= SMALL_GROUP && end < count &&
		   record_word(&records[end]) == word)
		end++;
	if (end - first > SMALL_GROUP)
	{
		indices[places[i]] = UNSETTLED;
		return;
	}

	const Entry *entry = index_entry(pages, records[i].index);
	uint32_t rank = first;

	for (uint32_t other = first; other < end; other++)
	{
		if (other != i)
			rank += entry_compare_keys(index_entry(pages, records[other].index), entry,
									   next_word) < (other < i ? 1 : 0);
	}
	indices[places[rank]] = records[i].index;
}

/* A record for the next round, but with 1 or 0 for "begins a group". */
struct Regroup
{
	const Record *records;
	const uint32_t *places;

	__host__ __device__ Record operator()(uint32_t i) const
	{
		return {i == 0 || record_word(&records[i]) != record_word(&records[i - 1]),
				places[i], records[i].index};
	}
};

struct IsUnsettled
{
	const uint32_t *indices;

	__device__ bool operator()(const Record &record) const
	{
		return indices[record.low] == UNSETTLED;
	}
};

struct NumberGroups
{
	__device__ Record operator()(const Record &before, const Record &record) const
	{
		return {before.high + record.high, record.low, record.index};
	}
};

/* The scratch memory and the steps of one sort. */
class Sorter
{
  public:
	Sorter(const Gpu &gpu, const SortJob &job, GpuOrder &order)
		: gpu(gpu), job(job), order(order), count(job.rows)
	{
	}

	cudaError_t run(SortStatus *status);

  private:
	cudaError_t prepare();
	cudaError_t fetch_findings();
	cudaError_t sort_words(int bits, bool first_round);
	cudaError_t keep_unsettled();

	const Gpu &gpu;
	const SortJob &job;
	GpuOrder &order;
	uint32_t count; /* rows in this round */
	DeviceArray<Source> sources;
	DeviceArray<Record> buffers[2];
	DeviceArray<uint32_t> places;
	DeviceArray<Findings> findings;
	Records records;
	Findings found;
};

cudaError_t
Sorter::prepare()
{
	auto pages = host_array<const SortPage *>(job.nblocks);
	auto list = host_array<Source>(job.nblocks);
	uint32_t rows = 0;

	if (!pages || !list)
		return cudaErrorMemoryAllocation;
	for (uint32_t i = 0; i < job.nblocks; i++)
	{
		const Block &block = job.blocks[i];

		pages[i] = block.page;
		list[i] = {block.bytes, block.first_row, block.rows, rows, block.starts_run};
		rows += block.rows;
	}
	GPU_TRY(order.pages.allocate(gpu, job.nblocks));
	GPU_TRY(order.indices.allocate(gpu, count));
	GPU_TRY(sources.allocate(gpu, job.nblocks));
	GPU_TRY(buffers[0].allocate(gpu, count));
	GPU_TRY(buffers[1].allocate(gpu, count));
	GPU_TRY(places.allocate(gpu, count));
	GPU_TRY(findings.allocate(gpu, 1));
	records = Records(buffers[0].get(), buffers[1].get());

	/* CUDA does not promise to have read pageable memory when a copy returns. */
	GPU_TRY(copy(order.pages.get(), pages.get(), job.nblocks * sizeof(SortPage *)));
	GPU_TRY(copy_and_wait(sources.get(), list.get(), job.nblocks * sizeof(Source)));
	GPU_TRY(cudaMemsetAsync(findings.get(), 0, sizeof(Findings), cudaStreamPerThread));
	return launch(list_rows, (uint64_t) job.nblocks * THREADS_PER_SOURCE,
				  order.pages.get(), sources.get(), records.Current(), findings.get());
}

/* Also clears them for the next kernel. */
cudaError_t
Sorter::fetch_findings()
{
	GPU_TRY(copy_and_wait(&found, findings.get(), sizeof(Findings)));
	return cudaMemsetAsync(findings.get(), 0, sizeof(Findings), cudaStreamPerThread);
}

cudaError_t
Sorter::sort_words(int bits, bool first_round)
{
	auto bounds = host_array<uint32_t>(job.nblocks + count / job.run_rows + 2);
	bool presorted = first_round && job.presorted;
	uint32_t runs = 0;

	if (!bounds)
		return cudaErrorMemoryAllocation;
	if (presorted)
	{
		GPU_TRY(launch(check_runs, count, sources.get(), records.Current(), count,
					   findings.get()));
		GPU_TRY(fetch_findings());
		presorted = !found.unordered;
	}
	for (uint32_t i = 0, row = 0; presorted && i < job.nblocks;
		 row += job.blocks[i++].rows)
	{
		if (i == 0 || job.blocks[i].starts_run)
			bounds[runs++] = row;
	}
	for (uint64_t row = 0; !presorted && row < count; row += job.run_rows)
		bounds[runs++] = (uint32_t) row;
	bounds[runs] = count;
	if (first_round)
		order.runs = runs;

	/* Without a bit to sort on, the records are in order as they are. */
	if (bits == 0)
		return cudaSuccess;
	if (!presorted)
		GPU_TRY(radix_sort_runs(gpu, records, bounds.get(), runs, bits, job.control));
	return merge_runs(gpu, records, bounds.get(), runs, job.control);
}

cudaError_t
Sorter::keep_unsettled()
{
	auto regrouped =
		thrust::make_transform_iterator(thrust::counting_iterator<uint32_t>(0),
										Regroup{records.Current(), places.get()});
	Record *kept = records.Alternate();

	GPU_TRY(with_storage(gpu,
						 [&](void *storage, size_t &bytes)
						 {
							 return cub::DeviceSelect::If(
								 storage, bytes, regrouped, kept,
								 &findings.get()->unsettled, count,
								 IsUnsettled{order.indices.get()}, cudaStreamPerThread);
						 }));
	GPU_TRY(fetch_findings());
	records.selector ^= 1;
	count = found.unsettled;
	if (count == 0)
		return cudaSuccess;
	return with_storage(gpu,
						[&](void *storage, size_t &bytes)
						{
							return cub::DeviceScan::InclusiveScan(
								storage, bytes, kept, kept, NumberGroups{}, count,
								cudaStreamPerThread);
						});
}

cudaError_t
Sorter::run(SortStatus *status)
{
	const SortPage *const *pages;

	GPU_TRY(prepare());
	pages = order.pages.get();
	for (bool first_round = true; count > 0; first_round = false)
	{
		WordPlan plan;
		int group_bits;

		GPU_TRY(launch(find_varying_bits, min(count, SCANNING_THREADS), pages,
					   records.Current(), count, findings.get()));
		GPU_TRY(fetch_findings());
		if (found.malformed)
		{
			*status = SORT_BAD_INPUT;
			break;
		}
		order.inexact |= found.inexact != 0;
		group_bits = found.last_group ? 32 - __builtin_clz(found.last_group) : 0;
		word_plan_make(&plan, found.varying, ENTRY_MAX_KEY_WORDS, 64 - group_bits);
		GPU_TRY(launch(make_words, count, pages, records.Current(), count, plan,
					   places.get()));
		GPU_TRY(sort_words(plan.bits ? group_bits + plan.bits : 0, first_round));
		if (control_cancelled(job.control))
		{
			*status = SORT_CANCELLED;
			break;
		}
		GPU_TRY(launch(settle, count, pages, records.Current(), places.get(), count,
					   plan.complete, plan.next_word, order.indices.get()));
		if (plan.complete)
			break;
		GPU_TRY(keep_unsettled());
	}
	return cudaSuccess;
}

} // namespace

cudaError_t
sort_blocks(const Gpu &gpu, const SortJob &job, GpuOrder &order, SortStatus *status)
{
	order.rows = job.rows;
	order.page_bytes = job.page_bytes;
	GPU_TRY(Sorter(gpu, job, order).run(status));
	return drain();
}
