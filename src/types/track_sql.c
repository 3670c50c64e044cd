/*
 * track_sql.c
 *	  The aggregates fold.time_weighted and fold.counter, and their readers.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "types/clock_sql.h"
#include "types/number_sql.h"
#include "types/parameter.h"
#include "types/share.h"

PG_FUNCTION_INFO_V1(fold_track_count);
PG_FUNCTION_INFO_V1(fold_track_mean);
PG_FUNCTION_INFO_V1(fold_track_integral);
PG_FUNCTION_INFO_V1(fold_track_delta);
PG_FUNCTION_INFO_V1(fold_track_rate);
PG_FUNCTION_INFO_V1(fold_track_resets);

/* Of the aggregates. */
enum
{
	ARG_TIME,
	ARG_VALUE,
	ARG_METHOD
};

/* Of the readers that take a range.  Any unit comes last, whether there is a range or not. */
enum
{
	ARG_STATE,
	ARG_SINCE,
	ARG_UNTIL,
	ARG_PREVIOUS,
	ARG_NEXT
};

/* The arguments' types, with domains looked through. */
typedef struct TrackCall
{
	Clock clock;
	Oid time;
	Oid value;
} TrackCall;

static void *
track_prepare(const StateAggregate *agg)
{
	const TypeCall *types = type_call(agg);
	TrackCall *call = palloc(sizeof(TrackCall));

	call->time = getBaseType(types->argtypes[ARG_TIME]);
	call->value = getBaseType(types->argtypes[ARG_VALUE]);
	call->clock = clock_of_type(call->time);
	if (call->clock == CLOCK_OF_NO_ROWS || !number_accepts_type(call->value))
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("fold.%s cannot take a time of type %s and a value of type %s",
						types->aggregate->name, format_type_be(call->time),
						format_type_be(call->value)),
				 errhint("Give a timestamptz, timestamp, date or integer, and then a number.")));
	return call;
}

static Link
link_of_row(const StateAggregate *agg, const StateRows *rows, int i)
{
	text *method;

	if (type_call(agg)->type == &counter_type)
		return LINK_COUNTER;
	if (agg->nargs <= ARG_METHOD)
		return LINK_LOCF;

	method = DatumGetTextPP(parameter_value(agg, rows, ARG_METHOD, i, "method"));
	for (Link link = LINK_LOCF; link <= LINK_LINEAR; link++)
	{
		const char *name = link_name(link);

		if (VARSIZE_ANY_EXHDR(method) == strlen(name) &&
			memcmp(VARDATA_ANY(method), name, strlen(name)) == 0)
			return link;
	}
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("method \"%s\" of fold.time_weighted is not recognized",
						   text_to_cstring(method)),
					errhint("Use \"locf\" or \"linear\".")));
}

static void
track_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	const TrackCall *call = type_call(agg)->private;

	Assert(rows->sign == 1);
	for (int i = 0; i < rows->count; i++)
	{
		Link link;
		Point point;

		if (row_is_null(rows, ARG_TIME, i) || row_is_null(rows, ARG_VALUE, i))
			continue;

		link = link_of_row(agg, rows, i);
		point.time = time_of_datum(rows->values[ARG_TIME][i], call->time);
		point.value = number_of_datum(rows->values[ARG_VALUE][i], call->value);

		/* A counter that goes from 0 to -0 has not been reset. */
		if (point.value.form == NUMBER_FLOAT && point.value.key == KEY_OF_MINUS_ZERO)
			point.value = number_of_float(0);
		if (clock_is_finite(call->clock, point.time) &&
			(link != LINK_COUNTER || number_is_finite(&point.value)))
			track_add_point(row_state(rows, i), call->clock, link, &point, context);
		number_release(&point.value);
	}
}

const TypeAggregate time_weighted_aggregate = {
	.name = "time_weighted",
	.type = &time_weighted_type,
	.update = track_update,
	.prepare = track_prepare,
};

const TypeAggregate counter_aggregate = {
	.name = "counter",
	.type = &counter_type,
	.update = track_update,
	.prepare = track_prepare,
};

/* NULL if it has no points. */
static const Track *
track_argument(FunctionCallInfo fcinfo, int position)
{
	const Track *track;

	if (PG_ARGISNULL(position))
		return NULL;
	track = type_state_of(type_of_function(fcinfo), PG_GETARG_DATUM(position));
	return track->npieces > 0 ? track : NULL;
}

static void
refuse_place(FunctionCallInfo fcinfo, const char *problem)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("states given to fold.%s are out of place",
						   get_func_name(fcinfo->flinfo->fn_oid)),
					errdetail("%s", problem),
					errhint("Give a bucket's own start and end, and take its neighbors from a "
							"window that is partitioned by series and ordered by bucket.")));
}

