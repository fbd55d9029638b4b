/*
 * planner.h
 *	  Puts GpuSort nodes in plans.
 *
 * Sorts are replaced in the finished plan, because those for merge joins, Merge
 * Append and others never exist as paths.  Path hooks only tell the planner that
 * some sorts will be cheap.
 */
#ifndef GPUSORT_PLANNER_H
#define GPUSORT_PLANNER_H

#include "nodes/pathnodes.h"

#include "executor/nodes.h"
#include "keys/keys.h"

/* Where in a statement a plan node stands. */
typedef struct Place
{
	PlannedStmt *stmt;
	int *last_node_id;
	bool may_add_workers; /* not in a subplan, nor below a Gather */
	int64 bound;		  /* rows that the parent reads at most, or one of these: */
} Place;

#define BOUND_NONE (-1)
#define BOUND_UNKNOWN (-2)

/* hooks.c */
extern void gpusort_install_planner_hooks(void);

/* walk.c: the places in which a node's children are linked, as Plan **. */
extern List *plan_children(Plan *plan);

/* walk.c: the scans below, if there is nothing but those and Appends. */
extern List *only_seq_scans(Plan *plan);
extern bool is_custom_node(const Plan *plan, const CustomScanMethods *methods);

/* choice.c */
extern bool gpusort_is_installed(void);
extern bool sort_is_worth_taking(const Sort *sort, double rows, const Place *place);
extern bool keys_need_comparator(const Sort *sort);

/* choice.c: the work of making one key, in units of cpu_operator_cost. */
extern double key_class_cost(KeyClass class);

/* rewrite.c */
extern void rewrite_sorts(PlannedStmt *stmt);

/* build.c: each returns what is to stand in place of its first argument. */
extern Plan *build_sort(Sort *sort, const Place *place);
extern Plan *build_merged_sort(GatherMerge *merge, const Place *place);

/* workers.c: how many workers may be given to a serial Sort's input. */
extern int workers_for_input(const Sort *sort, const Place *place);

/* tidy.c */
extern void tidy_statement(PlannedStmt *stmt);

/* paths.c */
extern void offer_ordered_paths(PlannerInfo *root, RelOptInfo *input,
								RelOptInfo *ordered, bool for_client);

#endif
