/*
 * mean.c
 *	  The moving mean: every forecast is the mean of the last few points.
 *
 * Those are taken for independent draws from one normal distribution, and so is what follows them.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "forecast/model.h"

/* Fill in each sample's prediction from those before it, and return the sum of squared errors. */
static double
slide(const Samples *samples, int window, double *predictions)
{
	const double *values = samples->values;
	double cost = 0;
	double sum = 0;
	int count = 0;
	int oldest = 0;

	CHECK_FOR_INTERRUPTS();
	for (int t = 0; t < samples->length; t++)
	{
		predictions[t] = count > 0 ? samples->least + sum / count : NAN;
		if (isnan(values[t]))
			continue;
		if (count > 0)
			cost += (values[t] - predictions[t]) * (values[t] - predictions[t]);

		sum += values[t] - samples->least;
		for (count++; count > window; oldest++)
		{
			if (isnan(values[oldest]))
				continue;
			sum -= values[oldest] - samples->least;
			count--;
		}
	}
	return cost;
}

/* Of windows that double from one season, take that which predicts best, and on a tie the wider. */
void
mean_fit(Model *model)
{
	const Samples *samples = model->samples;
	double *predictions = palloc(samples->length * sizeof(double));
	double least_cost = INFINITY;

	if (!isnan(model->parameters.window))
		return;

	for (int window = Max(model->season, 2);; window *= 2)
	{
		double cost = slide(samples, window, predictions);

		if (cost <= least_cost)
		{
			least_cost = cost;
			model->parameters.window = Min(window, samples->count);
		}
		if (window >= samples->count)
			break;
	}
}

void
mean_forecast(const Model *model, Forecast *forecast)
{
	const Samples *samples = model->samples;
	int window = Min((int) model->parameters.window, samples->count);
	int count = 0;
	double mean = 0;
	double squares = 0;

	(void) slide(samples, window, forecast->values);

	/* Welford's recurrence. */
	for (int t = samples->length - 1; count < window; t--)
	{
		double change = samples->values[t] - mean;

		if (isnan(change))
			continue;
		mean += change / ++count;
		squares += change * (samples->values[t] - mean);
	}

	forecast->freedom = window - 1;
	if (window == 1)
		forecast->deviations = NULL;
	for (int h = 0; h < forecast->horizon; h++)
	{
		forecast->values[samples->length + h] = mean;
		if (window > 1)
			forecast->deviations[h] = sqrt(squares / (window - 1) * (1 + 1.0 / window));
	}
}
