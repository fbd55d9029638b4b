/*
 * wire.h
 *	  Sends and receives the messages of protocol.h.  Nothing here waits.
 */
#ifndef GPUSORT_WIRE_H
#define GPUSORT_WIRE_H

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

#include "common/protocol.h"

#define WIRE_SOCKET_TYPE (SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define WIRE_ADDRESS ((struct sockaddr_un) {AF_UNIX, SERVICE_SOCKET})

typedef union WireRights
{
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
} WireRights;

/* Passes "fd" along with the message, unless it is -1. */
static inline bool
wire_send(int socket, const void *message, size_t bytes, int fd)
{
	struct iovec part = {(void *) message, bytes};
	struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
	WireRights rights = {.space = {0}};

	if (fd >= 0)
	{
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		rights.header.cmsg_len = CMSG_LEN(sizeof(fd));
		memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
		header.msg_control = &rights;
		header.msg_controllen = sizeof(rights);
	}

	/* A packet is sent whole or not at all. */
	return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

#define WIRE_CLOSED 0
#define WIRE_NOTHING_YET (-1)

/*
 * Returns one of the above, or the length of the message as it was sent, which
 * the caller must check.  *fd is the descriptor that came with it, or -1.  With
 * "fd" NULL, the kernel closes any.
 */
static inline ssize_t
wire_receive(int socket, void *message, size_t bytes, int *fd)
{
	struct iovec part = {message, bytes};
	struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
	WireRights rights;
	int flags = MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC;
	ssize_t length;

	if (fd != NULL)
	{
		/* Without the padding, where a second descriptor would fit. */
		header.msg_control = &rights;
		header.msg_controllen = CMSG_LEN(sizeof(int));
		*fd = -1;
	}
	length = recvmsg(socket, &header, flags);

	/* A peer that left mail unread is reported once, ahead of its last messages. */
	if (length < 0 && errno == ECONNRESET)
		length = recvmsg(socket, &header, flags);
	if (length < 0)
		return errno == EAGAIN || errno == EINTR ? WIRE_NOTHING_YET : WIRE_CLOSED;
	if (fd != NULL && header.msg_controllen >= CMSG_LEN(sizeof(int)) &&
		rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&rights.header), sizeof(int));
	return length;
}

/* The same clock in every process, and never 0. */
static inline int64_t
clock_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t) now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline int64_t
clock_ms(void)
{
	return clock_us() / 1000;
}

static inline const char *
libc_version(void)
{
#ifdef __GLIBC__
	return gnu_get_libc_version();
#else
	return "";
#endif
}

/* What users see a device as.  "label" has REPORT_WORD_BYTES bytes. */
static inline void
device_label(int device, char *label)
{
	if (device == DEVICE_CPU)
		snprintf(label, REPORT_WORD_BYTES, "CPU");
	else
		snprintf(label, REPORT_WORD_BYTES, "GPU %d", device);
}

#endif
