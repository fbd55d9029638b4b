/*
 * radix.c
 *	  One thread's stable sort of records by their words.
 *
 * Records that do not fit the cache are split into buckets by the highest bits
 * that vary among them, until they do.  A bucket of n records is then sorted by
 * only its next log2(n) + 7 bits or so, in two counting passes, low digit first.
 * That is enough to tell nearly all of them apart:
 *
 *		| same | high digit | low digit | rest |
 *
 * The few groups that agree in both digits and are out of order in the rest are
 * sorted again, by comparison if they are small.  So random 64-bit words are
 * moved three times, not eight, and skewed ones only as often as they need.
 * Each level of recursion uses up bits, which bounds its depth.
 */
#include "engine/radix.h"

#define RANK_ROWS 24U
#define MAX_DIGIT_BITS 11U
#define MAX_BUCKETS (1U << MAX_DIGIT_BITS)

#define EXTRA_BITS 7U

/* A split takes no more bits than it needs to make buckets of about this size. */
#define BUCKET_ROWS 4096U
#define SPLIT_BITS 12U
#define SAMPLE_ROWS 256U
#define PREFETCH_ROWS 8

typedef struct Survey
{
	uint32_t descents; /* how many words are less than the one before */
	uint32_t top;	   /* words agree in this bit and those above */
	uint32_t bottom;   /* and in the bits below this one */
} Survey;

static inline uint32_t
bit_length(uint64_t number)
{
	return number == 0 ? 0 : 64 - (uint32_t) __builtin_clzll(number);
}

