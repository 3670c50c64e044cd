/*
 * poll.c
 *	  Points in long work at which the worker can give way.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"

#include "catalog/objects.h"
#include "fold/poll.h"
#include "query/exprs.h"

volatile sig_atomic_t fold_poll_due = false;
void (*fold_poll_hook)(void) = NULL;
int64 fold_polled_rows = 0;

PG_FUNCTION_INFO_V1(fold_poll_row);

Datum
fold_poll_row(PG_FUNCTION_ARGS)
{
	fold_polled_rows++;
	fold_poll();
	PG_RETURN_BOOL(true);
}

/* A condition that is true of every row, and polls while the executor has control. */
Expr *
fold_poll_condition(void)
{
	if (fold_poll_hook == NULL)
		return (Expr *) makeBoolConst(true, false);

	/* The planner expects this to pass nearly all rows, and a bare call only a third. */
	return null_test((Expr *) makeFuncExpr(internal_function("poll", NULL, 0), BOOLOID, NIL,
										   InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
					 IS_NOT_NULL);
}
