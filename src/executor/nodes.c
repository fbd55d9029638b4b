/*
 * nodes.c
 *	  What the GpuSort and Feed nodes have in common.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"

#include "executor/nodes.h"

/* Plans are copied, and sent to workers as text, so these must be nodes. */
static Const *
make_int64(int64 value)
{
	return makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value),
					 false, FLOAT8PASSBYVAL);
}

List *
sort_spec_pack(const SortSpec *spec)
{
	return list_make4(spec->keys, make_int64(spec->offset), make_int64(spec->bound),
					  makeBoolean(spec->own_workers));
}

SortSpec
sort_spec_unpack(const CustomScan *node)
{
	List *fields = node->custom_private;

	return (SortSpec){
		.keys = linitial_node(Sort, fields),
		.offset = DatumGetInt64(lsecond_node(Const, fields)->constvalue),
		.bound = DatumGetInt64(lthird_node(Const, fields)->constvalue),
		.own_workers = boolVal(lfourth(fields)),
	};
}

List *
direct_scans(PlanState *state)
{
	List *scans = NIL;

	if (IsA(state, SeqScanState))
		return list_make1(state);
	if (IsA(state, AppendState))
	{
		AppendState *append = (AppendState *) state;

		for (int i = 0; i < append->as_nplans; i++)
			scans = list_concat(scans, direct_scans(append->appendplans[i]));
	}
	return scans;
}

AttrNumber
plain_column(const Expr *expr)
{
	while (IsA(expr, RelabelType))
		expr = ((const RelabelType *) expr)->arg;
	return IsA(expr, Var) ? Max(((const Var *) expr)->varattno, 0) : 0;
}
