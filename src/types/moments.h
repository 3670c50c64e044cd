/*
 * moments.h
 *	  The types that are sums of powers: fold.stats, fold.moments and fold.regression.
 *
 * Each result is exact until it is rounded, once.  The functions return false where it is NULL, and
 * give an infinity where it is too large.
 */
#ifndef FOLD_MOMENTS_H
#define FOLD_MOMENTS_H

#include "types/power_sums.h"
#include "types/type.h"

/* Of (x).  A fold.stats is the beginning of a fold.moments. */
static const SumsShape stats_shape = {1, 2, {{1}, {2}}};
static const SumsShape moments_shape = {1, 4, {{1}, {2}, {3}, {4}}};

/* Of (y, x): the sums of y, y * y, x, x * x and x * y. */
static const SumsShape regression_shape = {
	2, 5, {{1, 0, 0}, {2, 0, 0}, {1, 1, 1}, {2, 1, 1}, {2, 0, 1}}};

typedef bool (*Measure)(const PowerSums *state, double *result);

extern bool stats_sum(const PowerSums *state, double *result);
extern bool stats_mean(const PowerSums *state, double *result);
extern bool stats_variance(const PowerSums *state, double *result);
extern bool stats_stddev(const PowerSums *state, double *result);
extern bool stats_var_pop(const PowerSums *state, double *result);
extern bool stats_stddev_pop(const PowerSums *state, double *result);

extern bool moments_skewness(const PowerSums *state, double *result);
extern bool moments_kurtosis(const PowerSums *state, double *result);
extern bool moments_skewness_samp(const PowerSums *state, double *result);
extern bool moments_kurtosis_samp(const PowerSums *state, double *result);

extern bool regression_slope(const PowerSums *state, double *result);
extern bool regression_intercept(const PowerSums *state, double *result);
extern bool regression_corr(const PowerSums *state, double *result);
extern bool regression_r2(const PowerSums *state, double *result);
extern bool regression_covariance(const PowerSums *state, double *result);
extern bool regression_covar_pop(const PowerSums *state, double *result);

/* This one may change the state's unit. */
extern bool regression_predict(PowerSums *state, Operand x, double *result, Arena arena);

extern void describe_measure(Description *description, const char *key, Measure measure,
							 const PowerSums *state);

#endif
