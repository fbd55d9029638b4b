/*
 * shared.c
 *	  The little that gpusort keeps in the server's shared memory.
 *
 * The library need not be preloaded, so this comes out of the memory that the
 * server sets aside for small latecomers.  That is all zeroes until it is handed
 * out, and so needs no lock to set it up.
 */
#include "postgres.h"

#include "storage/shmem.h"

#include "client/shared.h"
#include "common/protocol.h"

#ifdef PG_HAVE_ATOMIC_U64_SIMULATION
#error "gpusort needs 64-bit atomic operations"
#endif

SharedState *
shared_state(void)
{
	static SharedState *state;
	static bool tried;
	MemoryContext context = CurrentMemoryContext;

	if (likely(tried))
		return state;
	tried = true;

	/*
	 * An overfull lock table may have used that memory up, which must not fail a
	 * query.  ShmemInitStruct() holds nothing when it raises that error.
	 */
	PG_TRY();
	{
		bool found;

		state = ShmemInitStruct("gpusort " CppAsString2(PROTOCOL_VERSION),
								sizeof(SharedState), &found);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		FlushErrorState();
	}
	PG_END_TRY();
	return state;
}

void
stats_count(Counter counter, uint64 amount)
{
	SharedState *state = shared_state();

	if (state != NULL)
		pg_atomic_fetch_add_u64(&state->counters[counter], (int64) amount);
}

void
stats_count_fallback(FallbackReason reason)
{
	stats_count(COUNTER_FALLBACKS + reason, 1);
}
