/*
 * moments_sql.c
 *	  The aggregates fold.stats, fold.moments and fold.regression, and their readers.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "state/decimal.h"
#include "types/aggregate.h"
#include "types/moments.h"
#include "types/number_sql.h"

PG_FUNCTION_INFO_V1(fold_power_sums_count);
PG_FUNCTION_INFO_V1(fold_regression_predict);

StaticAssertDecl(OPERAND_MAX_SCALE >= DECIMAL_MAX_SCALE, "every scale must be allowed");

static Operand
operand_of_long_decimal(const Decimal *decimal)
{
	Operand operand = {.fives = decimal->scale, .special = SPECIAL_NONE};
	Big *coefficient;
	Big *half_power;

	if (decimal->whole_groups > OPERAND_MAX_WHOLE_DIGITS / 4)
		ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
						errmsg("numeric value of about %d digits is too large for a state",
							   decimal->whole_groups * 4),
						errhint("Scale the values down to at most %d digits before the point.",
								OPERAND_MAX_WHOLE_DIGITS)));

	CHECK_FOR_INTERRUPTS();
	coefficient = decimal_coefficient(decimal);
	half_power = big_from_binary(1, -decimal->scale);
	operand.big = big_mul(coefficient, half_power);
	pfree(coefficient);
	pfree(half_power);
	return operand;
}

static void
operand_set_numeric(Operand *operand, Datum datum)
{
	struct varlena *value = PG_DETOAST_DATUM_PACKED(datum);
	Decimal decimal;
	int64 coefficient;

	decimal_unpack(value, &decimal);
	if (decimal.special != SPECIAL_NONE)
		*operand = (Operand){.special = decimal.special};
	else if (decimal_small_coefficient(&decimal, &coefficient))
		operand_set_decimal(operand, coefficient, decimal.scale);
	else
		*operand = operand_of_long_decimal(&decimal);

	if (PointerGetDatum(value) != datum)
		pfree(value);
}

static pg_attribute_always_inline void
operand_set(Operand *operand, Datum datum, Oid type)
{
	if (type == FLOAT8OID)
		operand_set_float(operand, DatumGetFloat8(datum));
	else if (type == INT8OID)
		operand_set_decimal(operand, DatumGetInt64(datum), 0);
	else if (type == NUMERICOID)
		operand_set_numeric(operand, datum);
	else
		elog(ERROR, "type %u cannot be summed", type);
}

static pg_attribute_always_inline void
add_rows(const SumsShape *shape, const StateAggregate *agg, const StateRows *rows,
		 MemoryContext context)
{
	const Oid *types = type_call(agg)->argtypes;

	for (int i = 0; i < rows->count; i++)
	{
		Operand row[MAX_VARIABLES];

		if (row_is_null(rows, 0, i) || row_is_null(rows, shape->nvariables - 1, i))
			continue;

		for (int arg = 0; arg < shape->nvariables; arg++)
			operand_set(&row[arg], rows->values[arg][i], types[arg]);
		power_sums_add(shape, row_state(rows, i), row, rows->sign, context);
	}
}

static void
stats_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	add_rows(&stats_shape, agg, rows, context);
}

static void
moments_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	add_rows(&moments_shape, agg, rows, context);
}

static void
regression_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	add_rows(&regression_shape, agg, rows, context);
}

const TypeAggregate stats_aggregate = {"stats", &stats_type, stats_update};
const TypeAggregate moments_aggregate = {"moments", &moments_type, moments_update};
const TypeAggregate regression_aggregate = {"regression", &regression_type, regression_update};

static PowerSums *
state_argument(FunctionCallInfo fcinfo)
{
	return type_state_of(type_of_function(fcinfo), PG_GETARG_DATUM(0));
}

/* As in PostgreSQL, finite input never gives an infinite result. */
static Datum
checked_result(FunctionCallInfo fcinfo, double result, bool input_is_finite)
{
	if (isinf(result) && input_is_finite)
		number_result_overflows(get_func_name(fcinfo->flinfo->fn_oid));
	PG_RETURN_FLOAT8(result);
}

static Datum
read_measure(FunctionCallInfo fcinfo, Measure measure)
{
	const PowerSums *state = state_argument(fcinfo);
	double result;

	if (!measure(state, &result))
		PG_RETURN_NULL();
	return checked_result(fcinfo, result, power_sums_finite(state, 0) == state->count);
}

#define READER(measure)                                                                            \
	PG_FUNCTION_INFO_V1(fold_##measure);                                                           \
	Datum fold_##measure(PG_FUNCTION_ARGS)                                                         \
	{                                                                                              \
		return read_measure(fcinfo, measure);                                                      \
	}                                                                                              \
	extern int no_such_variable

READER(stats_sum);
READER(stats_mean);
READER(stats_variance);
READER(stats_stddev);
READER(stats_var_pop);
READER(stats_stddev_pop);
READER(moments_skewness);
READER(moments_kurtosis);
READER(moments_skewness_samp);
READER(moments_kurtosis_samp);
READER(regression_slope);
READER(regression_intercept);
READER(regression_corr);
READER(regression_r2);
READER(regression_covariance);
READER(regression_covar_pop);

Datum
fold_power_sums_count(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(state_argument(fcinfo)->count);
}

Datum
fold_regression_predict(PG_FUNCTION_ARGS)
{
	Operand x;
	double result;

	operand_set(&x, PG_GETARG_DATUM(1), get_fn_expr_argtype(fcinfo->flinfo, 1));
	if (!regression_predict(state_argument(fcinfo), x, &result, CurrentMemoryContext))
		PG_RETURN_NULL();
	return checked_result(
		fcinfo, result, x.special != SPECIAL_PLUS_INFINITY && x.special != SPECIAL_MINUS_INFINITY);
}
