/*
 * clean.c
 *	  The condition that passes those rows of a store that are still right.
 */
#include "postgres.h"

#include "fmgr.h"
#include "nodes/supportnodes.h"

#include "read/pending.h"

PG_FUNCTION_INFO_V1(fold_clean);
PG_FUNCTION_INFO_V1(fold_clean_support);

static bool
has_key_types(FunctionCallInfo fcinfo, const ViewPlan *plan)
{
	if (PG_NARGS() != 1 + plan->nkeys)
		return false;
	for (int i = 0; i < plan->nkeys; i++)
	{
		if (get_fn_expr_argtype(fcinfo->flinfo, 1 + i) != plan->keys[i].type)
			return false;
	}
	return true;
}

/* The lookup is repeated for each row, since nothing ties the caller's lifetime to the Pending's.
 */
static Pending *
find_pending(FunctionCallInfo fcinfo)
{
	Pending *pending = PG_ARGISNULL(0) ? NULL : pending_find(PG_GETARG_INT64(0));

	if (pending == NULL ||
		(fcinfo->flinfo->fn_extra != pending->view && !has_key_types(fcinfo, pending->view->plan)))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("fold.clean can be called only by a continuous view"),
						errhint("Select from the view instead.")));
	fcinfo->flinfo->fn_extra = unconstify(View *, pending->view);
	return pending;
}

/* Is any stored row with these keys to be shown? */
bool
pending_is_clean(const Pending *pending, bool ours, const Datum *keys, const bool *nulls)
{
	int64 position = plan_position(pending->view->plan, keys, nulls);

	if (position < pending_buckets(pending, ours).low || !spans_contain(pending->trusted, position))
		return false;
	if (pending->groups == NULL)
		return true;
	if (pending->sieve != NULL && !sieve_passes(pending->sieve, keys, nulls))
		return false;
	if (position < pending->changed.low || position > pending->changed.high)
		return true;
	return !groups_have_spilled(pending->groups) &&
		   groups_find(pending->groups, keys, nulls) == NULL;
}

Datum
fold_clean(PG_FUNCTION_ARGS)
{
	Pending *pending = find_pending(fcinfo);
	bool ours = PG_GETARG_INT64(0) & HANDLE_OURS;
	Datum keys[FUNC_MAX_ARGS];
	bool nulls[FUNC_MAX_ARGS];

	if (pending->groups == NULL && spans_are_all(pending->trusted) &&
		span_is_all(pending_buckets(pending, ours)))
		PG_RETURN_BOOL(true);

	for (int i = 0; i < PG_NARGS() - 1; i++)
	{
		keys[i] = PG_GETARG_DATUM(1 + i);
		nulls[i] = PG_ARGISNULL(1 + i);
	}
	PG_RETURN_BOOL(pending_is_clean(pending, ours, keys, nulls));
}

/* Nearly every row is clean, where the planner would guess a third. */
Datum
fold_clean_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestSelectivity))
		PG_RETURN_POINTER(NULL);
	((SupportRequestSelectivity *) request)->selectivity = 1.0;
	PG_RETURN_POINTER(request);
}