static inline uint32_t
least(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

/*
 * Puts each of a few records after as many as precede it.  That takes more
 * comparisons than insertion, but no branch depends on them.
 */
[[gnu::noinline]] static void
sort_by_rank(Record *records, uint32_t rows)
{
	uint64_t words[RANK_ROWS];
	uint32_t indices[RANK_ROWS];
	uint32_t ranks[RANK_ROWS];

	for (uint32_t i = 0; i < rows; i++)
	{
		uint64_t word = record_word(&records[i]);
		uint32_t rank = i;

		for (uint32_t j = 0; j < i; j++)
		{
			bool goes_first = word < words[j];

			rank -= goes_first;
			ranks[j] += goes_first;
		}
		words[i] = word;
		indices[i] = records[i].index;
		ranks[i] = rank;
	}
	for (uint32_t i = 0; i < rows; i++)
	{
		record_set_word(&records[ranks[i]], words[i]);
		records[ranks[i]].index = indices[i];
	}
}

static Survey
survey_words(const Record *records, uint32_t rows, Control *control)
{
	uint64_t previous = record_word(records);
	uint64_t varying = 0;
	uint32_t descents = 0;

	for (uint32_t i = 0; i < rows && !step_cancelled(rows, control);)
	{
		for (uint32_t end = step_end(i, rows); i < end; i++)
		{
			uint64_t word = record_word(&records[i]);

			varying |= word ^ previous;
			descents += word < previous;
			previous = word;
		}
	}
	return (Survey){descents, bit_length(varying),
					varying == 0 ? 0 : (uint32_t) __builtin_ctzll(varying)};
}

static void
copy_records(const Record *from, Record *to, uint32_t rows, Control *control)
{
	for (uint32_t i = 0; i < rows && !step_cancelled(rows, control); i += STEP_ROWS)
		memcpy(to + i, from + i, (step_end(i, rows) - i) * sizeof(Record));
}

/* The two arrays may be the same. */
static void
reverse_records(const Record *from, Record *to, uint32_t rows, Control *control)
{
	uint32_t half = (rows + 1) / 2;

	for (uint32_t i = 0; i < half && !step_cancelled(rows, control);)
	{
		for (uint32_t end = step_end(i, half); i < end; i++)
		{
			Record front = from[i];
			Record back = from[rows - 1 - i];

			to[i] = back;
			to[rows - 1 - i] = front;
		}
	}
}

static void
counts_to_starts(uint32_t *counts, uint32_t buckets)
{
	uint32_t start = 0;

	for (uint32_t i = 0; i < buckets; i++)
	{
		uint32_t count = counts[i];

		counts[i] = start;
		start += count;
	}
}

/* Moves each record to the next place in its digit's bucket. */
static inline void
scatter(const Record *from, Record *to, uint32_t rows, uint32_t shift, uint32_t mask,
		uint32_t *places, bool cached)
{
	for (uint32_t i = 0; i < rows; i++)
	{
		Record *place = &to[places[record_word(&from[i]) >> shift & mask]++];

		/* There are too many buckets for the hardware to follow. */
		if (!cached)
			__builtin_prefetch(place + PREFETCH_ROWS, 1);
		*place = from[i];
	}
}

/*
 * Sorts by the 2 * width bits from "shift" up.  It is not inlined, so that its
 * counts are off the stack when the caller recurses.
 */
[[gnu::noinline]] static void
sort_two_digits(Record *records, Record *spare, uint32_t rows, uint32_t shift,
				uint32_t width)
{
	uint32_t mask = (1U << width) - 1;
	uint32_t low[MAX_BUCKETS];
	uint32_t high[MAX_BUCKETS];

	memset(low, 0, sizeof(uint32_t) << width);
	memset(high, 0, sizeof(uint32_t) << width);
	for (uint32_t i = 0; i < rows; i++)
	{
		uint64_t digits = record_word(&records[i]) >> shift;

		low[digits & mask]++;
		high[digits >> width & mask]++;
	}
	counts_to_starts(low, mask + 1);
	counts_to_starts(high, mask + 1);
	scatter(records, spare, rows, shift, mask, low, true);
	scatter(spare, records, rows, shift + width, mask, high, true);
}

/* Finishes records that are in order by their bits from "shift" up. */
static void
sort_remaining_bits(Record *records, Record *spare, uint32_t rows, uint32_t shift,
					Control *control)
{
	for (uint32_t i = 1; i < rows; i++)
	{
		uint64_t digits = record_word(&records[i]) >> shift;
		uint32_t first = i - 1;

		if (record_word(&records[i]) >= record_word(&records[i - 1]))
			continue;
		while (first > 0 && record_word(&records[first - 1]) >> shift == digits)
			first--;
		while (i + 1 < rows && record_word(&records[i + 1]) >> shift == digits)
			i++;
		radix_sort(records + first, spare, i + 1 - first, control);
	}
}

static void
sort_in_cache(Record *records, Record *spare, uint32_t rows, Survey survey,
			  Control *control)
{
	uint32_t bits = least(bit_length(rows) + EXTRA_BITS, survey.top - survey.bottom);
	uint32_t width = least((bits + 1) / 2, MAX_DIGIT_BITS);
	uint32_t shift = survey.top - least(2 * width, survey.top);

	sort_two_digits(records, spare, rows, shift, width);
	if (shift > survey.bottom)
		sort_remaining_bits(records, spare, rows, shift, control);
}

/* Counts the records by SPLIT_BITS bits, and returns the bits in which they vary. */
static uint64_t
count_digits(const Record *records, uint32_t rows, uint32_t shift, uint32_t *counts,
			 Record *spare, Control *control)
{
	uint64_t model = record_word(records);
	uint64_t varying = 0;

	memset(counts, 0, sizeof(uint32_t) << SPLIT_BITS);
	for (uint32_t i = 0; i < rows && !control_cancelled(control);)
	{
		/* Or the first step of the scatter would take all the page faults. */
		spare[i].index = 0;
		for (uint32_t end = step_end(i, rows); i < end; i++)
		{
			uint64_t word = record_word(&records[i]);

			varying |= word ^ model;
			counts[word >> shift & ((1U << SPLIT_BITS) - 1)]++;
		}
	}
	return varying;
}

/*
 * Joins neighbouring buckets while the average record's stays small, and returns
 * how many bits that took off the digit.  Skewed words keep a wide digit, which
 * costs little since they use few of its buckets.
 */
static uint32_t
join_buckets(uint32_t *counts, uint32_t rows)
{
	uint32_t dropped = 0;

	for (;; dropped++)
	{
		size_t pairs = 1U << (SPLIT_BITS - dropped - 1);
		uint64_t squares = 0;

		for (size_t i = 0; i < pairs; i++)
		{
			uint64_t joined = counts[2 * i] + counts[2 * i + 1];

			squares += joined * joined;
		}
		if (squares > (uint64_t) rows * BUCKET_ROWS)
			return dropped;
		for (size_t i = 0; i < pairs; i++)
			counts[i] = counts[2 * i] + counts[2 * i + 1];
	}
}

/*
 * Moves records into buckets by their highest varying bits, of which "top" is a
 * guess.  Returns the number of buckets, with where each ends, or 0 if cancelled.
 */
static uint32_t
split(const Record *from, Record *to, uint32_t rows, uint32_t top, uint32_t *ends,
	  Control *control)
{
	uint32_t shift = top - least(top, SPLIT_BITS);
	uint32_t dropped;
	uint32_t buckets;

	top = bit_length(count_digits(from, rows, shift, ends, to, control));
	if (top > shift + SPLIT_BITS)
	{
		shift = top - SPLIT_BITS;
		count_digits(from, rows, shift, ends, to, control);
	}
	if (control_cancelled(control))
		return 0;

	dropped = join_buckets(ends, rows);
	buckets = 1U << (SPLIT_BITS - dropped);
	counts_to_starts(ends, buckets);
	for (uint32_t i = 0; i < rows; i += STEP_ROWS)
	{
		if (control_cancelled(control))
			return 0;
		scatter(from + i, to, step_end(i, rows) - i, shift + dropped, buckets - 1, ends,
				false);
	}
	return buckets;
}

/* Sorts records that do not fit the cache.  The result is in "other" if "move". */
[[gnu::noinline]] static void
sort_by_buckets(Record *records, Record *other, uint32_t rows, uint32_t top, bool move,
				Control *control)
{
	uint32_t ends[1U << SPLIT_BITS];
	uint32_t buckets = split(records, other, rows, top, ends, control);
	uint32_t start = 0;

	for (uint32_t i = 0; i < buckets; start = ends[i++])
	{
		if (ends[i] == start)
			continue;
		if (control_cancelled(control))
			return;

		/* All buckets can then share spare room, which stays in the cache. */
		if (move)
			radix_sort(other + start, records, ends[i] - start, control);
		else
			radix_sort_into(other + start, records + start, ends[i] - start, control);
	}
}

/*
 * Surveys records that do not fit the cache.  A sample usually shows that they are
 * in no order, and then its result is enough to begin a split.
 */
[[gnu::noinline]] static Survey
survey_many(const Record *records, uint32_t rows, Control *control)
{
	Record sample[SAMPLE_ROWS];
	Survey survey;

	for (uint32_t i = 0; i < SAMPLE_ROWS; i++)
		sample[i] = records[(size_t) i * (rows / SAMPLE_ROWS)];
	survey = survey_words(sample, SAMPLE_ROWS, control);
	if (survey.descents > 0 && survey.descents < SAMPLE_ROWS - 1)
		return survey;
	return survey_words(records, rows, control);
}

void
radix_sort(Record *records, Record *spare, uint32_t rows, Control *control)
{
	Survey survey;

	if (rows <= RANK_ROWS)
	{
		sort_by_rank(records, rows);
		return;
	}
	survey = rows <= RADIX_CACHE_ROWS ? survey_words(records, rows, control)
									  : survey_many(records, rows, control);
	if (survey.descents == 0)
		return;
	if (survey.descents == rows - 1)
		reverse_records(records, records, rows, control);
	else if (rows <= RADIX_CACHE_ROWS)
		sort_in_cache(records, spare, rows, survey, control);
	else
		sort_by_buckets(records, spare, rows, survey.top, false, control);
}

void
radix_sort_into(Record *from, Record *to, uint32_t rows, Control *control)
{
	Survey survey;

	if (rows <= RADIX_CACHE_ROWS)
	{
		copy_records(from, to, rows, control);
		radix_sort(to, from, rows, control);
		return;
	}
	survey = survey_many(from, rows, control);
	if (survey.descents == 0)
		copy_records(from, to, rows, control);
	else if (survey.descents == rows - 1)
		reverse_records(from, to, rows, control);
	else
		sort_by_buckets(from, to, rows, survey.top, true, control);
}
