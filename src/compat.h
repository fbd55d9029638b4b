/*
 * compat.h
 *	  The differences between the supported versions of PostgreSQL.
 *
 * Each shim names the release that caused it, so that the rest of the source
 * reads as if there were one version.
 */
#ifndef GPUSORT_COMPAT_H
#define GPUSORT_COMPAT_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "gpusort supports PostgreSQL 15 to 18"
#endif

/* 16 moved the varlena macros out of postgres.h. */
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#endif
