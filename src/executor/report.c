/*
 * report.c
 *	  What EXPLAIN shows of a GpuSort.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "compat.h"
#include "executor/report.h"

void
report_record(SortReport *report, const SortResult *result, double load_ms,
			  double sort_ms)
{
	Loader *loader = result->loader;
	bool in_core = loader->state == LOADER_SORTING;
	int64 rows = in_core ? loader->core.rows : (int64) result->summary.rows;

	if (report->valid && rows <= report->rows)
		return;
	*report = (SortReport){.valid = true,
						   .rows = rows,
						   .reason = loader->reason,
						   .summary = result->summary,
						   .fused = loader->flags & LOADED_BY_FUSED_SCAN,
						   .short_keys = loader->flags & LOADED_SHORT_KEYS,
						   .load_ms = load_ms,
						   .sort_ms = sort_ms};
	if (in_core)
		tuplesort_get_stats(loader->core.state, &report->core);
}

/* Spells out only what is not the default for the type, as core does for a Sort. */
static void
append_ordering(StringInfo text, const Sort *keys, int key, Oid type)
{
	const TypeCacheEntry *entry =
		lookup_type_cache(type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	Oid sort_operator = keys->sortOperators[key];
	Oid collation = keys->collations[key];
	bool descending = false;

	if (OidIsValid(collation) && collation != get_typcollation(type))
		appendStringInfo(text, " COLLATE %s",
						 quote_identifier(get_collation_name(collation)));
	(void) get_equality_op_for_ordering_op(sort_operator, &descending);
	if (sort_operator == entry->gt_opr)
		appendStringInfoString(text, " DESC");
	else if (sort_operator != entry->lt_opr)
		appendStringInfo(text, " USING %s", get_opname(sort_operator));
	if (keys->nullsFirst[key] != descending)
		appendStringInfoString(text, descending ? " NULLS LAST" : " NULLS FIRST");
}

static void
explain_keys(Plan *plan, const Sort *keys, List *ancestors, ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, plan, ancestors);
	bool qualify = es->verbose || explain_table_count(es) > 1;
	List *lines = NIL;

	for (int i = 0; i < keys->numCols; i++)
	{
		Node *expr = (Node *) list_nth_node(TargetEntry, plan->targetlist,
											keys->sortColIdx[i] - 1)
						 ->expr;
		StringInfo text = makeStringInfo();

		appendStringInfoString(text, deparse_expression(expr, context, qualify, true));
		append_ordering(text, keys, i, exprType(expr));
		lines = lappend(lines, text->data);
	}
	ExplainPropertyList("Sort Key", lines, es);
}

static void
explain_size(const char *label, uint64 bytes, ExplainState *es)
{
	ExplainPropertyUInteger(label, "kB", (bytes + 1023) / 1024, es);
}

static void
explain_outcome(const SortReport *report, ExplainState *es)
{
	const SortSummary *summary = &report->summary;

	if (report->reason != FALLBACK_NONE)
	{
		ExplainPropertyText("Device", "none", es);
		ExplainPropertyText("Reason", fallback_reason_text(report->reason), es);
		ExplainPropertyText("Sort Method",
							tuplesort_method_name(report->core.sortMethod), es);
		explain_size(tuplesort_space_type_name(report->core.spaceType),
					 report->core.spaceUsed * 1024, es);
		return;
	}
	ExplainPropertyText("Device", summary->device, es);
	if (summary->why_no_gpu[0] != '\0')
		ExplainPropertyText("Reason", summary->why_no_gpu, es);
	ExplainPropertyUInteger("Runs", NULL, summary->runs, es);
	explain_size("Memory", summary->peak_memory, es);
	if (summary->disk > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		explain_size("Disk", summary->disk, es);
}

void
report_explain(PlanState *node, const SortReport *report, List *ancestors,
			   ExplainState *es)
{
	SortSpec spec = sort_spec_unpack((CustomScan *) node->plan);

	explain_keys(node->plan, spec.keys, ancestors, es);
	if (spec.offset > 0)
		ExplainPropertyInteger("Offset", NULL, spec.offset, es);
	if (!es->analyze || !report->valid)
		return;
	explain_outcome(report, es);
	if (es->verbose || es->format != EXPLAIN_FORMAT_TEXT)
	{
		ExplainPropertyBool("Fused Scan", report->fused, es);
		ExplainPropertyBool("Short Keys", report->short_keys, es);
	}
	if (es->timing)
	{
		ExplainPropertyFloat("Load Time", "ms", report->load_ms, 3, es);
		ExplainPropertyFloat("Sort Time", "ms", report->sort_ms, 3, es);
	}
}
