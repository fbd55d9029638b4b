/*
 * reach.c
 *	  Decides from a sample of the rows how far their keys should go.
 *
 * Core reads a later column only when the earlier ones tie, and of a string only
 * as much as tells it from another.  A key has to be made for every row, so the key
 * of a toasted value or a long ICU string can cost more than core's whole sort.
 * Where few rows would tie without it, keys end before such a column or after its
 * first bytes, and the comparator finishes.  The order is the same at any reach.
 */
#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "common/hashfn.h"

#include "keys/encoder.h"

/* Rough times, in nanoseconds. */
#define COST_OF_DETOASTING 2000
#define COST_PER_TOASTED_BYTE 0.25
#define COST_PER_ICU_BYTE 12
#define COST_OF_COMPARISON 80
#define COST_OF_INEXACT_ROW 20

/* A column that takes less than this for a row is always encoded. */
#define COSTLY_COLUMN_NS 400

/* Trying to end at a costly column encodes the ones before it, so few are tried. */
#define MAX_COSTLY_COLUMNS 3

#define MIN_SAMPLE_ROWS 100
#define MAX_SAMPLE_SHARE 0.125
#define PRICED_BATCHES 8

/* Seen this often in the sample, a key's share of the rows is roughly known. */
#define COMMON_KEY_ROWS 4

/* Ties are finished by one process, which must not be left with most of the sort. */
#define MAX_COMPARISONS 10

/* With fewer groups than this, values repeat, and whole ICU keys are remembered. */
#define MIN_GROUPS 256

/* What one value of a column takes, on average. */
typedef struct ColumnCost
{
	double detoasting;
	double icu;
} ColumnCost;

typedef struct Trial
{
	KeyEncoder *encoder;
	KeySample sample;
	KeyColumn *columns;
	ColumnCost *costs;
} Trial;

static inline int
compare_hashes(const uint32 *a, const uint32 *b)
{
	return (*a > *b) - (*a < *b);
}

#define ST_SORT sort_hashes
#define ST_ELEMENT_TYPE uint32
#define ST_COMPARE(a, b) compare_hashes(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static void
add_costs(ColumnEncoder *column, const KeyColumn *input, int rows, ColumnCost *cost)
{
	for (int i = 0; i < rows; i++)
	{
		if (input->nulls != NULL && input->nulls[i])
			continue;
		if (is_toasted(input->values[i]))
			cost->detoasting +=
				COST_OF_DETOASTING +
				COST_PER_TOASTED_BYTE * (double) toast_raw_datum_size(input->values[i]);
		cost->icu += estimate_icu_bytes(column, input->values[i]) * COST_PER_ICU_BYTE;
	}
}

static void
price_columns(Trial *trial)
{
	KeyEncoder *encoder = trial->encoder;
	int step = Max(trial->sample.rows / PRICED_BATCHES, KEY_BATCH_ROWS);
	int priced = 0;

	for (int first = 0; first < trial->sample.rows; first += step)
	{
		int rows = trial->sample.read(&trial->sample, first, trial->columns);

		for (int i = 0; i < encoder->encodable_columns; i++)
		{
			if (column_may_be_costly(&encoder->columns[i]))
				add_costs(&encoder->columns[i], &trial->columns[i], rows,
						  &trial->costs[i]);
		}
		priced += rows;
	}
	for (int i = 0; i < encoder->encodable_columns; i++)
	{
		trial->costs[i].detoasting /= priced;
		trial->costs[i].icu /= priced;
	}
}

static uint32 *
hash_keys(Trial *trial, KeyReach reach)
{
	uint32 *hashes = palloc(trial->sample.rows * sizeof(uint32));

	key_encoder_set_reach(trial->encoder, reach);
	for (int done = 0; done < trial->sample.rows;)
	{
		const Key *key;
		int rows = trial->sample.read(&trial->sample, done, trial->columns);

		rows = key_encode(trial->encoder, trial->columns, rows, &key);
		for (; rows > 0; rows--, key++)
			hashes[done++] = hash_bytes(key->bytes, key->length);
	}
	return hashes;
}

static int
count_equal(const uint32 *hashes, int first, int end)
{
	int next = first + 1;

	while (next < end && hashes[next] == hashes[first])
		next++;
	return next - first;
}

/*
 * The mean logarithm of the size of a key's group, among "scale" times as many keys.
 * Rare keys are taken to have groups of one size, which follows from how many pairs
 * of them the sample happens to hold.
 */
