/*
 * regression.c
 *	  fold.regression: the sums that a least-squares line is fitted from.
 *
 * Both variables have the state's unit, so it cancels out of the slope and the correlation.
 */
#include "c.h"

#include <math.h>

#include "state/fit.h"
#include "state/rounding.h"
#include "state/spread.h"
#include "types/moments.h"

static Fit
fit_of(const PowerSums *state)
{
	return (Fit){
		.count = state->count,
		.y = {state->specials[0], &state->sums[0], &state->sums[1]},
		.x = {state->specials[1], &state->sums[2], &state->sums[3]},
		.products = &state->sums[4],
	};
}

bool
regression_slope(const PowerSums *state, double *result)
{
	Fit fit = fit_of(state);

	return fit.count > 0 && fit_slope(&fit, result);
}

/* x is in the state's unit. */
static bool
height_at(const PowerSums *state, const Big *x, double *result)
{
	Fit fit = fit_of(state);

	return fit.count > 0 &&
		   fit_height(&fit, x, power_sums_scale(state, big_from_int64(1), 1), result);
}

bool
regression_intercept(const PowerSums *state, double *result)
{
	return height_at(state, big_from_int64(0), result);
}

bool
regression_predict(PowerSums *state, Operand x, double *result, Arena arena)
{
	power_sums_align(&regression_shape, state, &x, 1, arena);
	if (!height_at(state, operand_numerator(&x), result))
		return false;

	if (x.special != SPECIAL_NONE && x.special != SPECIAL_MINUS_ZERO && !isnan(*result))
	{
		Fit fit = fit_of(state);

		*result = fit_joint_spread(&fit)->sign * float_of_special(x.special);
	}
	return true;
}

bool
regression_corr(const PowerSums *state, double *result)
{
	Fit fit = fit_of(state);

	return fit.count > 0 && fit_correlation(&fit, false, result);
}

bool
regression_r2(const PowerSums *state, double *result)
{
	Fit fit = fit_of(state);

	return fit.count > 0 && fit_correlation(&fit, true, result);
}

static bool
covariance(const PowerSums *state, bool sample, double *result)
{
	Fit fit = fit_of(state);
	Big *xy;

	if (fit.count < (sample ? 2 : 1))
		return false;
	xy = fit_joint_spread(&fit);
	if (xy == NULL)
		*result = NAN;
	else
		*result = round_quotient(xy, power_sums_scale(state, spread_divisor(fit.count, sample), 2));
	return true;
}

bool
regression_covariance(const PowerSums *state, double *result)
{
	return covariance(state, true, result);
}

bool
regression_covar_pop(const PowerSums *state, double *result)
{
	return covariance(state, false, result);
}

static void
regression_merge(void *state, const void *other, int sign, Arena arena)
{
	power_sums_merge(&regression_shape, state, other, sign, arena);
}

static void
regression_write(Writer *writer, const void *state)
{
	power_sums_write(&regression_shape, writer, state);
}

static void
regression_read(Reader *reader, void *state, Arena arena)
{
	power_sums_read(&regression_shape, reader, state, arena);
}

/* No correlation is beyond one. */
static bool
regression_is_possible(const void *state)
{
	Fit fit = fit_of(state);
	Big *xy;

	if (!power_sums_are_possible(&regression_shape, state))
		return false;
	xy = fit_joint_spread(&fit);
	return xy == NULL ||
		   big_compare_magnitudes(big_mul(xy, xy),
								  big_mul(fit_spread(&fit, &fit.x), fit_spread(&fit, &fit.y))) <= 0;
}

static void
regression_describe(Description *description, const void *state)
{
	describe_integer(description, "count", ((const PowerSums *) state)->count);
	describe_measure(description, "slope", regression_slope, state);
	describe_measure(description, "intercept", regression_intercept, state);
	describe_measure(description, "corr", regression_corr, state);
}

const StateType regression_type = {
	.name = "regression",
	.tag = 18,
	.size = POWER_SUMS_SIZE(5),
	.merge = regression_merge,
	.write = regression_write,
	.read = regression_read,
	.is_possible = regression_is_possible,
	.describe = regression_describe,
};
