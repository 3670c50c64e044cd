/*
 * fit.h
 *	  The least-squares line through some rows, from their exact sums.
 *
 * The functions return false where the result is NULL.  An infinity or NaN in one variable spoils
 * only the results that depend on that variable.
 */
#ifndef FOLD_FIT_H
#define FOLD_FIT_H

#include "state/specials.h"

typedef struct FitVariable
{
	const Specials *specials;
	const Wide *sum;
	const Wide *squares;
} FitVariable;

/* There is at least one row. */
typedef struct Fit
{
	int64 count;
	FitVariable y;
	FitVariable x;
	const Wide *products;
} Fit;

/* As in spread.h, or NULL where PostgreSQL's would be NaN. */
extern Big *fit_spread(const Fit *fit, const FitVariable *variable);
extern Big *fit_joint_spread(const Fit *fit);

extern bool fit_slope(const Fit *fit, double *result);
extern bool fit_correlation(const Fit *fit, bool squared, double *result);

/* The line's height at x, divided by "unit". */
extern bool fit_height(const Fit *fit, const Big *x, const Big *unit, double *result);

#endif
