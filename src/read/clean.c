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

Datum
fold_clean(PG_FUNCTION_ARGS)
{
	Pending *pending = find_pending(fcinfo);
	const ViewPlan *plan = pending->view->plan;
	Span wanted = pending_buckets(pending, PG_GETARG_INT64(0) & HANDLE_OURS);
	Datum keys[FUNC_MAX_ARGS];
	bool nulls[FUNC_MAX_ARGS];
	int64 position;

	if (pending->groups == NULL && spans_are_all(pending->trusted) && span_is_all(wanted))
		PG_RETURN_BOOL(true);

	for (int i = 0; i < plan->nkeys; i++)
	{
		keys[i] = PG_GETARG_DATUM(1 + i);
		nulls[i] = PG_ARGISNULL(1 + i);
	}
	position = plan_position(plan, keys, nulls);
	if (position < wanted.low || !spans_contain(pending->trusted, position))
		PG_RETURN_BOOL(false);

	if (pending->groups == NULL)
		PG_RETURN_BOOL(true);
	if (groups_have_spilled(pending->groups))
		PG_RETURN_BOOL(position < pending->superseded.low || position > pending->superseded.high);
	PG_RETURN_BOOL(groups_find(pending->groups, keys, nulls) == NULL);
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
