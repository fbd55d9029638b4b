/*
 * notice.c
 *	  What the service tells its supervisor, which writes the server's log.
 */
#include <stdarg.h>

#include "service/notice.h"

void
notice_send(NoticeType type, uint32_t gpus, const char *text)
{
	Notice notice = {.type = type, .gpus = gpus};

	memcpy(notice.text, text, strnlen(text, sizeof(notice.text) - 1));
	wire_send(SUPERVISOR_SOCKET, &notice, sizeof(notice), -1);
}

void
notice_log(const char *format, ...)
{
	char text[MESSAGE_TEXT_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	notice_send(NOTICE_LOG, 0, text);
}

void
notice_fatal(const char *what)
{
	notice_log("could not %s: %s", what, strerror(errno));
	_exit(1);
}

void
text_set(char *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, MESSAGE_TEXT_BYTES, format, arguments);
	va_end(arguments);
}
