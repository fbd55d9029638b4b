/*
 * feed_node.h
 *	  The Feed node, as the GpuSort above it sees it.
 */
#ifndef GPUSORT_FEED_NODE_H
#define GPUSORT_FEED_NODE_H

#include "executor/loader.h"

/* Is this child of a GpuSort a Gather over a Feed? */
extern bool is_fed_in_parallel(const PlanState *child);

/* Who the executor checked privileges for, and when. */
typedef struct Opener
{
	Oid user;
	CommandId command;
} Opener;

/* Runs that Gather to its end, and finishes the loader. */
extern void feed_load(Loader *loader, PlanState *gather, Opener opener);

#endif
