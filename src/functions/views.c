/*
 * views.c
 *	  The functions behind gpusort_devices, gpusort_activity and gpusort_stats.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "client/report.h"
#include "client/shared.h"
#include "common/wire.h"
#include "settings.h"

#define MAX_COLUMNS 24

/* A row of a function's result, filled from left to right. */
typedef struct Row
{
	ReturnSetInfo *result;
	int count;
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];
} Row;

static Row
begin_result(FunctionCallInfo fcinfo)
{
	InitMaterializedSRF(fcinfo, 0);
	return (Row){.result = (ReturnSetInfo *) fcinfo->resultinfo};
}

static void
put_if(Row *row, bool known, Datum value)
{
	Assert(row->count < MAX_COLUMNS);
	row->values[row->count] = value;
	row->nulls[row->count++] = !known;
}

static void
put(Row *row, Datum value)
{
	put_if(row, true, value);
}

static void
put_text(Row *row, const char *string)
{
	put_if(row, string[0] != '\0', CStringGetTextDatum(string));
}

static void
end_row(Row *row)
{
	if (row->count != row->result->setDesc->natts)
		elog(ERROR, "the gpusort library does not match the installed extension");
	tuplestore_putvalues(row->result->setResult, row->result->setDesc, row->values,
						 row->nulls);
	row->count = 0;
}

/* What keeps this session's sorts from a device that could take them. */
static const char *
session_reason(bool is_cpu)
{
	if (!gpusort_enabled)
		return "gpusort.enabled is off";
	if (gpusort_device == (is_cpu ? GPUSORT_DEVICE_GPU : GPUSORT_DEVICE_CPU))
		return is_cpu ? "gpusort.device is gpu" : "gpusort.device is cpu";
	return "";
}

static void
put_device(Row *row, const DeviceReport *device, const char *reason, int service_pid)
{
	bool is_open = device->total_memory != 0;

	put_text(row, device->label);
	put_text(row, device->name);
	put_text(row, device->state);
	put_text(row, reason);
	put_if(row, is_open, Int32GetDatum((int32) device->sorts));
	put_if(row, is_open, UInt64GetDatum(device->used));
	put_if(row, is_open, UInt64GetDatum(device->budget));
	put_if(row, is_open, UInt64GetDatum(device->total_memory));
	put_if(row, service_pid != 0, Int32GetDatum(service_pid));
	end_row(row);
}

PG_FUNCTION_INFO_V1(gpusort_get_devices);

Datum
gpusort_get_devices(PG_FUNCTION_ARGS)
{
	static const DeviceReport unreachable[] = {
		{.label = "CPU", .state = "unavailable"},
		{.label = "GPU", .state = "unavailable"},
	};
	Row row = begin_result(fcinfo);
	const char *problem;
	const Report *report = report_devices(&problem);

	for (uint32 i = 0; report == NULL && i < lengthof(unreachable); i++)
		put_device(&row, &unreachable[i], problem, 0);
	for (uint32 i = 0; report != NULL && i < report->ndevices; i++)
	{
		const DeviceReport *device = &report->devices[i];

		put_device(&row, device,
				   device->reason[0] ? device->reason : session_reason(i == 0),
				   report->service_pid);
	}
	return (Datum) 0;
}

/* As in the pg_stat_progress views, anyone may see that a process is at work. */
static void
put_sort(Row *row, const SortReport *sort, TimestampTz now)
{
	bool visible = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
				   has_privs_of_role(GetUserId(), sort->owner.role);
	char device[REPORT_WORD_BYTES];

	device_label(sort->figures.device, device);
	put(row, Int32GetDatum(sort->owner.pid));
	put(row, ObjectIdGetDatum(sort->owner.database));
	put_text(row, visible ? device : "");
	put_text(row, visible ? sort->phase : "");
	put_if(row, visible, Int32GetDatum((int32) sort->processes));
	put_if(row, visible, UInt64GetDatum(sort->figures.rows));
	put_if(row, visible, UInt64GetDatum(sort->figures.runs));
	put_if(row, visible, UInt64GetDatum(sort->figures.memory));
	put_if(row, visible, UInt64GetDatum(sort->figures.disk));
	put_if(
		row, visible,
		TimestampTzGetDatum(TimestampTzPlusMilliseconds(now, -(int64) sort->age_ms)));
	end_row(row);
}

PG_FUNCTION_INFO_V1(gpusort_get_activity);

Datum
gpusort_get_activity(PG_FUNCTION_ARGS)
{
	Row row = begin_result(fcinfo);
	const char *problem;
	const Report *report = report_sorts(&problem);
	TimestampTz now = GetCurrentTimestamp();

	if (problem != NULL)
		ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not reach the gpusort service: %s", problem));
	for (uint32 i = 0; report != NULL && i < report->nsorts; i++)
		put_sort(&row, &report->sorts[i], now);
	return (Datum) 0;
}

static SharedState *
state_for_stats(void)
{
	SharedState *state = shared_state();

	if (state == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("out of shared memory for gpusort's statistics"));
	return state;
}

PG_FUNCTION_INFO_V1(gpusort_get_stats);

Datum
gpusort_get_stats(PG_FUNCTION_ARGS)
{
	Row row = begin_result(fcinfo);
	SharedState *state = state_for_stats();
	TimestampTz reset = (TimestampTz) pg_atomic_read_u64(&state->stats_reset);
	uint64 counts[COUNTERS];
	uint64 fallbacks = 0;

	for (int i = 0; i < COUNTERS; i++)
		counts[i] = pg_atomic_read_u64(&state->counters[i]);
	for (int reason = FALLBACK_NONE + 1; reason < FALLBACK_REASONS; reason++)
		fallbacks += counts[COUNTER_FALLBACKS + reason];

	put(&row, UInt64GetDatum(counts[COUNTER_GPU_SORTS] + counts[COUNTER_CPU_SORTS]));
	put(&row, UInt64GetDatum(counts[COUNTER_GPU_SORTS]));
	put(&row, UInt64GetDatum(counts[COUNTER_CPU_SORTS]));
	put(&row, UInt64GetDatum(counts[COUNTER_ROWS]));
	put(&row, Float8GetDatum((double) counts[COUNTER_MICROSECONDS] / 1000));
	put(&row, UInt64GetDatum(counts[COUNTER_SPILLS]));
	put(&row, UInt64GetDatum(counts[COUNTER_SPILL_BYTES]));
	put(&row, UInt64GetDatum(fallbacks));
	for (int reason = FALLBACK_NONE + 1; reason < FALLBACK_REASONS; reason++)
		put(&row, UInt64GetDatum(counts[COUNTER_FALLBACKS + reason]));
	put(&row, UInt64GetDatum(counts[COUNTER_SERVICE_FAILURES]));
	put(&row, UInt64GetDatum(counts[COUNTER_GPU_FAULTS]));
	put(&row, TimestampTzGetDatum(reset != 0 ? reset : PgStartTime));
	end_row(&row);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(gpusort_stats_reset);

Datum
gpusort_stats_reset(PG_FUNCTION_ARGS)
{
	SharedState *state = state_for_stats();

	for (int i = 0; i < COUNTERS; i++)
		pg_atomic_write_u64(&state->counters[i], 0);
	pg_atomic_write_u64(&state->stats_reset, GetCurrentTimestamp());
	PG_RETURN_VOID();
}