static double
scattered_comparisons(uint32 *hashes, int count, double scale)
{
	double comparisons = 0;
	int rare_keys = 0;
	int pairs = 0;
	int size;

	sort_hashes(hashes, count);
	for (int first = 0; first < count; first += size)
	{
		size = count_equal(hashes, first, count);
		if (size >= COMMON_KEY_ROWS)
			comparisons += size * log2(size * scale);
		else
		{
			rare_keys += size;
			pairs += size * (size - 1) / 2;
		}
	}
	if (rare_keys > 0)
		comparisons += rare_keys * log2(1 + scale * 2 * pairs / rare_keys);
	return comparisons / count;
}

/*
 * The comparisons that an average row would need.  Ties between neighbours, as in a
 * log, are seen whole, so they count as they are and then as one key.  Only a run
 * that fills much of the sample is taken to go on.
 */
static double
comparisons_left(Trial *trial, KeyReach reach)
{
	int rows = trial->sample.rows;
	double scale = trial->sample.total_rows / rows;
	uint32 *hashes = hash_keys(trial, reach);
	double comparisons = 0;
	int runs = 0;
	int length;

	for (int first = 0; first < rows; first += length)
	{
		length = count_equal(hashes, first, rows);
		comparisons +=
			length * log2(length > rows / 4 ? length * scale : length) / rows;
		hashes[runs++] = hashes[first];
	}
	comparisons += scattered_comparisons(hashes, runs, scale);
	pfree(hashes);
	return comparisons;
}

/* Looks for a reach that ends before a column or in it, and beats the whole key. */
static bool
try_ending_at(Trial *trial, uint16 column, KeyReach *best)
{
	const KeyReach candidates[] = {{column}, {column + 1, 16}, {column + 1, 64}};
	ColumnCost value = trial->costs[column];
	int processes = trial->sample.processes;
	double most_comparisons =
		Min(log2(trial->sample.total_rows / MIN_GROUPS), MAX_COMPARISONS);
	double best_cost = 0;
	bool found = false;

	for (int i = column; i < trial->encoder->encodable_columns; i++)
		best_cost += (trial->costs[i].detoasting + trial->costs[i].icu) / processes;
	for (size_t i = 0; i < lengthof(candidates); i++)
	{
		KeyReach reach = candidates[i];
		double cost = COST_OF_INEXACT_ROW;
		double comparisons;
		int passes;

		if (reach.prefix > 0)
			cost += (value.detoasting + reach.prefix * COST_PER_ICU_BYTE) / processes;
		if (reach.columns == 0 || cost >= best_cost ||
			(reach.prefix > 0 && value.icu == 0))
			continue;
		comparisons = comparisons_left(trial, reach);

		/* A check of the result sorts the ties once more. */
		passes = trial->encoder->properties.needs_check ? 2 : 1;
		cost += passes * comparisons * (COST_OF_COMPARISON + 2 * value.detoasting);
		if (cost < best_cost && comparisons <= most_comparisons)
		{
			best_cost = cost;
			*best = reach;
			found = true;
		}
	}
	return found;
}

static bool
any_may_be_costly(const KeyEncoder *encoder)
{
	for (int i = 0; i < encoder->encodable_columns; i++)
	{
		if (column_may_be_costly(&encoder->columns[i]))
			return true;
	}
	return false;
}

KeyReach
key_choose_reach(KeyEncoder *encoder, const KeySample *sample)
{
	int ncolumns = encoder->encodable_columns;
	KeyReach reach = {(uint16) ncolumns};
	Trial trial = {encoder, *sample};
	double most_rows;

	if (sample->rows < MIN_SAMPLE_ROWS || !any_may_be_costly(encoder))
		return reach;
	trial.sample.total_rows = Max(sample->total_rows, sample->rows);
	most_rows = Max(trial.sample.total_rows * MAX_SAMPLE_SHARE, MIN_SAMPLE_ROWS);
	trial.sample.rows = (int) Min(sample->rows, most_rows);
	trial.columns = palloc(ncolumns * sizeof(KeyColumn));
	trial.costs = palloc0(ncolumns * sizeof(ColumnCost));

	price_columns(&trial);
	for (uint16 i = 0, tried = 0; i < ncolumns && tried < MAX_COSTLY_COLUMNS; i++)
	{
		if (trial.costs[i].detoasting + trial.costs[i].icu < COSTLY_COLUMN_NS)
			continue;
		if (try_ending_at(&trial, i, &reach))
			break;
		tried++;
	}
	pfree(trial.columns);
	pfree(trial.costs);
	return reach;
}
