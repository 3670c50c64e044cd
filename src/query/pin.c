/*
 * pin.c
 *	  Fixing the time zone of buckets that would follow the session's.
 *
 * The zone is written into the query itself, so a dump keeps it and nothing else need know.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "query/pin.h"
#include "series/bucket.h"

static Expr *
session_zone(void)
{
	const char *name = pg_get_timezone_name(session_timezone);
	long offset;

	/*
	 * CET and its like name both a zone with daylight saving and a fixed offset, and AT TIME ZONE
	 * prefers the offset.  A leading colon can only mean the zone.
	 */
	if (strlen(name) == 3 && !pg_get_timezone_offset(session_timezone, &offset))
		name = psprintf(":%s", name);

	return (Expr *) makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(name),
							  false, false);
}

static Expr *
call(Oid funcid, Oid type, List *args, CoercionForm form)
{
	return (Expr *) makeFuncExpr(funcid, type, args, InvalidOid,
								 list_length(args) > 1 ? DEFAULT_COLLATION_OID : InvalidOid, form);
}

/* What the session's clock shows at an instant, for any session. */
Expr *
pinned_wall_time(Expr *instant)
{
	return call(F_TIMEZONE_TEXT_TIMESTAMPTZ, TIMESTAMPOID, list_make2(session_zone(), instant),
				COERCE_EXPLICIT_CALL);
}

/* Make a date or timestamp that is cast to be bucketed mean the same instant in every session. */
static void
pin_cast(ListCell *argument, bool *pinned)
{
	FuncExpr *cast = lfirst(argument);
	Expr *local;

	if (!IsA(cast, FuncExpr))
		return;
	if (cast->funcid == F_TIMESTAMPTZ_DATE)
		local = call(F_TIMESTAMP_DATE, TIMESTAMPOID, cast->args, COERCE_EXPLICIT_CAST);
	else if (cast->funcid == F_TIMESTAMPTZ_TIMESTAMP)
		local = linitial(cast->args);
	else
		return;

	lfirst(argument) = call(F_TIMEZONE_TEXT_TIMESTAMP, TIMESTAMPTZOID,
							list_make2(session_zone(), local), COERCE_EXPLICIT_CALL);
	*pinned = true;
}

static Node *
pin_mutator(Node *node, bool *pinned)
{
	FuncExpr *func;

	if (node != NULL && IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, pin_mutator, pinned, 0);

	node = expression_tree_mutator(node, pin_mutator, pinned);
	if (node == NULL || !IsA(node, FuncExpr))
		return node;
	func = (FuncExpr *) node;

	if (func->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ)
	{
		func->funcid = F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT;
		func->args = lappend(func->args, session_zone());
		*pinned = true;
	}
	else if (func->funcid == F_DATE_TIMESTAMPTZ)
	{
		func->funcid = F_DATE_TIMESTAMP;
		func->args = list_make1(pinned_wall_time(linitial(func->args)));
		func->funcformat = COERCE_EXPLICIT_CAST;
		*pinned = true;
	}

	if (func->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT ||
		func->funcid == F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ ||
		bucket_value_argument(func->funcid) >= 0)
	{
		ListCell *cell;

		foreach (cell, func->args)
			pin_cast(cell, pinned);
	}
	return node;
}

/* A copy that means in every session what the expression means in this one. */
Node *
expr_pin_time_zone(Node *expr, bool *pinned)
{
	return pin_mutator(expr, pinned);
}

Query *
query_pin_time_zone(Query *query)
{
	bool pinned = false;

	query = query_tree_mutator(query, pin_mutator, &pinned, 0);
	if (pinned)
		ereport(NOTICE,
				(errmsg("buckets are pinned to time zone \"%s\"",
						pg_get_timezone_name(session_timezone)),
				 errhint("To choose another, name it in the query or SET TIME ZONE first.")));
	return query;
}
