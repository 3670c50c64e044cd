/*
 * pass.h
 *	  One fold of a source's log into all of its views.
 */
#ifndef FOLD_PASS_H
#define FOLD_PASS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

typedef struct Pass
{
	int log;

	/*
	 * A user's refresh names the view to build, whole, and fails if that view does.  Without one
	 * this is the worker's pass, which waits for no lock and builds a step of each view.
	 */
	int refreshed_view;

	/* Deadlines count from here, if it is not zero. */
	TimestampTz pending_since;

	TimestampTz time; /* out: just before its snapshot */
	int64 consumed;	  /* out: entries of the log */
	bool progress;	  /* out: was anything folded or built? */

	List *publishers; /* to be finished last of all */
} Pass;

extern bool pass_lock(int log, bool wait);
extern bool pass_run(Pass *pass);

#endif
