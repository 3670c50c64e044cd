/*
 * fit.c
 *	  The least-squares line through some rows, from their exact sums.
 */
#include "c.h"

#include <math.h>

#include "state/fit.h"
#include "state/rounding.h"
#include "state/spread.h"

static bool
is_finite(const Fit *fit, const FitVariable *variable)
{
	return specials_outcome(variable->specials, fit->count) == SPECIAL_NONE;
}

static bool
is_zero(const Big *a)
{
	return a != NULL && a->sign == 0;
}

Big *
fit_spread(const Fit *fit, const FitVariable *variable)
{
	if (!is_finite(fit, variable))
		return NULL;
	return spread(fit->count, wide_value(variable->sum), wide_value(variable->squares));
}

Big *
fit_joint_spread(const Fit *fit)
{
	if (!is_finite(fit, &fit->x) || !is_finite(fit, &fit->y))
		return NULL;
	return joint_spread(fit->count, wide_value(fit->x.sum), wide_value(fit->y.sum),
						wide_value(fit->products));
}

/* A vertical line has no slope. */
bool
fit_slope(const Fit *fit, double *result)
{
	Big *xx = fit_spread(fit, &fit->x);
	Big *xy = fit_joint_spread(fit);

	if (is_zero(xx))
		return false;
	*result = xy == NULL ? NAN : round_quotient(xy, xx);
	return true;
}

/* The mean of y, plus the slope times the distance of x from its own mean. */
bool
fit_height(const Fit *fit, const Big *x, const Big *unit, double *result)
{
	Big *xx = fit_spread(fit, &fit->x);
	Big *xy = fit_joint_spread(fit);
	Big *n = big_from_int64(fit->count);
	Big *rise;

	*result = NAN;
	if (is_zero(xx) || xy == NULL)
		return !is_zero(xx);

	rise = big_mul(xy, big_sub(big_mul(n, x), wide_value(fit->x.sum)));
	*result = round_quotient(big_add(big_mul(wide_value(fit->y.sum), xx), rise),
							 big_mul(big_mul(n, unit), xx));
	return true;
}

/* By the standard, a horizontal line has no correlation, but its square is one. */
bool
fit_correlation(const Fit *fit, bool squared, double *result)
{
	Big *xx = fit_spread(fit, &fit->x);
	Big *yy = fit_spread(fit, &fit->y);
	Big *xy = fit_joint_spread(fit);
	Big *dividend;
	Big *divisor;

	if (is_zero(xx) || (is_zero(yy) && !squared))
		return false;
	if (is_zero(yy) || xy == NULL)
	{
		*result = is_zero(yy) ? 1.0 : NAN;
		return true;
	}

	dividend = big_mul(xy, xy);
	divisor = big_mul(xx, yy);
	if (big_compare_magnitudes(dividend, divisor) > 0)
		seam_impossible_state();
	*result = squared ? round_quotient(dividend, divisor)
					  : xy->sign * round_root_of_quotient(dividend, divisor);
	return true;
}
