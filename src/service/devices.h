/*
 * devices.h
 *	  The service's devices: their states and budgets, and the choice among them.
 *
 * A device is named by a GPU's ordinal, or DEVICE_CPU.
 */
#ifndef GPUSORT_DEVICES_H
#define GPUSORT_DEVICES_H

#include "common/protocol.h"
#include "engine/sort.h"

/* Opens the GPUs on a thread of their own.  The CPU serves at once. */
extern void devices_start(const Settings *settings);

/* Takes note of settings, and is quick.  devices_apply() puts them in force. */
extern void devices_configure(const Settings *settings);
extern void devices_apply(void);

/* Gives back all memory that no sort is using. */
extern void devices_give_back(void);

/*
 * Creates a sort on the best device that admits it, which it puts in *device and
 * in the config.  "text" says why that is no GPU, or why there is no sort.
 */
extern ReplyStatus devices_admit(DeviceWish wish, SortConfig *config, Sort **sort,
								 int *device, char *text);

/* To be called when a sort that was admitted has been destroyed. */
extern void devices_release(int device);

/* Takes a GPU out of use after SORT_DEVICE_ERROR, and puts the error in "text". */
extern void devices_fail(int device, char *text);

/* Is there a GPU that only a new process can bring back? */
extern bool devices_need_restart(void);

extern void devices_report(Report *report);

#endif
