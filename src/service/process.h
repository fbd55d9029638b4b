/*
 * process.h
 *	  The service as a Linux process.
 */
#ifndef GPUSORT_PROCESS_H
#define GPUSORT_PROCESS_H

#include <stdbool.h>

/* Sheds what was inherited from the server.  "path" is that of the program. */
extern void process_prepare(const char *path);

/* Is there now another file at the path that the program was started from? */
extern bool process_was_replaced(void);

extern void process_start_thread(void *(*run)(void *) );

#endif
