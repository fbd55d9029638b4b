/*
 * notice.h
 *	  What the service tells its supervisor, which writes the server's log.
 */
#ifndef GPUSORT_NOTICE_H
#define GPUSORT_NOTICE_H

#include "common/wire.h"

#define SUPERVISOR_SOCKET STDIN_FILENO

/* Never waits, and is safe in a signal handler. */
extern void notice_send(NoticeType type, uint32_t gpus, const char *text);

extern void notice_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Logs that the service could not do "what", with errno, and exits. */
extern void notice_fatal(const char *what) __attribute__((noreturn));

/* Fills a text of MESSAGE_TEXT_BYTES, cutting it short if need be. */
extern void text_set(char *text, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
