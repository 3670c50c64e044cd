/*
 * pass.h
 *	  One fold of a family's logs into all of its views.
 */
#ifndef FOLD_PASS_H
#define FOLD_PASS_H

#include "datatype/timestamp.h"

typedef struct Pass
{
	int log; /* any of the family's */

	/*
	 * A user's refresh names the view to build, whole and with those below it, and fails if they
	 * do.  Without one this is the worker's pass, which waits for no lock and builds a step of each
	 * view.
	 */
	int refreshed_view;

	int64 step_time;	 /* how long the worker's step of a build should take */
	struct Aside *aside; /* a build that this pass is to end, or NULL */

	/* Deadlines count from here, if it is not zero. */
	TimestampTz pending_since;

	TimestampTz time; /* out: just before its snapshot */
	int64 consumed;	  /* out: entries of the log */
	bool progress;	  /* out: was anything folded or built? */
} Pass;

extern bool pass_run(Pass *pass);

#endif
