/*
 * regression.c
 *	  The state of covar_pop, covar_samp, corr and the regr_* aggregates, whose arguments are (y,
 *x).
 *
 * An infinity or NaN in one argument spoils only the results that depend on that argument, so the
 * other is still summed.
 */
#include "postgres.h"

#include <math.h>

#include "state/float_sums.h"
#include "state/kinds.h"
#include "state/rounding.h"
#include "state/spread.h"

typedef struct RegressionState
{
	int64 count;
	FloatSums y;
	FloatSums x;
	Wide products;
} RegressionState;

static void
regression_update(const StateAggregate *agg, const StateRows *input, MemoryContext context)
{
	const StateRows rows = *input;

	for (int i = 0; i < rows.count; i++)
	{
		RegressionState *state = row_state(&rows, i);
		FloatTerm y;
		FloatTerm x;
		bool has_y;
		bool has_x;

		if (row_is_null(&rows, 0, i) || row_is_null(&rows, 1, i))
			continue;

		state->count += rows.sign;
		has_y = float_sums_add(&state->y, DatumGetFloat8(rows.values[0][i]), rows.sign, true, &y,
							   context);
		has_x = float_sums_add(&state->x, DatumGetFloat8(rows.values[1][i]), rows.sign, true, &x,
							   context);
		if (has_y && has_x)
			wide_add_product(&state->products, y.significand, x.significand,
							 y.exponent + x.exponent, rows.sign * y.sign * x.sign, context);
	}
}

static void
regression_merge(const StateAggregate *agg, void *into, const void *from, MemoryContext context)
{
	RegressionState *state = into;
	const RegressionState *other = from;

	state->count += other->count;
	float_sums_merge(&state->y, &other->y, true, context);
	float_sums_merge(&state->x, &other->x, true, context);
	wide_merge(&state->products, &other->products, context);
}

static Datum
regression_encode(const StateAggregate *agg, const void *from, bool *isnull)
{
	const RegressionState *state = from;
	Writer writer;

	state_begin_encoding(&writer, TAG_REGRESSION);
	codec_write_signed(&writer, state->count);
	float_sums_write(&writer, &state->y, true);
	float_sums_write(&writer, &state->x, true);
	codec_write_sum(&writer, &state->products, range_of_products(FLOAT_RANGE));
	return state_end_encoding(&writer, isnull);
}

static void
regression_decode(const StateAggregate *agg, void *into, Datum value, MemoryContext context)
{
	RegressionState *state = into;
	Reader reader;

	if (!state_begin_decoding(&reader, value, TAG_REGRESSION))
		return;
	state->count = codec_read_signed(&reader);
	float_sums_read(&reader, &state->y, true, context);
	float_sums_read(&reader, &state->x, true, context);
	codec_read_sum(&reader, &state->products, range_of_products(FLOAT_RANGE), context);
	codec_end_reading(&reader);
}

static float8
mean(const StateAggregate *agg, const FloatSums *sums, int64 count)
{
	Special outcome = specials_outcome(sums->specials, count);

	if (outcome != SPECIAL_NONE)
		return float_of_special(outcome);
	return state_finite_result(agg, round_quotient(wide_value(&sums->sum), big_from_int64(count)));
}

/* The spreads are NULL where PostgreSQL's would be NaN. */
static Big *
own_spread(const FloatSums *sums, int64 count)
{
	if (specials_outcome(sums->specials, count) != SPECIAL_NONE)
		return NULL;
	return spread(count, wide_value(&sums->sum), wide_value(&sums->squares));
}

static Big *
shared_spread(const RegressionState *state)
{
	if (specials_outcome(state->x.specials, state->count) != SPECIAL_NONE ||
		specials_outcome(state->y.specials, state->count) != SPECIAL_NONE)
		return NULL;
	return joint_spread(state->count, wide_value(&state->x.sum), wide_value(&state->y.sum),
						wide_value(&state->products));
}

static bool
is_zero(const Big *a)
{
	return a != NULL && a->sign == 0;
}

static float8
quotient(const StateAggregate *agg, const Big *dividend, const Big *divisor)
{
	return dividend == NULL ? NAN : state_finite_result(agg, round_quotient(dividend, divisor));
}

/* The slope or intercept of the fitted line.  A vertical line has neither. */
static float8
line(const StateAggregate *agg, const RegressionState *state, bool *isnull)
{
	Big *xx = own_spread(&state->x, state->count);
	Big *xy = shared_spread(state);

	*isnull = is_zero(xx);
	if (*isnull || xy == NULL)
		return NAN;
	if (agg->result == RESULT_SLOPE)
		return quotient(agg, xy, xx);

	return quotient(
		agg,
		big_sub(big_mul(wide_value(&state->y.sum), xx), big_mul(wide_value(&state->x.sum), xy)),
		big_mul(big_from_int64(state->count), xx));
}

/* corr or its square.  By the standard, a horizontal line has no corr but an r2 of one. */
static float8
correlation(const StateAggregate *agg, const RegressionState *state, bool *isnull)
{
	Big *xx = own_spread(&state->x, state->count);
	Big *yy = own_spread(&state->y, state->count);
	Big *xy = shared_spread(state);
	Big *dividend;
	Big *divisor;

	*isnull = is_zero(xx) || (is_zero(yy) && agg->result == RESULT_CORR);
	if (*isnull || is_zero(yy))
		return 1.0;
	if (xy == NULL)
		return NAN;

	dividend = big_mul(xy, xy);
	divisor = big_mul(xx, yy);
	if (big_compare_magnitudes(dividend, divisor) > 0)
		seam_impossible_state();
	if (agg->result == RESULT_R2)
		return round_quotient(dividend, divisor);
	return xy->sign * round_root_of_quotient(dividend, divisor);
}

static float8
evaluate(const StateAggregate *agg, const RegressionState *state, bool *isnull)
{
	int64 count = state->count;

	switch (agg->result)
	{
		case RESULT_AVG_X:
			return mean(agg, &state->x, count);
		case RESULT_AVG_Y:
			return mean(agg, &state->y, count);
		case RESULT_SXX:
			return quotient(agg, own_spread(&state->x, count), big_from_int64(count));
		case RESULT_SYY:
			return quotient(agg, own_spread(&state->y, count), big_from_int64(count));
		case RESULT_SXY:
			return quotient(agg, shared_spread(state), big_from_int64(count));
		case RESULT_COVAR_POP:
		case RESULT_COVAR_SAMP:
			return quotient(agg, shared_spread(state), spread_divisor(count, is_of_sample(agg)));
		case RESULT_SLOPE:
		case RESULT_INTERCEPT:
			return line(agg, state, isnull);
		case RESULT_CORR:
		case RESULT_R2:
			return correlation(agg, state, isnull);
		default:
			elog(ERROR, "unrecognized regression result: %d", agg->result);
	}
}

static Datum
regression_finish(const StateAggregate *agg, const void *from, bool *isnull)
{
	const RegressionState *state = from;

	*isnull = has_too_few_rows(agg, state->count) && agg->result != RESULT_COUNT;
	if (*isnull)
		return (Datum) 0;
	if (agg->result == RESULT_COUNT)
		return Int64GetDatum(state->count);
	return Float8GetDatum(evaluate(agg, state, isnull));
}

const StateKind regression_kind = {
	.size = sizeof(RegressionState),
	.update = regression_update,
	.merge = regression_merge,
	.encode = regression_encode,
	.decode = regression_decode,
	.finish = regression_finish,
};
