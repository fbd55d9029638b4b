/*
 * mock_system.c
 *	  The knobs, and faults of the system that a test could not otherwise cause.
 *
 * These functions take the place of libc's in build/mock-service.
 *
 *	clock	a number of seconds, at which the clock stands still
 *	disk	"full", or "slow" to free a file's space
 *	user	"other": the service believes that it runs as another user
 *	reply	"version", "sort" or "sequence": that field of replies is wrong
 */
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/wire.h"
#include "mock.h"

#define WORD_BYTES 32
#define FREEING_MICROSECONDS_PER_GB 50000

static bool
read_knob(const char *name, char *word)
{
	char path[64];
	ssize_t length;
	int fd;

	snprintf(path, sizeof(path), "mock.%s", name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	length = read(fd, word, WORD_BYTES - 1);
	close(fd);
	word[length > 0 ? length : 0] = '\0';
	return true;
}

bool
knob_is(const char *name, const char *word)
{
	char found[WORD_BYTES];

	return read_knob(name, found) && strcmp(found, word) == 0;
}

long
knob_number(const char *name, long otherwise)
{
	char found[WORD_BYTES];

	return read_knob(name, found) ? strtol(found, NULL, 10) : otherwise;
}

void
mock_trace(const char *format, ...)
{
	int fd = open("mock.trace", O_WRONLY | O_APPEND | O_CLOEXEC);
	va_list arguments;

	if (fd < 0)
		return;
	va_start(arguments, format);
	vdprintf(fd, format, arguments);
	va_end(arguments);
	close(fd);
}

ssize_t
pwrite(int fd, const void *buf, size_t n, off_t offset)
{
	if (!knob_is("disk", "full"))
		return syscall(SYS_pwrite64, fd, buf, n, offset);
	errno = ENOSPC;
	return -1;
}

int
ftruncate(int fd, off_t length)
{
	struct stat file;

	if (knob_is("disk", "slow") && fstat(fd, &file) == 0 && file.st_size > length)
		usleep(((file.st_size - length) >> 30) * FREEING_MICROSECONDS_PER_GB);
	return (int) syscall(SYS_ftruncate, fd, length);
}

int
clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	long seconds = clock_id == CLOCK_MONOTONIC ? knob_number("clock", 0) : 0;

	if (seconds == 0)
		return (int) syscall(SYS_clock_gettime, clock_id, tp);
	*tp = (struct timespec){.tv_sec = seconds};
	return 0;
}

uid_t
geteuid(void)
{
	return getuid() + knob_is("user", "other");
}

ssize_t
sendmsg(int fd, const struct msghdr *message, int flags)
{
	if (message->msg_iov->iov_len == sizeof(Reply))
	{
		Reply *reply = message->msg_iov->iov_base;

		reply->greeting.version += knob_is("reply", "version");
		if (reply->sequence > 1)
		{
			reply->sort_id += knob_is("reply", "sort");
			reply->sequence += knob_is("reply", "sequence");
		}
	}
	return syscall(SYS_sendmsg, fd, message, flags);
}
