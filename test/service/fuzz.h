/*
 * fuzz.h
 *	  The fuzz target, and what it has reached so far.
 */
#ifndef GPUSORT_FUZZ_H
#define GPUSORT_FUZZ_H

#include "common/protocol.h"

typedef struct FuzzCounts
{
	uint64_t replies[REPLY_DEVICE_ERROR + 1];
	uint64_t pages_read;
	uint64_t pages_checked; /* for their order */
} FuzzCounts;

extern FuzzCounts fuzz_counts;

/* Aborts if the service misbehaves. */
extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
