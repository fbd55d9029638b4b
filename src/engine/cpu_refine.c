/*
 * cpu_refine.c
 *	  Orders the rows whose records' words tie, by the rest of their keys.
 *
 * Each group of equal words is a sort of its own.  A small one is sorted by
 * comparing keys.  A larger one gets new words, from the bits that vary within
 * it, and is sorted and refined like the whole; every level moves on by at least
 * one key word, which bounds the depth.
 *
 * The records are cut into slices at the edges of groups, and each slice is one
 * thread's task.  A group too large for a slice is left out and gets all threads.
 *
 * The entries are scattered over memory, so the time goes to cache misses.  Every
 * loop that reads entries has asked for them some way ahead.
 */
#include "engine/cpu_device.h"
#include "engine/cpu_word.h"
#include "engine/parallel.h"
#include "engine/radix.h"

#define SMALL_GROUP_ROWS 16U

#define BATCH_ROWS 128U
#define SLICES_PER_THREAD 8U
#define MAX_SLICES 128U

/* A row costs far more here than in a pass, so the control is looked at sooner. */
#define CHECK_ROWS (STEP_ROWS / 8)

/* Records whose keys agree before word "from", at least where their words tie. */
typedef struct Range
{
	Runs runs;
	const SortPage *const *pages;
	uint32_t key_bytes; /* to prefetch */
	uint32_t from;
} Range;

typedef struct Span
{
	uint32_t first;
	uint32_t rows;
} Span;

/* One group on its way to new words. */
typedef struct Group
{
	Range range;
	uint64_t varying[ENTRY_MAX_KEY_WORDS];
	WordMaker maker;
} Group;

typedef struct Slices
{
	const Range *range;
	Span spans[MAX_SLICES];
} Slices;

static void refine(const Range *range);

[[gnu::always_inline]] static inline void
prefetch_key(const Range *range, const Record *record)
{
	prefetch_bytes(index_entry(range->pages, record->index), range->key_bytes);
}

/* Lists a batch of entries, and asks for the next. */
static void
list_entries(const Range *range, uint32_t first, uint32_t rows, const Entry **entries)
{
	const Record *records = range->runs.records;

	for (uint32_t row = first; row < first + rows; row++)
	{
		if (row + WORD_BATCH_ROWS < range->runs.rows)
			prefetch_key(range, &records[row + WORD_BATCH_ROWS]);
		*entries++ = index_entry(range->pages, records[row].index);
	}
}

static void
scan_keys(void *arg, uint32_t step)
{
	Group *group = arg;
	const Range *range = &group->range;
	uint32_t end = step_end(step * STEP_ROWS, range->runs.rows);
	KeyScan scan;

	if (step_cancelled(range->runs.rows, range->runs.control))
		return;
	key_scan_begin(&scan, index_entry(range->pages, range->runs.records[0].index),
				   range->from);
	for (uint32_t row = step * STEP_ROWS; row < end; row += WORD_BATCH_ROWS)
	{
		const Entry *entries[WORD_BATCH_ROWS];

		list_entries(range, row, batch_rows(row, end), entries);
		key_scan_add(&scan, entries, batch_rows(row, end));
	}
	key_scan_finish(&scan, group->varying);
}

static void
make_words(void *arg, uint32_t step)
{
	const Group *group = arg;
	const Range *range = &group->range;
	const Record *records = range->runs.records;
	Record *input = runs_input(&range->runs);
	uint32_t end = step_end(step * STEP_ROWS, range->runs.rows);

	if (step_cancelled(range->runs.rows, range->runs.control))
		return;
	for (uint32_t row = step * STEP_ROWS; row < end; row += WORD_BATCH_ROWS)
	{
		const Entry *entries[WORD_BATCH_ROWS];

		list_entries(range, row, batch_rows(row, end), entries);
		words_make(&group->maker, entries, batch_rows(row, end), input + row);
	}

	/* Not stored where it is already, as another thread may be reading ahead. */
	if (input != records)
		for (uint32_t i = step * STEP_ROWS; i < end; i++)
			input[i].index = records[i].index;
}

static void
sort_large_group(const Range *range)
{
	Group group;
	Runs *runs = &group.range.runs;

	if (range->runs.rows >= CHECK_ROWS && control_cancelled(range->runs.control))
		return;
	group.range = *range;
	memset(group.varying, 0, sizeof(group.varying));
	parallel_for(runs->threads, step_count(runs->rows), scan_keys, &group);
	word_maker_init(&group.maker, group.varying);
	if (group.maker.plan.bits == 0)
		return;

	runs_divide(runs, runs->rows);
	parallel_for(runs->threads, step_count(runs->rows), make_words, &group);
	if (step_cancelled(range->runs.rows, range->runs.control))
		return;
	runs_sort(runs);
	if (!group.maker.plan.complete &&
		!step_cancelled(range->runs.rows, range->runs.control))
	{
		group.range.from = group.maker.plan.next_word;
		refine(&group.range);
	}
}

/* An insertion sort that keeps each key's next word at hand. */
static void
sort_small_group(const Range *range, Record *records, uint32_t rows)
{
	for (uint32_t i = 0; i < rows; i++)
	{
		uint32_t index = records[i].index;
		const Entry *entry = index_entry(range->pages, index);
		uint64_t word = entry_key_word(entry, range->from);
		uint32_t place = i;

		for (; place > 0; place--)
		{
			const Record *before = &records[place - 1];

			if (record_word(before) < word ||
				(record_word(before) == word &&
				 entry_compare_keys(index_entry(range->pages, before->index), entry,
									range->from + 1) <= 0))
				break;
			records[place] = *before;
		}
		record_set_word(&records[place], word);
		records[place].index = index;
	}
}

