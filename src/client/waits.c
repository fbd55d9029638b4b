/*
 * waits.c
 *	  Waiting, in a way that can be cancelled and shows in pg_stat_activity.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "client/waits.h"
#include "compat.h"

static const char *const names[] = {
	[WAIT_CONNECT] = "GpuSortConnect",
	[WAIT_LOAD] = "GpuSortLoad",
	[WAIT_SORT] = "GpuSortSort",
	[WAIT_READ] = "GpuSortRead",
	[WAIT_SUPERVISOR] = "GpuSortSupervisor",
};

void
wait_for_event(WaitKind kind, int socket, int64 timeout_ms)
{
	static uint32 events[lengthof(names)];
	int wake_on = WL_LATCH_SET | WL_EXIT_ON_PM_DEATH;

	if (events[kind] == 0)
		events[kind] = WaitEventExtensionNew(names[kind]);
	if (socket >= 0)
		wake_on |= WL_SOCKET_READABLE;
	if (timeout_ms >= 0)
		wake_on |= WL_TIMEOUT;

	/* Someone else may have reset the latch that an interrupt had set. */
	CHECK_FOR_INTERRUPTS();
	if (WaitLatchOrSocket(MyLatch, wake_on, socket, timeout_ms, events[kind]) &
		WL_LATCH_SET)
		ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}
