/*
 * sample.h
 *	  Uses a loader's stash as the sample that decides how far its keys go.
 */
#ifndef GPUSORT_SAMPLE_H
#define GPUSORT_SAMPLE_H

#include "executor/loader.h"

/* Sets the reach of the loader's encoder.  Call it before the first row is sent. */
extern void sample_settle_reach(Loader *loader);

#endif
