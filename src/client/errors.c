/*
 * errors.c
 *	  What users are told when a sort cannot have the service, or fails in it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "client/client_private.h"

#define HINT_AUTO "Set gpusort.device to auto to sort by other means."

const char *
fallback_reason_text(FallbackReason reason)
{
	static const char *const texts[FALLBACK_REASONS] = {
		[FALLBACK_NONE] = "",
		[FALLBACK_FEW_ROWS] = "too few rows",
		[FALLBACK_DISABLED] = "gpusort.enabled is off",
		[FALLBACK_STARTING] = "service is starting",
		[FALLBACK_NO_SERVICE] = "service is unavailable",
		[FALLBACK_NO_MEMORY] = "memory budget is used up",
		[FALLBACK_VERSION] = "service has another version",
		[FALLBACK_LOCALE] = "service lacks the locale",
		[FALLBACK_ORDER] = "keys did not settle the collation's order",
	};

	return texts[reason];
}

void
report_unavailable(const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("could not reach the gpusort service: %s", problem),
			errhint(HINT_AUTO));
}

void
report_lost_service(void)
{
	/* At a shutdown, say that instead. */
	CHECK_FOR_INTERRUPTS();
	ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
			errmsg("lost connection to the gpusort service"),
			errdetail("The service has died or stopped responding, and will be "
					  "restarted. The server log has the cause."),
			errhint("Run the query again."));
}

void
report_failed_request(const Reply *reply)
{
	/* If a worker has failed, its own error says more. */
	CHECK_FOR_INTERRUPTS();
	switch (reply->status)
	{
		case REPLY_NO_MEMORY:
		case REPLY_OUT_OF_MEMORY:
			ereport(
				ERROR, errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("could not get memory for sort from the gpusort service"),
				errhint("See gpusort_devices and gpusort_activity for what is in use, "
						"and raise gpusort.cpu_memory or gpusort.gpu_memory."));
			break;
		case REPLY_NO_LOCALE:
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the gpusort service could not load the locale of a sort key"),
				errhint(HINT_AUTO));
			break;
		case REPLY_NO_GPU:
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("could not sort on a GPU: %s", reply->text),
					errhint(HINT_AUTO));
			break;
		case REPLY_ABANDONED:
			ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
					errmsg("a parallel worker left the sort before it was complete"));
			break;
		case REPLY_IO_ERROR:
			errno = reply->error;
			ereport(ERROR, errcode_for_file_access(),
					errmsg("the gpusort service could not use a temporary file: %m"));
			break;
		case REPLY_DEVICE_ERROR:
			ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
					errmsg("could not complete sort: %s", reply->text),
					errdetail("The GPU has been taken out of use."),
					errhint("Run the query again."));
			break;
		default:
			elog(ERROR, "the gpusort service refused a request: %s", reply->text);
	}
}
