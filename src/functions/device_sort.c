/*
 * device_sort.c
 *	  Has the service sort those elements of an array that are not NULL.
 *
 * Plain numbers are copied into slots as they lie, and come back sorted or as
 * their ordinals.  Any other element travels as its key, with its position for a
 * row.  There is one feeder, so equal keys keep their order.  What the keys leave
 * open is finished here, with the comparator.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/cost.h"
#include "utils/memutils.h"

#include "client/writer.h"
#include "functions/arrays.h"
#include "functions/backend_sort.h"
#include "functions/device_sort.h"
#include "settings.h"

struct DeviceSort
{
	ArrayJob job;
	MemoryContext context; /* holds this, the client and the encoder */
	SortClient *client;
	KeyEncoder *encoder; /* NULL for plain numbers */
	ValueFormat format;	 /* for plain numbers */
	bool needs_check;
};

static Oid
sort_operator(const Comparer *comparer)
{
	return comparer->descending ? comparer->descending_operator
								: comparer->ascending_operator;
}

static bool
suits_a_device(const ArrayJob *job)
{
	return job->items->values >= (uint32) Max(gpusort_min_rows, 2) &&
		   !job->items->slices &&
		   key_class(sort_operator(job->comparer), job->comparer->collation) !=
			   KEY_UNENCODABLE;
}

static void
choose_encoding(DeviceSort *sort, SortRequest *request)
{
	const Comparer *comparer = sort->job.comparer;
	Oid sort_op = sort_operator(comparer);
	const KeyProperties *properties;

	if (comparer->numbers.type != VALUE_NONE)
	{
		Assert(comparer->numbers.width == sort->job.items->stride);
		sort->format = comparer->numbers;
		sort->format.descending = comparer->descending;
		return;
	}
	sort->encoder =
		key_encoder_create(1, &sort_op, &comparer->collation, &comparer->nulls_first);
	properties = key_encoder_properties(sort->encoder);
	sort->needs_check = properties->needs_check;
	request->nlocales = properties->nlocales;
	request->locales = properties->locales;
}

static void
device_sort_end(DeviceSort *sort)
{
	if (sort->client != NULL)
		client_close(sort->client);
	MemoryContextDelete(sort->context);
}

/* Returns the reason if the service cannot be had. */
static FallbackReason
open_client(DeviceSort *sort)
{
	FallbackReason reason = FALLBACK_NONE;
	SortRequest request = {
		.expected_rows = sort->job.items->values,
		.feeders = 1,
		.threads = 1 + max_parallel_workers_per_gather,
		.presorted = sort->job.merge,
	};

	choose_encoding(sort, &request);
	sort->client = client_open(&request, &reason);
	if (sort->client != NULL && client_join(sort->client, &reason))
		return FALLBACK_NONE;
	return reason;
}

DeviceSort *
device_sort_begin(const ArrayJob *job)
{
	MemoryContext context;
	MemoryContext caller;
	DeviceSort *sort;
	FallbackReason reason;

	if (!suits_a_device(job))
		return NULL;
	if (!gpusort_enabled)
	{
		stats_count_fallback(FALLBACK_DISABLED);
		return NULL;
	}

	context = AllocSetContextCreate(CurrentMemoryContext, "gpusort array",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(context);
	sort = palloc(sizeof(DeviceSort));
	*sort = (DeviceSort){.job = *job, .context = context};
	reason = open_client(sort);
	MemoryContextSwitchTo(caller);

	if (reason == FALLBACK_NONE)
		return sort;
	device_sort_end(sort);
	stats_count_fallback(reason);
	return NULL;
}

bool
device_sort_is_plain(const DeviceSort *sort)
{
	return sort->encoder == NULL;
}

/* Sends values "from" to "to", which are one run if the job is a merge. */
static void
send_numbers(DeviceSort *sort, uint32 from, uint32 to)
{
	uint32 most = page_max_values(client_page_bytes(sort->client));
	Size width = sort->format.width;

	for (uint32 first = from; first < to; first += most)
	{
		SortPage *page = client_page(sort->client);
		ValueFormat *format = (ValueFormat *) (page + 1);
		uint32 rows = Min(most, to - first);
		uint32 bytes = sizeof(SortPage) + sizeof(ValueFormat) + rows * width;

		CHECK_FOR_INTERRUPTS();
		*page = (SortPage){
			.kind = PAGE_VALUES, .rows = rows, .tail = bytes, .bytes = bytes};
		*format = sort->format;
		format->first_ordinal = first;
		memcpy(format + 1, sort->job.items->data + first * width, rows * width);
		client_submit(sort->client, first == from);
	}
}

typedef struct ArraySample
{
	const Items *items;
	Datum values[KEY_BATCH_ROWS];
	bool nulls[KEY_BATCH_ROWS];
} ArraySample;

/* The sample is spread evenly over the array. */
static int
read_array(const KeySample *sample, int first, KeyColumn *column)
{
	ArraySample *source = sample->source;
	int rows = Min(sample->rows - first, KEY_BATCH_ROWS);

	for (int i = 0; i < rows; i++)
	{
		uint32 position = (uint64) (first + i) * source->items->count / sample->rows;

		source->nulls[i] = element_is_null(source->items, position);
		source->values[i] = source->nulls[i] ? 0 : item_value(source->items, position);
	}
	*column = (KeyColumn){source->values, source->nulls};
	return rows;
}

static void
settle_reach(DeviceSort *sort)
{
	ArraySample source = {sort->job.items};
	KeySample sample = {
		.rows = (int) Min(source.items->count, KEY_SAMPLE_ROWS),
		.total_rows = source.items->count,
		.processes = 1,
		.read = read_array,
		.source = &source,
	};

	key_encoder_set_reach(sort->encoder, key_choose_reach(sort->encoder, &sample));
}

static void
send_batch(DeviceSort *sort, PageWriter *writer, const Datum *values,
		   const uint32 *positions, int count)
{
	for (int done = 0; done < count;)
	{
		KeyColumn column = {.values = values + done};
		const Key *keys;
		int encoded = key_encode(sort->encoder, &column, count - done, &keys);

		for (int i = 0; i < encoded; i++, done++)
			*(uint64 *) writer_add(writer, &keys[i], sizeof(uint32)) = positions[done];
	}
}

/* Sends a run of "count" values from "position" on, and returns where it ended. */
static uint32
send_keys(DeviceSort *sort, PageWriter *writer, uint32 position, uint32 count)
{
	const Items *items = sort->job.items;
	Datum values[KEY_BATCH_ROWS];
	uint32 positions[KEY_BATCH_ROWS] = {0};

	writer->starts_run = true;
	while (count > 0)
	{
		int batch = (int) Min(count, KEY_BATCH_ROWS);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < batch; i++)
		{
			while (element_is_null(items, position))
				position++;
			values[i] = item_value(items, position);
			positions[i] = position++;
		}
		send_batch(sort, writer, values, positions, batch);
		count -= batch;
	}
	writer_flush(writer);
	return position;
}

