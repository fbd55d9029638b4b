/*
 * budget.h
 *	  Accounts for one kind of memory: the host's, or one GPU's.
 */
#ifndef GPUSORT_BUDGET_H
#define GPUSORT_BUDGET_H

#include <stdint.h>

/* Starts zeroed.  Any thread may use it, through these functions. */
typedef struct Budget
{
	uint64_t limit;
	uint64_t used;
} Budget;

extern void budget_set_limit(Budget *budget, uint64_t limit);
extern uint64_t budget_limit(const Budget *budget);
extern uint64_t budget_used(const Budget *budget);

/* Takes what a newcomer needs in order to run at all. */
extern bool budget_admit(Budget *budget, uint64_t bytes);

/* Takes what is only nice to have, and leaves a quarter for newcomers. */
extern bool budget_grow(Budget *budget, uint64_t bytes);

/* How much budget_admit() could take now. */
extern uint64_t budget_free(const Budget *budget);
extern void budget_release(Budget *budget, uint64_t bytes);

#endif
