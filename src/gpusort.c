/*
 * gpusort.c
 *	  The library's entry point.
 */
#include "postgres.h"

#include "fmgr.h"

#include "activation.h"
#include "settings.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	gpusort_define_settings();
	gpusort_install_drop_hook();
}