static void
send_and_sort(DeviceSort *sort)
{
	uint32 values = sort->job.items->values;
	uint32 split = sort->job.merge ? sort->job.split : values;
	MemoryContext caller = MemoryContextSwitchTo(sort->context);
	SortSummary summary;

	if (device_sort_is_plain(sort))
	{
		send_numbers(sort, 0, split);
		send_numbers(sort, split, values);
	}
	else
	{
		PageWriter writer;
		uint32 position;

		settle_reach(sort);
		writer_init(&writer, sort->client);
		position = send_keys(sort, &writer, 0, split);
		send_keys(sort, &writer, position, values - split);
		sort->needs_check |= writer.needs_check;
	}
	client_finish(sort->client, values, false, &summary);
	MemoryContextSwitchTo(caller);
}

/* Copies the page that begins at row "first" to its place among "rows". */
static const SortPage *
receive_page(DeviceSort *sort, uint32 first, Size row_bytes, void *rows)
{
	uint32 total = sort->job.items->values;
	uint64 start;
	const SortPage *page;

	CHECK_FOR_INTERRUPTS();
	page = client_read(sort->client, first, total, &start);
	if (start != first || page->rows > total - first ||
		page->tail != sizeof(SortPage) + page->rows * row_bytes)
		elog(ERROR, "gpusort service returned a malformed page at row %u", first);
	memcpy((char *) rows + first * row_bytes, page + 1, page->rows * row_bytes);
	return page;
}

void
device_sort_values(DeviceSort *sort, char *values)
{
	Assert(device_sort_is_plain(sort));
	send_and_sort(sort);
	for (uint32 done = 0; done < sort->job.items->values;)
		done += receive_page(sort, done, sort->format.width, values)->rows;
	device_sort_end(sort);
}

static void
finish_group(const ArrayJob *job, uint32 *positions, uint32 from, uint32 to)
{
	backend_sort(job->comparer, job->items, positions + from, to - from);
}

/* Sorts each group of equal inexact keys, which may span pages, once it ends. */
static void
receive_positions(DeviceSort *sort, uint32 *positions)
{
	uint32 total = sort->job.items->values;
	uint32 group = 0;
	uint32 group_end = 0;

	for (uint32 done = 0; done < total;)
	{
		const SortPage *page = receive_page(sort, done, sizeof(uint32), positions);
		const uint8 *ties = page_ties(page);

		for (uint32 i = 0; ties != NULL && i < page->rows; i++)
		{
			uint32 row = done + i;

			if (!ties[i])
				continue;
			if (row != group_end)
			{
				finish_group(&sort->job, positions, group, group_end);
				group = row - 1;
			}
			group_end = row + 1;
		}
		done += page->rows;
	}
	finish_group(&sort->job, positions, group, group_end);
}

/* The device numbers the values that it was sent, which leaves out the NULLs. */
static void
ordinals_to_positions(const Items *items, uint32 *ordinals)
{
	uint32 *positions = palloc_bulk(items->values * sizeof(uint32));

	items_list(items, false, positions);
	for (uint32 i = 0; i < items->values; i++)
	{
		CHECK_FOR_INTERRUPTS();
		ordinals[i] = positions[ordinals[i]];
	}
	pfree(positions);
}

void
device_sort_positions(DeviceSort *sort, uint32 *positions)
{
	Comparer *comparer = sort->job.comparer;
	Items *items = sort->job.items;
	bool plain = device_sort_is_plain(sort);
	bool needs_check;

	if (plain)
		sort->format.numbered = true;
	else
		items_index(items);
	send_and_sort(sort);
	receive_positions(sort, positions);
	needs_check = sort->needs_check;
	device_sort_end(sort);

	if (plain && items->values < items->count)
		ordinals_to_positions(items, positions);
	if (needs_check && backend_correct(comparer, items, positions))
		stats_count_fallback(FALLBACK_ORDER);
}
