/*
 * moments.c
 *	  fold.stats and fold.moments: the sums of one variable's first two or four powers.
 */
#include "c.h"

#include <math.h>

#include "state/rounding.h"
#include "state/spread.h"
#include "types/moments.h"

/* Each central moment, times the number of rows to the power of its degree. */
typedef struct CentralMoments
{
	Big *second;
	Big *third;
	Big *fourth;
} CentralMoments;

static Big *
sum_of_power(const PowerSums *state, int degree)
{
	return wide_value(&state->sums[degree - 1]);
}

static Big *
times(int64 factor, const Big *a)
{
	return big_mul(big_from_int64(factor), a);
}

static Special
outcome(const PowerSums *state)
{
	return specials_outcome(state->specials[0], state->count);
}

static bool
sum_divided_by(const PowerSums *state, int64 divisor, double *result)
{
	if (state->count == 0)
		return false;
	if (outcome(state) != SPECIAL_NONE)
		*result = float_of_special(outcome(state));
	else
		*result = round_quotient(sum_of_power(state, 1),
								 power_sums_scale(state, big_from_int64(divisor), 1));
	return true;
}

bool
stats_sum(const PowerSums *state, double *result)
{
	if (!sum_divided_by(state, 1, result))
		return false;

	/* This is the only way for floating-point addition to give -0. */
	if (specials_count(state->specials[0], SPECIAL_MINUS_ZERO) == state->count)
		*result = float_of_special(SPECIAL_MINUS_ZERO);
	return true;
}

bool
stats_mean(const PowerSums *state, double *result)
{
	return sum_divided_by(state, state->count, result);
}

static bool
dispersion(const PowerSums *state, bool sample, float8 (*rounded)(const Big *, const Big *),
		   double *result)
{
	if (state->count < (sample ? 2 : 1))
		return false;
	if (outcome(state) != SPECIAL_NONE)
		*result = NAN;
	else
		*result = rounded(spread(state->count, sum_of_power(state, 1), sum_of_power(state, 2)),
						  power_sums_scale(state, spread_divisor(state->count, sample), 2));
	return true;
}

bool
stats_variance(const PowerSums *state, double *result)
{
	return dispersion(state, true, round_quotient, result);
}

bool
stats_stddev(const PowerSums *state, double *result)
{
	return dispersion(state, true, round_root_of_quotient, result);
}

bool
stats_var_pop(const PowerSums *state, double *result)
{
	return dispersion(state, false, round_quotient, result);
}

bool
stats_stddev_pop(const PowerSums *state, double *result)
{
	return dispersion(state, false, round_root_of_quotient, result);
}

/* Of the finite rows.  With s for the sum of x, these expand the sum of (n * x - s)^k / n. */
static CentralMoments
central_moments(const PowerSums *state)
{
	int64 n = power_sums_finite(state, 0);
	Big *s = sum_of_power(state, 1);
	Big *ss = big_mul(s, s);
	Big *squares = times(n, sum_of_power(state, 2));
	Big *cubes = times(n, times(n, sum_of_power(state, 3)));
	Big *fourths = times(n, times(n, times(n, sum_of_power(state, 4))));

	return (CentralMoments){
		.second = big_sub(squares, ss),
		.third = big_sub(cubes, big_mul(s, big_sub(times(3, squares), times(2, ss)))),
		.fourth = big_add(big_sub(fourths, times(4, big_mul(s, cubes))),
						  big_mul(ss, big_sub(times(6, squares), times(3, ss)))),
	};
}

/* The unit cancels out of this and of the kurtosis.  Equal values have neither. */
static bool
skewness(const PowerSums *state, bool sample, double *result)
{
	int64 n = state->count;
	CentralMoments m;
	Big *dividend;
	Big *divisor;

	*result = NAN;
	if (n < (sample ? 3 : 1))
		return false;
	if (outcome(state) != SPECIAL_NONE)
		return true;
	m = central_moments(state);
	if (m.second->sign == 0)
		return false;

	dividend = big_mul(m.third, m.third);
	divisor = big_mul(m.second, big_mul(m.second, m.second));
	if (sample)
	{
		dividend = times(n, times(n - 1, dividend));
		divisor = times(n - 2, times(n - 2, divisor));
	}
	*result = m.third->sign * round_root_of_quotient(dividend, divisor);
	return true;
}