/* A part of a range, whose spare room begins at the range's spare record "spare". */
static Range
range_part(const Range *range, Span span, uint32_t spare, int threads)
{
	Runs runs = {
		.records = range->runs.records + span.first,
		.spare = range->runs.spare + spare,
		.rows = span.rows,
		.threads = threads,
		.control = range->runs.control,
	};

	return (Range){runs, range->pages, range->key_bytes, range->from};
}

/* Where the word of record "row" last occurs, plus one, but at most "end". */
static uint32_t
group_end(const Record *records, uint32_t row, uint32_t end)
{
	uint64_t word = record_word(&records[row]);
	uint32_t stride = 1;

	while (stride < end - row && record_word(&records[row + stride]) == word)
	{
		row += stride;
		stride *= 2;
	}
	for (stride /= 2; stride > 0; stride /= 2)
		if (stride < end - row && record_word(&records[row + stride]) == word)
			row += stride;
	return row + 1;
}

/*
 * Lists the next groups that begin from *row on and before "stop", and asks for
 * their first entries.  Returns how many.
 */
static uint32_t
collect_groups(const Range *range, uint32_t *row, uint32_t stop, Span *groups)
{
	const Record *records = range->runs.records;
	uint32_t count = 0;
	uint32_t rows = 0;
	uint32_t i = *row;

	while (i < stop && rows < BATCH_ROWS)
	{
		Span group = {i, 0};

		if (record_word(&records[i]) != record_word(&records[i + 1]))
		{
			i++;
			continue;
		}
		i = group_end(records, i + 1, range->runs.rows);
		group.rows = i - group.first;
		for (uint32_t j = 0; j < group.rows && j < WORD_BATCH_ROWS; j++)
			prefetch_key(range, &records[group.first + j]);
		groups[count++] = group;
		rows += group.rows;
	}
	*row = i;
	return count;
}

static void
refine_alone(const Range *range)
{
	uint32_t last = range->runs.rows - 1;
	uint32_t checked = 0;

	for (uint32_t row = 0; row < last;)
	{
		Span groups[BATCH_ROWS / 2];
		uint32_t count = collect_groups(range, &row, step_end(row, last), groups);

		for (uint32_t i = 0; i < count; i++)
		{
			if (groups[i].rows <= SMALL_GROUP_ROWS)
				sort_small_group(range, range->runs.records + groups[i].first,
								 groups[i].rows);
			else
			{
				Range group = range_part(range, groups[i], 0, 1);

				sort_large_group(&group);
			}
		}
		if (row - checked >= CHECK_ROWS)
		{
			if (control_cancelled(range->runs.control))
				return;
			checked = row;
		}
	}
}

static void
refine_slice(void *arg, uint32_t slice)
{
	const Slices *slices = arg;
	Span span = slices->spans[slice];
	Range part = range_part(slices->range, span, span.first, 1);

	if (span.rows > 0 && !control_cancelled(part.runs.control))
		refine_alone(&part);
}

/* Where the word of record "row" first occurs, but at least "first". */
static uint32_t
group_start(const Record *records, uint32_t first, uint32_t row)
{
	uint64_t word = record_word(&records[row]);

	while (first < row)
	{
		uint32_t middle = first + (row - first) / 2;

		if (record_word(&records[middle]) == word)
			row = middle;
		else
			first = middle + 1;
	}
	return row;
}

/* Not inlined, so that the deep recursion of one thread has no slices on its stack. */
[[gnu::noinline]] static void
refine_together(const Range *range)
{
	const Runs *runs = &range->runs;
	uint32_t wanted = (uint32_t) runs->threads * SLICES_PER_THREAD;
	uint32_t slice_rows = runs->rows / (wanted < MAX_SLICES ? wanted : MAX_SLICES) + 1;
	uint32_t count = 0;
	Slices slices = {.range = range};

	for (uint32_t row = 0, end; row < runs->rows; row = end)
	{
		uint32_t last =
			(runs->rows - row < slice_rows ? runs->rows : row + slice_rows) - 1;
		uint32_t start = group_start(runs->records, row, last);

		end = group_end(runs->records, last, runs->rows);
		if (end - start > 2 * slice_rows && end - start > STEP_ROWS)
		{
			Range group =
				range_part(range, (Span){start, end - start}, start, runs->threads);

			sort_large_group(&group);
			if (control_cancelled(runs->control))
				return;
			slices.spans[count++] = (Span){row, start - row};
		}
		else
			slices.spans[count++] = (Span){row, end - row};
	}
	parallel_for(runs->threads, count, refine_slice, &slices);
}

static void
refine(const Range *range)
{
	if (range->runs.threads > 1 && range->runs.rows > MIN_THREAD_ROWS)
		refine_together(range);
	else
		refine_alone(range);
}

void
cpu_refine(const Runs *sorted, const CpuOrder *order, uint32_t from)
{
	uint32_t near = from * 8 + 2 * CACHE_LINE_BYTES;
	Range range = {*sorted, order->pages,
				   order->key_bytes < near ? order->key_bytes : near, from};

	refine(&range);
}
