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

[[gnu::format(printf, 1, 2)]] extern void notice_log(const char *format, ...);

/* Logs that the service could not do "what", with errno, and exits. */
[[noreturn]] extern void notice_fatal(const char *what);

/* Fills a text of MESSAGE_TEXT_BYTES, cutting it short if need be. */
[[gnu::format(printf, 2, 3)]] extern void text_set(char *text, const char *format, ...);

#endif