/* In excess of a normal distribution's. */
static bool
kurtosis(const PowerSums *state, bool sample, double *result)
{
	int64 n = state->count;
	CentralMoments m;
	Big *dividend;
	Big *divisor;

	*result = NAN;
	if (n < (sample ? 4 : 1))
		return false;
	if (outcome(state) != SPECIAL_NONE)
		return true;
	m = central_moments(state);
	if (m.second->sign == 0)
		return false;

	divisor = big_mul(m.second, m.second);
	dividend = big_sub(m.fourth, times(3, divisor));
	if (sample)
	{
		/* ((n + 1) * g + 6) * (n - 1) / ((n - 2) * (n - 3)), where g is that of the population */
		dividend = times(n - 1, big_add(big_add(times(n, dividend), dividend), times(6, divisor)));
		divisor = times(n - 2, times(n - 3, divisor));
	}
	*result = round_quotient(dividend, divisor);
	return true;
}

bool
moments_skewness(const PowerSums *state, double *result)
{
	return skewness(state, false, result);
}

bool
moments_skewness_samp(const PowerSums *state, double *result)
{
	return skewness(state, true, result);
}

bool
moments_kurtosis(const PowerSums *state, double *result)
{
	return kurtosis(state, false, result);
}

bool
moments_kurtosis_samp(const PowerSums *state, double *result)
{
	return kurtosis(state, true, result);
}

void
describe_measure(Description *description, const char *key, Measure measure, const PowerSums *state)
{
	double result;

	if (measure(state, &result))
		describe_float(description, key, result);
	else
		describe_null(description, key);
}

static void
stats_merge(void *state, const void *other, int sign, Arena arena)
{
	power_sums_merge(&stats_shape, state, other, sign, arena);
}

static void
stats_write(Writer *writer, const void *state)
{
	power_sums_write(&stats_shape, writer, state);
}

static void
stats_read(Reader *reader, void *state, Arena arena)
{
	power_sums_read(&stats_shape, reader, state, arena);
}

static bool
stats_is_possible(const void *state)
{
	return power_sums_are_possible(&stats_shape, state);
}

static void
stats_describe(Description *description, const void *state)
{
	describe_integer(description, "count", ((const PowerSums *) state)->count);
	describe_measure(description, "sum", stats_sum, state);
	describe_measure(description, "mean", stats_mean, state);
	describe_measure(description, "stddev", stats_stddev, state);
}

const StateType stats_type = {
	.name = "stats",
	.tag = 16,
	.size = POWER_SUMS_SIZE(2),
	.merge = stats_merge,
	.write = stats_write,
	.read = stats_read,
	.is_possible = stats_is_possible,
	.describe = stats_describe,
};

static void
moments_merge(void *state, const void *other, int sign, Arena arena)
{
	power_sums_merge(&moments_shape, state, other, sign, arena);
}

static void
moments_write(Writer *writer, const void *state)
{
	power_sums_write(&moments_shape, writer, state);
}

static void
moments_read(Reader *reader, void *state, Arena arena)
{
	power_sums_read(&moments_shape, reader, state, arena);
}

/* By Pearson's inequality, kurtosis is at least one more than the square of skewness. */
static bool
moments_is_possible(const void *state)
{
	CentralMoments m;
	Big *margin;

	if (!power_sums_are_possible(&moments_shape, state))
		return false;
	m = central_moments(state);
	if (m.second->sign == 0)
		return m.third->sign == 0 && m.fourth->sign == 0;
	margin = big_sub(big_mul(m.second, big_sub(m.fourth, big_mul(m.second, m.second))),
					 big_mul(m.third, m.third));
	return margin->sign >= 0;
}

static void
moments_describe(Description *description, const void *state)
{
	stats_describe(description, state);
	describe_measure(description, "skewness", moments_skewness, state);
	describe_measure(description, "kurtosis", moments_kurtosis, state);
}

const StateType moments_type = {
	.name = "moments",
	.tag = 17,
	.size = POWER_SUMS_SIZE(4),
	.merge = moments_merge,
	.write = moments_write,
	.read = moments_read,
	.is_possible = moments_is_possible,
	.describe = moments_describe,
};
