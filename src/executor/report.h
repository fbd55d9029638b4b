/*
 * report.h
 *	  What EXPLAIN shows of a GpuSort.
 */
#ifndef GPUSORT_REPORT_H
#define GPUSORT_REPORT_H

#include "commands/explain.h"

#include "executor/result.h"

/* Of the load with the most rows, if the node ran more than once. */
typedef struct SortReport
{
	bool valid;
	int64 rows;
	FallbackReason reason;
	SortSummary summary;		   /* if there is no reason */
	TuplesortInstrumentation core; /* if there is one */
	bool fused;
	bool short_keys;
	double load_ms;
	double sort_ms;
} SortReport;

extern void report_record(SortReport *report, const SortResult *result, double load_ms,
						  double sort_ms);
extern void report_explain(PlanState *node, const SortReport *report, List *ancestors,
						   ExplainState *es);

#endif
