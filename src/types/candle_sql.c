/*
 * candle_sql.c
 *	  The aggregate fold.candle and its readers.
 *
 * The aggregate is declared for any types, and checks them here.  Overloads would number dozens,
 * and would still have the parser round a bigint volume to match a float price.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "state/kinds.h"
#include "types/aggregate.h"
#include "types/candle.h"
#include "types/clock_sql.h"
#include "types/number_sql.h"

PG_FUNCTION_INFO_V1(fold_candle_open);
PG_FUNCTION_INFO_V1(fold_candle_high);
PG_FUNCTION_INFO_V1(fold_candle_low);
PG_FUNCTION_INFO_V1(fold_candle_close);
PG_FUNCTION_INFO_V1(fold_candle_volume);
PG_FUNCTION_INFO_V1(fold_candle_vwap);

enum
{
	ARG_TIME,
	ARG_PRICE,
	ARG_VOLUME,
	ARG_SEQ
};

/* The arguments' types, with domains looked through. */
typedef struct CandleCall
{
	Clock clock;
	Oid time;
	Oid price;
	Oid volume;
} CandleCall;

static Oid
number_type(Oid type, const char *argument)
{
	Oid base = getBaseType(type);

	if (!number_accepts_type(base))
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("%s of a candle cannot be of type %s", argument, format_type_be(type)),
				 errhint("Cast it to numeric or double precision.")));
	return base;
}

static void *
candle_prepare(const StateAggregate *agg)
{
	const Oid *argtypes = type_call(agg)->argtypes;
	CandleCall *call = palloc0(sizeof(CandleCall));

	call->time = getBaseType(argtypes[ARG_TIME]);
	call->clock = clock_of_type(call->time);
	if (call->clock == CLOCK_OF_NO_ROWS)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("time of a candle cannot be of type %s", format_type_be(call->time)),
				 errhint("Give a timestamptz, timestamp, date or integer, and then the price.")));
	call->price = number_type(argtypes[ARG_PRICE], "price");
	if (agg->nargs > ARG_VOLUME)
		call->volume = number_type(argtypes[ARG_VOLUME], "volume");
	return call;
}

static void
candle_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	const CandleCall *call = type_call(agg)->private;

	Assert(rows->sign == 1);
	for (int i = 0; i < rows->count; i++)
	{
		Candle *state = row_state(rows, i);
		Number price;
		Tick tick;

		if (row_is_null(rows, ARG_TIME, i) || row_is_null(rows, ARG_PRICE, i))
			continue;

		price = number_of_datum(rows->values[ARG_PRICE][i], call->price);
		tick.time = time_of_datum(rows->values[ARG_TIME][i], call->time);
		tick.has_seq = agg->nargs > ARG_SEQ && !row_is_null(rows, ARG_SEQ, i);
		tick.seq = tick.has_seq ? DatumGetInt64(rows->values[ARG_SEQ][i]) : 0;
		tick.price = price.key;
		if (unlikely(isinf(number_nearest(&price)) && number_is_finite(&price)))
			ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
							errmsg("price of a candle is out of range for type double precision"),
							errhint("Scale the values down before aggregating them.")));
		candle_add_tick(state, call->clock, &tick);

		if (agg->nargs > ARG_VOLUME && !row_is_null(rows, ARG_VOLUME, i))
		{
			Number volume = number_of_datum(rows->values[ARG_VOLUME][i], call->volume);

			candle_add_volume(state, &price, &volume, context);
			number_release(&volume);
		}
		number_release(&price);
	}
}

const TypeAggregate candle_aggregate = {
	.name = "candle",
	.type = &candle_type,
	.update = candle_update,
	.prepare = candle_prepare,
};

static const Candle *
state_argument(FunctionCallInfo fcinfo)
{
	return type_state_of(&candle_type, PG_GETARG_DATUM(0));
}

static Datum
price_result(FunctionCallInfo fcinfo, const Candle *state, int64 price)
{
	if (state->clock == CLOCK_OF_NO_ROWS)
		PG_RETURN_NULL();
	PG_RETURN_FLOAT8(float_of_key(price));
}

Datum
fold_candle_open(PG_FUNCTION_ARGS)
{
	const Candle *state = state_argument(fcinfo);

	return price_result(fcinfo, state, state->open.price);
}

Datum
fold_candle_high(PG_FUNCTION_ARGS)
{
	const Candle *state = state_argument(fcinfo);

	return price_result(fcinfo, state, state->high);
}

Datum
fold_candle_low(PG_FUNCTION_ARGS)
{
	const Candle *state = state_argument(fcinfo);

	return price_result(fcinfo, state, state->low);
}

Datum
fold_candle_close(PG_FUNCTION_ARGS)
{
	const Candle *state = state_argument(fcinfo);

	return price_result(fcinfo, state, state->close.price);
}

static Datum
sum_result(FunctionCallInfo fcinfo, const char *name,
		   Outcome (*read)(const Candle *state, double *result))
{
	double result = 0;
	Outcome outcome = read(state_argument(fcinfo), &result);

	if (outcome == OUTCOME_OVERFLOW)
		number_result_overflows(name);
	fcinfo->isnull = outcome == OUTCOME_NULL;
	PG_RETURN_FLOAT8(result);
}

Datum
fold_candle_volume(PG_FUNCTION_ARGS)
{
	return sum_result(fcinfo, "volume", candle_volume);
}

Datum
fold_candle_vwap(PG_FUNCTION_ARGS)
{
	return sum_result(fcinfo, "vwap", candle_vwap);
}
