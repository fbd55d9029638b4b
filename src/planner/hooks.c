/*
 * hooks.c
 *	  Attaches gpusort to the planner.
 */
#include "postgres.h"

#include "optimizer/planner.h"

#include "planner/planner.h"
#include "settings.h"

static planner_hook_type previous_planner;
static create_upper_paths_hook_type previous_upper_paths;

static PlannedStmt *
gpusort_planner(Query *query, const char *text, int options, ParamListInfo parameters)
{
	PlannedStmt *stmt = previous_planner
							? previous_planner(query, text, options, parameters)
							: standard_planner(query, text, options, parameters);

	if (gpusort_enabled)
		rewrite_sorts(stmt);
	return stmt;
}

static void
gpusort_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
					RelOptInfo *output, void *extra)
{
	if (previous_upper_paths)
		previous_upper_paths(root, stage, input, output, extra);
	if (gpusort_enabled && stage == UPPERREL_ORDERED)
		offer_ordered_paths(root, input, output);
}

void
gpusort_install_planner_hooks(void)
{
	RegisterCustomScanMethods(&gpusort_node_methods);
	RegisterCustomScanMethods(&feed_node_methods);
	previous_planner = planner_hook;
	planner_hook = gpusort_planner;
	previous_upper_paths = create_upper_paths_hook;
	create_upper_paths_hook = gpusort_upper_paths;
}
