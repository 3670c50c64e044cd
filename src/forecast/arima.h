/*
 * arima.h
 *	  Running a seasonal ARIMA model over samples.
 */
#ifndef FOLD_ARIMA_H
#define FOLD_ARIMA_H

#include "forecast/model.h"

typedef struct Arima
{
	const Samples *samples;
	int season;
	int differences;
	int seasonal_differences;
	int orders[NUM_FACTORS];
	double coefficients[NUM_FACTORS][MAX_ORDER];
	double mean; /* of the differenced values; measured from arima_mean_origin() */
} Arima;

/* The first samples only serve to take differences from. */
static inline int
arima_lead(const Arima *arima)
{
	return arima->differences + arima->season * arima->seasonal_differences;
}

static inline double
arima_mean_origin(const Arima *arima)
{
	return arima_lead(arima) == 0 ? arima->samples->least : 0;
}

/* Levinson's step: add a term with this partial autocorrelation to an autoregression. */
static inline void
arima_extend(double *coefficients, int order, double partial)
{
	for (int i = 0, j = order - 1; i <= j; i++, j--)
	{
		double low = coefficients[i];

		coefficients[i] -= partial * coefficients[j];
		if (i < j)
			coefficients[j] -= partial * low;
	}
	coefficients[order] = partial;
}

/* What the parameters describe, with zero for all that they leave open. */
extern Arima arima_of_model(const Model *model);

/*
 * A residual for each value after the lead, such that the least sum of squares is the greatest
 * likelihood.  That is exact, or else takes all before the first sample to have been at the mean.
 * "squares" gets the sum that estimates the variance.  False if the model is not stationary.
 */
extern bool arima_residuals(const Arima *arima, bool exact, double *residuals, double *squares);

#endif
