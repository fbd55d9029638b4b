/*
 * nodes.h
 *	  The GpuSort and Feed plan nodes, as the planner makes them.
 *
 *		GpuSort						GpuSort
 *		  -> any plan		 or		  -> Gather
 *										   -> Feed
 *												-> any partial plan
 *
 * Both keep their child in lefttree and never project.
 */
#ifndef GPUSORT_NODES_H
#define GPUSORT_NODES_H

#include "nodes/extensible.h"

/* What a node knows beyond its Plan header.  Stored in custom_private. */
typedef struct SortSpec
{
	Sort *keys;	  /* only the key arrays are set */
	int64 offset; /* leading rows that the parent is never to see */
	int64 bound;  /* rows, with those, after which it stops asking; or -1 */

	/*
	 * The plan below Feed is only sequential scans, so its workers can be
	 * started and stopped around the load, wherever the statement runs.
	 */
	bool own_workers;
} SortSpec;

extern const CustomScanMethods gpusort_node_methods;
extern const CustomScanMethods feed_node_methods;

extern List *sort_spec_pack(const SortSpec *spec);
extern SortSpec sort_spec_unpack(const CustomScan *node);

/* The sequential scans whose rows reach "state" as they are, through Appends. */
extern List *direct_scans(PlanState *state);

/* The table's column that an output of a scan shows as it is, or 0. */
extern AttrNumber plain_column(const Expr *expr);

#endif
