/*
 * bucketing.c
 *	  Where the edges of a bucket expression lie.
 *
 * The expression is a chain of functions.  We follow it from the column outwards, and give up at
 * any step whose result we cannot describe exactly.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "query/nesting.h"
#include "series/bucket.h"
#include "series/bucket_rule.h"
#include "series/zone.h"

#define FIRST_MONDAY (2 * USECS_PER_DAY)

static Const *
constant_argument(const FuncExpr *call, int position)
{
	Const *arg = list_nth(call->args, position);

	return IsA(arg, Const) && !arg->constisnull ? arg : NULL;
}

static char *
lower_case(const Const *name)
{
	char *spelling = TextDatumGetCString(name->constvalue);

	return downcase_truncate_identifier(spelling, (int) strlen(spelling), false);
}

/* As AT TIME ZONE finds it.  NULL for an abbreviation whose meaning has changed over the years. */
static const pg_tz *
zone_named(const Const *name)
{
	pg_tz *zone;
	int offset;
	int kind;

	if (name == NULL)
		return NULL;
	compat_decode_abbreviation(lower_case(name), &kind, &offset, &zone);
	if (kind == TZ || kind == DTZ)
		return pg_tzset_offset(-offset);
	return kind == DYNTZ ? NULL : pg_tzset(TextDatumGetCString(name->constvalue));
}

static bool
ruler_of_unit(const Const *name, Ruler *ruler)
{
	static const struct
	{
		int unit;
		int months;
		int64 microseconds;
	} units[] = {
		{DTK_MICROSEC, 0, 1},
		{DTK_MILLISEC, 0, 1000},
		{DTK_SECOND, 0, USECS_PER_SEC},
		{DTK_MINUTE, 0, USECS_PER_MINUTE},
		{DTK_HOUR, 0, USECS_PER_HOUR},
		{DTK_DAY, 0, USECS_PER_DAY},
		{DTK_WEEK, 0, 7 * USECS_PER_DAY},
		{DTK_MONTH, 1},
		{DTK_QUARTER, 3},
		{DTK_YEAR, MONTHS_PER_YEAR},
	};
	int unit;

	if (name == NULL || DecodeUnits(0, lower_case(name), &unit) != UNITS)
		return false;
	for (size_t i = 0; i < lengthof(units); i++)
	{
		if (units[i].unit != unit)
			continue;
		*ruler = units[i].months > 0 ? ruler_monthly(units[i].months, 0, 0, 0, USECS_PER_DAY)
									 : ruler_fixed(units[i].microseconds, FIRST_MONDAY, 0);
		return true;
	}
	return false;
}

/* Older minor releases put a value that is on an edge before the origin in the previous bucket. */
static bool
date_bin_is_regular(void)
{
	Interval stride = {.time = 1};

	return DatumGetTimestamp(DirectFunctionCall3(timestamp_bin, IntervalPGetDatum(&stride),
												 TimestampGetDatum(-1), TimestampGetDatum(0))) ==
		   -1;
}

static bool
is_long(const Ruler *ruler)
{
	return ruler->monthly || ruler->width >= USECS_PER_DAY;
}

static bool apply_to_instant(Bucketing *inner, Ruler ruler, const pg_tz *zone, ClockRule rule);

/* Bucket a key that is a wall time or a number. */
static bool
apply_ruler(Bucketing *inner, Ruler ruler)
{
	if (inner->awaits_ruler)
	{
		inner->awaits_ruler = false;
		return apply_to_instant(inner, ruler, zone_named(inner->key_zone), CLOCK_SHOWN);
	}
	if (ruler_nests(&inner->ruler, &ruler, 0))
	{
		inner->ruler = ruler;
		inner->is_identity = false;
		return true;
	}

	/* A finer one only moves the key within its bucket. */
	return ruler_nests(&ruler, &inner->ruler, 0);
}

