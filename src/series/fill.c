/*
 * fill.c
 *	  The window functions that fill gaps: fold.locf and fold.interpolate.
 *
 * A value that is there is returned as it is.  A row without a finite time neither gets a value nor
 * lends its own.
 */
#include "postgres.h"

#include "series/walk.h"

PG_FUNCTION_INFO_V1(fold_locf);
PG_FUNCTION_INFO_V1(fold_interpolate);

/* A row that has a value. */
typedef struct Known
{
	bool exists;
	int64 time;
	Datum value;
} Known;

typedef struct Filling
{
	Walk walk;
	Known before;

	/* The end of the gap, which is looked for once. */
	Known after;
	int64 after_position;
} Filling;

/* Zero if there is no limit. */
static int128
max_gap(FunctionCallInfo fcinfo, const Walk *walk)
{
	NullableDatum gap = {.isnull = true};

	if (PG_NARGS() > WALK_LENGTH_ARG)
		gap = walk_argument(fcinfo, WALK_LENGTH_ARG);
	return gap.isnull ? 0 : walk_length(walk, fcinfo, gap.value, "max_gap");
}

/* Take in the current row.  False if its value is the result, whether null or not. */
static bool
is_in_gap(FunctionCallInfo fcinfo, Filling *filling, NullableDatum *value, int128 *limit)
{
	bool placed = PG_NARGS() <= WALK_TIME_ARG ||
				  walk_to(&filling->walk, fcinfo, walk_argument(fcinfo, WALK_TIME_ARG));

	*value = walk_argument(fcinfo, WALK_VALUE_ARG);
	*limit = max_gap(fcinfo, &filling->walk);
	if (placed && !value->isnull)
		filling->before = (Known){true, filling->walk.time, walk_keep_value(fcinfo, value->value)};
	return placed && value->isnull && filling->before.exists;
}

Datum
fold_locf(PG_FUNCTION_ARGS)
{
	Filling *filling = walk_begin_row(fcinfo, sizeof(Filling));
	const Walk *walk = &filling->walk;
	NullableDatum value;
	int128 limit;

	if (is_in_gap(fcinfo, filling, &value, &limit) &&
		(limit == 0 || walk_distance(walk, filling->before.time, walk->time) <= limit))
		return filling->before.value;

	fcinfo->isnull = value.isnull;
	return value.value;
}

static void
find_end_of_gap(FunctionCallInfo fcinfo, Filling *filling)
{
	WindowObject window = PG_WINDOW_OBJECT();
	Walk ahead = filling->walk;

	filling->after.exists = false;
	filling->after_position = PG_INT64_MAX;
	for (int offset = 1; offset < PG_INT32_MAX; offset++)
	{
		NullableDatum value;
		NullableDatum time;
		bool past_end;

		value.value = WinGetFuncArgInPartition(window, WALK_VALUE_ARG, offset, WINDOW_SEEK_CURRENT,
											   false, &value.isnull, &past_end);
		if (past_end)
			return;
		if (value.isnull)
			continue;

		time.value = WinGetFuncArgInPartition(window, WALK_TIME_ARG, offset, WINDOW_SEEK_CURRENT,
											  false, &time.isnull, NULL);
		if (walk_to(&ahead, fcinfo, time))
		{
			filling->after = (Known){true, ahead.time, value.value};
			filling->after_position = WinGetCurrentPosition(window) + offset;
			return;
		}
	}
	ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("cannot interpolate across %d rows or more", PG_INT32_MAX)));
}

Datum
fold_interpolate(PG_FUNCTION_ARGS)
{
	Filling *filling = walk_begin_row(fcinfo, sizeof(Filling));
	const Walk *walk = &filling->walk;
	NullableDatum value;
	int128 limit;
	int128 gap;
	int128 gone;

	if (!is_in_gap(fcinfo, filling, &value, &limit))
	{
		fcinfo->isnull = value.isnull;
		return value.value;
	}

	if (filling->after_position <= WinGetCurrentPosition(PG_WINDOW_OBJECT()))
		find_end_of_gap(fcinfo, filling);
	gap = walk_distance(walk, filling->before.time, filling->after.time);
	if (!filling->after.exists || (limit != 0 && gap > limit))
		PG_RETURN_NULL();

	gone = walk_distance(walk, filling->before.time, walk->time);
	PG_RETURN_FLOAT8(walk_blend(DatumGetFloat8(filling->before.value),
								DatumGetFloat8(filling->after.value),
								gap == 0 ? 0 : (double) gone / (double) gap));
}
