/*
 * gpusort.c
 *	  The library's entry point.
 */
#include "postgres.h"

#include "fmgr.h"

#include "activation.h"
#include "planner/planner.h"
#include "settings.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	gpusort_define_settings();
	gpusort_install_planner_hooks();
	gpusort_install_drop_hook();
}
