/*
 * report.h
 *	  Asks the service about its devices and its sorts.
 */
#ifndef GPUSORT_REPORT_H
#define GPUSORT_REPORT_H

#include "common/protocol.h"

/*
 * Starts the service if need be, and gives it and its GPUs a few seconds to come
 * up.  If it cannot be had, the result is NULL and *problem says why.
 */
extern Report *report_devices(const char **problem);

/* Starts nothing.  If no service is running, the result and *problem are NULL. */
extern Report *report_sorts(const char **problem);

#endif
