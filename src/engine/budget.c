/*
 * budget.c
 *	  Accounts for one kind of memory: the host's, or one GPU's.
 */
#include "engine/budget.h"

void
budget_set_limit(Budget *budget, uint64_t limit)
{
	__atomic_store_n(&budget->limit, limit, __ATOMIC_RELAXED);
}

uint64_t
budget_limit(const Budget *budget)
{
	return __atomic_load_n(&budget->limit, __ATOMIC_RELAXED);
}

uint64_t
budget_used(const Budget *budget)
{
	return __atomic_load_n(&budget->used, __ATOMIC_RELAXED);
}

static bool
take(Budget *budget, uint64_t bytes, uint64_t ceiling)
{
	uint64_t used = budget_used(budget);

	do
	{
		if (used + bytes > ceiling)
			return false;
	} while (!__atomic_compare_exchange_n(&budget->used, &used, used + bytes, true,
										  __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	return true;
}

bool
budget_admit(Budget *budget, uint64_t bytes)
{
	return take(budget, bytes, budget_limit(budget));
}

bool
budget_grow(Budget *budget, uint64_t bytes)
{
	return take(budget, bytes, budget_limit(budget) / 4 * 3);
}

uint64_t
budget_free(const Budget *budget)
{
	uint64_t limit = budget_limit(budget);
	uint64_t used = budget_used(budget);

	return limit > used ? limit - used : 0;
}

void
budget_release(Budget *budget, uint64_t bytes)
{
	__atomic_fetch_sub(&budget->used, bytes, __ATOMIC_RELAXED);
}