/* Returns the clock.  "since" and "until" are as their type holds them. */
static Clock
share_between_bounds(FunctionCallInfo fcinfo, Share *share)
{
	Oid type = getBaseType(get_fn_expr_argtype(fcinfo->flinfo, ARG_SINCE));
	Clock clock = clock_of_type(type);
	int64 since = time_of_datum(PG_GETARG_DATUM(ARG_SINCE), type);
	int64 until = time_of_datum(PG_GETARG_DATUM(ARG_UNTIL), type);
	const Track *own = track_argument(fcinfo, ARG_STATE);
	const Track *previous = track_argument(fcinfo, ARG_PREVIOUS);
	const Track *next = track_argument(fcinfo, ARG_NEXT);
	const Track *tracks[] = {previous, own, next};
	const Track *first = NULL;

	for (size_t i = 0; i < lengthof(tracks); i++)
	{
		if (tracks[i] == NULL)
			continue;
		first = first != NULL ? first : tracks[i];
		track_check_alike(first, tracks[i]->clock, tracks[i]->link);
	}

	if (first != NULL && first->clock != clock)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("bounds of type %s do not suit a state with times of type %s",
							   clock_name(clock), clock_name(first->clock)),
						errhint("Cast the bounds to the type of the times.")));
	if (since > until)
		refuse_place(fcinfo, "The range ends before it starts.");
	if (own != NULL && (own->whole.first.time < since || own->whole.last.time > until))
		refuse_place(fcinfo, "The state has points outside the range.");
	if (previous != NULL && previous->whole.last.time >= since)
		refuse_place(fcinfo, "The previous state has points from the range's start on.");
	if (next != NULL && next->whole.first.time < until)
		refuse_place(fcinfo, "The next state has points before the range's end.");

	*share = share_of_range(own, since, until, previous, next);
	return clock;
}

/* Returns the clock, or CLOCK_OF_NO_ROWS if nothing is known of the range. */
static Clock
share_of_arguments(FunctionCallInfo fcinfo, Share *share)
{
	const Track *own;
	Clock clock;

	if (PG_NARGS() > ARG_NEXT)
	{
		if (PG_ARGISNULL(ARG_SINCE) || PG_ARGISNULL(ARG_UNTIL))
			return CLOCK_OF_NO_ROWS;
		clock = share_between_bounds(fcinfo, share);
		return share_is_known(share) ? clock : CLOCK_OF_NO_ROWS;
	}

	if ((own = track_argument(fcinfo, ARG_STATE)) == NULL)
		return CLOCK_OF_NO_ROWS;
	*share = share_of_range(own, PG_INT64_MIN, PG_INT64_MAX, NULL, NULL);
	return own->clock;
}

/* These two are in microseconds, unless the times are integers. */
static uint128
tick_length(Clock clock)
{
	return clock == CLOCK_DATE ? USECS_PER_DAY : 1;
}

static uint128
unit_length(FunctionCallInfo fcinfo, Clock clock)
{
	int position = PG_NARGS() - 1;
	const Interval *unit;
	int128 length;

	if (PG_ARGISNULL(position))
		return clock == CLOCK_INTEGER ? 1 : USECS_PER_SEC;

	unit = PG_GETARG_INTERVAL_P(position);
	length = (int128) unit->day * USECS_PER_DAY + unit->time;
	if (clock == CLOCK_INTEGER || unit->month != 0 || length <= 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("fold.%s cannot use unit \"%s\"", get_func_name(fcinfo->flinfo->fn_oid),
					DatumGetCString(DirectFunctionCall1(interval_out, PG_GETARG_DATUM(position)))),
			 clock == CLOCK_INTEGER ? errhint("Leave it out, since the times are integers.")
									: errhint("Use a positive interval without months.")));
	return length;
}

static Datum
checked_result(double result, bool is_special, const char *name)
{
	if (isinf(result) && !is_special)
		number_result_overflows(name);
	PG_RETURN_FLOAT8(result);
}

Datum
fold_track_count(PG_FUNCTION_ARGS)
{
	const Track *track = track_argument(fcinfo, ARG_STATE);

	PG_RETURN_INT64(track != NULL ? track->whole.count : 0);
}

Datum
fold_track_mean(PG_FUNCTION_ARGS)
{
	Share share;

	if (share_of_arguments(fcinfo, &share) == CLOCK_OF_NO_ROWS)
		PG_RETURN_NULL();
	return checked_result(
		share_mean(&share),
		share.duration > 0 ? share.special != 0 : !number_is_finite(&share.point->value), "mean");
}

Datum
fold_track_integral(PG_FUNCTION_ARGS)
{
	Share share;
	Clock clock = share_of_arguments(fcinfo, &share);

	if (clock == CLOCK_OF_NO_ROWS)
		PG_RETURN_NULL();
	return checked_result(share_scaled(&share, tick_length(clock), unit_length(fcinfo, clock)),
						  share.special != 0, "integral");
}

Datum
fold_track_delta(PG_FUNCTION_ARGS)
{
	Share share;

	if (share_of_arguments(fcinfo, &share) == CLOCK_OF_NO_ROWS)
		PG_RETURN_NULL();
	return checked_result(share_scaled(&share, 1, 1), false, "delta");
}

Datum
fold_track_rate(PG_FUNCTION_ARGS)
{
	Share share;
	Clock clock = share_of_arguments(fcinfo, &share);

	if (clock == CLOCK_OF_NO_ROWS || share.duration == 0)
		PG_RETURN_NULL();
	return checked_result(
		share_scaled(&share, unit_length(fcinfo, clock), share.duration * tick_length(clock)),
		false, "rate");
}

/* A reset belongs to the point that shows it.  The arguments are (state, previous). */
Datum
fold_track_resets(PG_FUNCTION_ARGS)
{
	const Track *own = track_argument(fcinfo, 0);
	const Track *previous = track_argument(fcinfo, 1);

	if (own == NULL)
	{
		fcinfo->isnull = PG_ARGISNULL(0);
		PG_RETURN_INT64(0);
	}
	if (previous == NULL)
		PG_RETURN_INT64(own->whole.resets);

	clock_check_same(previous->clock, own->clock);
	if (previous->whole.last.time >= own->whole.first.time)
		refuse_place(fcinfo, "The previous state does not end before the other starts.");
	PG_RETURN_INT64(own->whole.resets + is_reset(&previous->whole.last, &own->whole.first));
}