/* Bucket a key that is an instant. */
static bool
apply_to_instant(Bucketing *inner, Ruler ruler, const pg_tz *zone, ClockRule rule)
{
	Bucketing outer = *inner;

	/* The midnights of a zone, truncated in that zone. */
	if (inner->column_type == DATEOID)
		return rule == CLOCK_SHOWN && zone == zone_named(inner->column_zone) &&
			   apply_ruler(inner, ruler);

	outer.is_identity = false;
	outer.ruler = ruler;
	outer.zone = zone;
	outer.rule = rule;
	outer.since = PG_INT64_MIN;
	outer.since = nesting_since(inner, &outer);
	*inner = outer;
	return outer.since != NESTING_NEVER;
}

static bool
apply_fold_bucket(Bucketing *inner, const FuncExpr *call)
{
	NullableDatum args[BUCKET_MAX_ARGS] = {0};
	BucketRule rule;
	Ruler *ruler = &rule.ruler;

	if (!bucket_constant_arguments(call, args) ||
		bucket_rule_parse(call->funcresulttype, args, &rule) != BUCKET_RULE_OK)
		return false;
	if (call->funcresulttype == TIMESTAMPTZOID)
		return apply_to_instant(inner, *ruler, rule.zone,
								is_long(ruler) ? CLOCK_REACHED : CLOCK_REPEATED);

	if (call->funcresulttype == DATEOID && ruler->monthly)
		ruler->units_per_day = USECS_PER_DAY;
	else if (call->funcresulttype == DATEOID &&
			 (pg_mul_s64_overflow(ruler->width, USECS_PER_DAY, &ruler->width) ||
			  pg_mul_s64_overflow(ruler->phase, USECS_PER_DAY, &ruler->phase)))
		return false;
	return apply_ruler(inner, *ruler);
}

static bool
instant_to_wall(Bucketing *inner, Const *name)
{
	const pg_tz *zone = zone_named(name);

	if (zone == NULL)
		return false;
	if (inner->column_type == DATEOID)
		return zone == zone_named(inner->column_zone);

	inner->key_zone = name;
	if (!inner->is_identity)
	{
		inner->awaits_ruler = zone != inner->zone || !is_long(&inner->ruler);
		return true;
	}
	inner->is_identity = false;
	inner->zone = zone;
	inner->rule = CLOCK_SHOWN;
	return true;
}

/* A day that a zone left out has the same midnight as the next. */
static int64
after_last_skipped_day(const pg_tz *zone)
{
	int64 since = PG_INT64_MIN;

	for (TimestampTz change = zone_next_change(zone, NESTING_FIRST_CHANGE);
		 change < NESTING_LAST_LISTED; change = zone_next_change(zone, change))
	{
		if (zone_wall_time(zone, change) - zone_wall_time(zone, change - 1) >= USECS_PER_DAY)
			since = change + 2 * USECS_PER_DAY;
	}
	return since;
}

static bool
wall_to_instant(Bucketing *inner, Const *name)
{
	const pg_tz *zone = zone_named(name);
	long offset;

	if (zone == NULL || inner->awaits_ruler)
		return false;
	if (inner->zone != NULL)
		return zone == inner->zone;
	if (inner->column_zone != NULL)
		return false;

	inner->column_zone = name;
	if (inner->column_type != DATEOID)
		return pg_get_timezone_offset(zone, &offset) && offset == 0;
	inner->since = after_last_skipped_day(zone);
	return true;
}

