/*
 * process.h
 *	  The service as a Linux process.
 */
#ifndef GPUSORT_PROCESS_H
#define GPUSORT_PROCESS_H

/* Sheds what was inherited from the server. */
extern void process_prepare(void);

/* Is there now another file at the path that the program was started from? */
extern bool process_was_replaced(void);

extern void process_start_thread(void *(*run)(void *) );

#endif
