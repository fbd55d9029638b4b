/*
 * merge_path.c
 *	  Sorts records with several threads: in runs, which merge path combines.
 *
 * One thread radix-sorts each run.  Rounds of merging then halve the number of
 * runs, going back and forth between two arrays.
 *
 * Picture a merge as a path through a grid, which steps right to take a record
 * of run a and down to take one of b.  After d records it is on the diagonal
 * where the two counts add up to d, and a binary search along that diagonal
 * finds the place without merging anything:
 *
 *		a = 1 4 5 8		b = 2 3 6 7		d = 4:  a gives 1 4, and b gives 2 3
 *
 * So a round's output is cut into equal pieces, however uneven the runs and
 * their contents are, and each piece is a task that needs no other.
 */
#include "engine/merge_path.h"
#include "engine/parallel.h"
#include "engine/radix.h"

typedef struct Round
{
	const Runs *runs;
	Record *from;
	Record *to;
	uint64_t width; /* how many of the original runs make up each one now */
} Round;

uint32_t
find_start(const uint32_t *starts, uint32_t count, uint32_t row)
{
	uint32_t low = 0;

	for (; count > 1; count -= count / 2)
		if (starts[low + count / 2] <= row)
			low += count / 2;
	return low;
}

static uint32_t
run_start(const Runs *runs, uint64_t run)
{
	if (run >= runs->count)
		return runs->rows;
	return runs->starts ? runs->starts[run] : (uint32_t) run * runs->length;
}

static uint32_t
run_holding(const Runs *runs, uint32_t row)
{
	return runs->starts ? find_start(runs->starts, runs->count, row)
						: row / runs->length;
}

/* How many of the first "diagonal" records of the merge come from a. */
static uint32_t
cross_diagonal(const Record *a, uint32_t a_rows, const Record *b, uint32_t b_rows,
			   uint32_t diagonal)
{
	uint32_t low = diagonal > b_rows ? diagonal - b_rows : 0;
	uint32_t high = diagonal < a_rows ? diagonal : a_rows;

	while (low < high)
	{
		uint32_t middle = low + (high - low) / 2;

		if (record_precedes(&a[middle], &b[diagonal - 1 - middle]))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Chooses by arithmetic, since compilers turn a conditional into a branch. */
static inline const Record *
choose(uintptr_t second, const Record *a, const Record *b)
{
	return (const Record *) ((const char *) a + (((const char *) b - (const char *) a) &
												 -(ptrdiff_t) second));
}

/* Stores a record, or only its index, as item "place" of an array of those. */
static inline void
put(void *out, size_t place, const Record *record, bool index_only)
{
	if (index_only)
		((uint32_t *) out)[place] = record->index;
	else
		((Record *) out)[place] = *record;
}

/*
 * Merges without branching on the data.  Each step must wait for the one before,
 * so a second chain of them works from the back.  Neither can run off a run or
 * meet the other in as many steps as the shorter run has records.  All of a's
 * indices are below b's, so record_precedes() comes down to the words.
 */
[[gnu::always_inline]] static inline void
merge(const Record *a, const Record *a_end, const Record *b, const Record *b_end,
	  void *out, bool index_only)
{
	size_t front = 0;
	size_t back = (size_t) ((a_end - a) + (b_end - b));

	while (a < a_end && b < b_end)
	{
		size_t stop = front + (size_t) (a_end - a < b_end - b ? a_end - a : b_end - b);

		while (front < stop)
		{
			uintptr_t front_b = record_word(b) < record_word(a);
			uintptr_t back_a = record_word(b_end - 1) < record_word(a_end - 1);

			put(out, front++, choose(front_b, a, b), index_only);
			a += 1 - front_b;
			b += front_b;
			put(out, --back, choose(back_a, b_end, a_end) - 1, index_only);
			a_end -= back_a;
			b_end -= 1 - back_a;
		}
	}
	for (const Record *rest = a < a_end ? a : b; front < back; front++)
		put(out, front, rest++, index_only);
}

/* Makes one piece of a round's output, which may span several pairs of runs. */
static void
merge_piece(void *arg, uint32_t piece)
{
	const Round *round = arg;
	const Runs *runs = round->runs;
	uint32_t row = piece * STEP_ROWS;
	uint32_t end = step_end(row, runs->rows);
	uint64_t run = run_holding(runs, row) / (2 * round->width) * (2 * round->width);

	if (control_cancelled(runs->control))
		return;
	for (; row < end; run += 2 * round->width)
	{
		uint32_t start = run_start(runs, run);
		uint32_t middle = run_start(runs, run + round->width);
		uint32_t stop = run_start(runs, run + 2 * round->width);
		const Record *a = round->from + start;
		const Record *b = round->from + middle;
		uint32_t first = row - start;
		uint32_t last = (stop < end ? stop : end) - start;
		uint32_t a_first = cross_diagonal(a, middle - start, b, stop - middle, first);
		uint32_t a_last = cross_diagonal(a, middle - start, b, stop - middle, last);

		if (runs->indices_only && 2 * round->width >= runs->count)
			merge(a + a_first, a + a_last, b + (first - a_first), b + (last - a_last),
				  (uint32_t *) round->to + row, true);
		else
			merge(a + a_first, a + a_last, b + (first - a_first), b + (last - a_last),
				  round->to + row, false);
		row = start + last;
	}
}

/* The round that, with those after it, leaves the result in runs->records. */
static Round
first_round(const Runs *runs)
{
	bool odd = runs->count > 1 && (32 - __builtin_clz(runs->count - 1)) % 2 == 1;

	return (Round){runs, odd ? runs->spare : runs->records,
				   odd ? runs->records : runs->spare, 1};
}

static bool
sorts_in_place(const Runs *runs)
{
	return runs->starts != NULL || runs->length <= RADIX_CACHE_ROWS;
}

static void
sort_run(void *arg, uint32_t run)
{
	const Round *round = arg;
	const Runs *runs = round->runs;
	uint32_t start = run_start(runs, run);
	uint32_t rows = run_start(runs, (uint64_t) run + 1) - start;

	if (runs->count > 1 && control_cancelled(runs->control))
		return;
	if (sorts_in_place(runs))
		radix_sort(round->from + start, round->to + start, rows, runs->control);
	else
		radix_sort_into(round->to + start, round->from + start, rows, runs->control);
}

void
runs_divide(Runs *runs, uint32_t max_length)
{
	uint32_t most_threads = (runs->rows - 1) / MIN_THREAD_ROWS + 1;
	uint32_t threads = (uint32_t) runs->threads < most_threads
						   ? (uint32_t) runs->threads
						   : most_threads;
	uint32_t count = (runs->rows - 1) / max_length + 1;

	if (threads > 1)
		count = (count + threads - 1) / threads * threads;
	runs->length = (runs->rows - 1) / count + 1;
	runs->count = (runs->rows - 1) / runs->length + 1;
}

Record *
runs_input(const Runs *runs)
{
	Round round = first_round(runs);

	return sorts_in_place(runs) ? round.from : round.to;
}

void
runs_sort(const Runs *runs)
{
	Round round = first_round(runs);

	parallel_for(runs->threads, runs->count, sort_run, &round);
	while (round.width < runs->count && !control_cancelled(runs->control))
	{
		parallel_for(runs->threads, step_count(runs->rows), merge_piece, &round);
		round = (Round){runs, round.to, round.from, round.width * 2};
	}
}