static bool
apply(Bucketing *inner, const FuncExpr *call)
{
	const pg_tz *zone;
	BucketGrid grid;
	Ruler ruler;

	switch (call->funcid)
	{
		case F_TIMESTAMP_DATE:
			return true;
		case F_DATE_TIMESTAMP:
			return apply_ruler(inner, ruler_fixed(USECS_PER_DAY, 0, 0));
		case F_TIMEZONE_TEXT_TIMESTAMPTZ:
			return instant_to_wall(inner, constant_argument(call, 0));
		case F_TIMEZONE_TEXT_TIMESTAMP:
			return wall_to_instant(inner, constant_argument(call, 0));

		case F_DATE_TRUNC_TEXT_TIMESTAMP:
			return ruler_of_unit(constant_argument(call, 0), &ruler) && apply_ruler(inner, ruler);
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
			return ruler_of_unit(constant_argument(call, 0), &ruler) &&
				   (zone = zone_named(constant_argument(call, 2))) != NULL &&
				   apply_to_instant(inner, ruler, zone,
									is_long(&ruler) ? CLOCK_SHOWN : CLOCK_TRUNCATED);

		case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
		case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
			if (!bucket_call_grid(call, &grid))
				return false;
			if (!date_bin_is_regular())
				inner->since = Max(inner->since, grid.origin + USECS_PER_DAY);
			ruler = ruler_fixed(grid.width, grid.origin, 0);
			return call->funcresulttype == TIMESTAMPOID
					   ? apply_ruler(inner, ruler)
					   : apply_to_instant(inner, ruler, NULL, CLOCK_REPEATED);

		default:
			return bucket_value_argument(call->funcid) >= 0 && apply_fold_bucket(inner, call);
	}
}

static Bucketing *
follow(const Expr *function)
{
	const FuncExpr *call = (const FuncExpr *) function;
	Bucketing *bucketing = NULL;
	ListCell *cell;

	if (IsA(function, RelabelType))
		return follow(((const RelabelType *) function)->arg);
	if (IsA(function, CaseTestExpr))
	{
		Oid type = getBaseType(exprType((const Node *) function));

		bucketing = palloc(sizeof(Bucketing));
		*bucketing =
			(Bucketing){type, type, true, ruler_fixed(type == DATEOID ? USECS_PER_DAY : 1, 0, 0),
						.since = PG_INT64_MIN};
		return bucketing;
	}

	foreach (cell, IsA(function, FuncExpr) ? call->args : NIL)
	{
		if (!IsA(lfirst(cell), Const))
			bucketing = follow(lfirst(cell));
	}
	if (bucketing == NULL || !apply(bucketing, call))
		return NULL;
	bucketing->key_type = call->funcresulttype;
	return bucketing;
}

Bucketing *
bucketing_of(const Expr *function)
{
	Bucketing *bucketing = follow(function);

	return bucketing != NULL && !bucketing->awaits_ruler ? bucketing : NULL;
}

Bucketing
bucketing_of_keys(const Bucketing *bucketing)
{
	Bucketing keys = *bucketing;

	if (keys.key_type != TIMESTAMPTZOID)
		keys.zone = NULL;
	else if (keys.column_type == DATEOID)
	{
		keys.zone = zone_named(keys.column_zone);
		keys.rule = CLOCK_SHOWN;
	}
	keys.is_identity &= keys.key_type == keys.column_type;
	keys.column_type = keys.key_type;
	keys.key_zone = keys.column_zone = NULL;
	return keys;
}

static Expr *
convert(Oid function, const Const *zone, Expr *value)
{
	return (Expr *) makeFuncExpr(function, get_func_rettype(function),
								 zone != NULL ? list_make2(copyObjectImpl(zone), value)
											  : list_make1(value),
								 InvalidOid, zone != NULL ? DEFAULT_COLLATION_OID : InvalidOid,
								 zone != NULL ? COERCE_EXPLICIT_CALL : COERCE_EXPLICIT_CAST);
}

Expr *
bucketing_member(const Bucketing *bucketing, Expr *key)
{
	Oid type = bucketing->key_type;

	if (type == bucketing->column_type && bucketing->zone == NULL)
		return key;

	if (type == DATEOID)
		key = convert(F_TIMESTAMP_DATE, NULL, key);
	if (type != TIMESTAMPTZOID && bucketing->zone != NULL)
		key = convert(F_TIMEZONE_TEXT_TIMESTAMP, bucketing->key_zone, key);

	if (exprType((Node *) key) == TIMESTAMPTZOID && bucketing->column_type != TIMESTAMPTZOID)
		key = convert(F_TIMEZONE_TEXT_TIMESTAMPTZ, bucketing->column_zone, key);
	return bucketing->column_type == DATEOID ? convert(F_DATE_TIMESTAMP, NULL, key) : key;
}
