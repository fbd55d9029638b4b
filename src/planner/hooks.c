/*
 * hooks.c
 *	  Attaches gpusort to the planner.
 */
#include "postgres.h"

#include "optimizer/planner.h"
#include "tcop/tcopprot.h"

#include "planner/planner.h"
#include "settings.h"

static planner_hook_type previous_planner;
static create_upper_paths_hook_type previous_upper_paths;

/* Is the statement that is being planned the client's, and not a function's? */
static bool planning_for_client;

static PlannedStmt *
gpusort_planner(Query *query, const char *text, int options, ParamListInfo parameters)
{
	bool outer = planning_for_client;
	PlannedStmt *stmt;

	planning_for_client = text == debug_query_string;
	stmt = previous_planner ? previous_planner(query, text, options, parameters)
							: standard_planner(query, text, options, parameters);
	planning_for_client = outer;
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
		offer_ordered_paths(root, input, output, planning_for_client);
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
