/*
 * activation.h
 *	  Having every connection to a database load the library.
 */
#ifndef GPUSORT_ACTIVATION_H
#define GPUSORT_ACTIVATION_H

/* Makes a drop of the extension undo what gpusort_activate() did. */
extern void gpusort_install_drop_hook(void);

#endif
