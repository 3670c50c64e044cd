/*
 * spread.h
 *	  Variances and covariances from exact sums.
 *
 * These are the formulas that must never be used in floating point, where the subtraction cancels
 * every correct digit.  Here nothing has been rounded, so nothing is lost.
 */
#ifndef FOLD_SPREAD_H
#define FOLD_SPREAD_H

#include "state/big.h"

/* n times the sum of (x - mean of x) * (y - mean of y) */
static inline Big *
joint_spread(int64 n, const Big *sum_x, const Big *sum_y, const Big *sum_xy)
{
	return big_sub(big_mul(big_from_int64(n), sum_xy), big_mul(sum_x, sum_y));
}

/* n times the sum of (x - mean of x)^2 */
static inline Big *
spread(int64 n, const Big *sum_x, const Big *sum_xx)
{
	Big *result = joint_spread(n, sum_x, sum_x, sum_xx);

	if (result->sign < 0)
		seam_impossible_state();
	return result;
}

/* What a spread is divided by, to give the variance of a sample or of a population. */
static inline Big *
spread_divisor(int64 n, bool sample)
{
	return big_mul(big_from_int64(n), big_from_int64(sample ? n - 1 : n));
}

#endif
