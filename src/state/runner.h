/*
 * runner.h
 *	  Running any aggregate outside the executor, and calling any function.
 */
#ifndef FOLD_RUNNER_H
#define FOLD_RUNNER_H

#include "fmgr.h"

typedef struct Runner
{
	int nargs;
	Oid state_type;
	int16 typlen;
	bool typbyval;
	NullableDatum initial;

	/* The last two are NULL if the aggregate has no such function. */
	FunctionCallInfo step;
	FunctionCallInfo final;
	FunctionCallInfo combine;
} Runner;

/* An aggregate's transition value.  All zeroes is that of no rows. */
typedef struct Running
{
	bool started;
	bool has_input;
	NullableDatum state;
} Running;

extern FunctionCallInfo runner_prepare_call(Oid function, const Oid *argtypes, int nargs,
											Oid collation);
extern NullableDatum runner_call(FunctionCallInfo call);

extern Runner *runner_create(Oid aggfnoid, const Oid *argtypes, int nargs, Oid collation);
extern void runner_step(Runner *runner, Running *running, const NullableDatum *args,
						MemoryContext context);
extern void runner_combine(Runner *runner, Running *running, NullableDatum other,
						   MemoryContext context);
extern NullableDatum runner_finish(Runner *runner, const Running *running, MemoryContext context);

#endif
