/*
 * heap_scan.h
 *	  Moves a sequential scan's rows to a loader a page at a time.
 */
#ifndef GPUSORT_HEAP_SCAN_H
#define GPUSORT_HEAP_SCAN_H

#include "executor/loader.h"

typedef struct Fusion Fusion;

/*
 * Until fusion_end(), each suitable scan that feeds "child" directly gives its
 * rows to the loader instead of returning them.  Calls must nest, also on error.
 */
extern Fusion *fusion_begin(Loader *loader, PlanState *child);
extern void fusion_end(Fusion *fusion);

#endif
