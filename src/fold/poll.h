/*
 * poll.h
 *	  Points in long work at which the worker can give way.
 */
#ifndef FOLD_POLL_H
#define FOLD_POLL_H

#include "miscadmin.h"
#include "nodes/primnodes.h"

/* Set the flag, from a signal handler if need be, to have the hook called.  It may raise. */
extern volatile sig_atomic_t fold_poll_due;
extern void (*fold_poll_hook)(void);

/* How many rows have met fold_poll_condition. */
extern int64 fold_polled_rows;

extern Expr *fold_poll_condition(void);

static inline void
fold_poll(void)
{
	CHECK_FOR_INTERRUPTS();
	if (unlikely(fold_poll_due))
	{
		fold_poll_due = false;
		fold_poll_hook();
	}
}

#endif
