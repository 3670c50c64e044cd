/*
 * model.h
 *	  Fitting a model to samples, and forecasting from it.  All is in the samples' scaled units.
 */
#ifndef FOLD_MODEL_H
#define FOLD_MODEL_H

#include "forecast/parameters.h"
#include "forecast/samples.h"

/* Errors below this share of the range are only rounding, and favor no model over another. */
#define NEGLIGIBLE_ERROR 1e-10

typedef struct Model
{
	const Samples *samples;
	Method method;
	int season; /* 1 if there is none */
	Parameters parameters;
	double aicc; /* infinite if there are too few points to say */
} Model;

typedef struct Forecast
{
	int horizon;

	/* For each sample, from those before it, or NaN; and then for each step of the horizon. */
	double *values;

	/* The standard deviation of the error at each step of the horizon, or NULL if unknown. */
	double *deviations;
	int freedom; /* of the errors' t distribution; 0 if they are normal */
} Forecast;

/* Settle the method, and all the parameters that were not given. */
extern void model_fit(Model *model);
extern Forecast model_forecast(const Model *model, int horizon);

/* What the methods supply */

extern void auto_fit(Model *model);

extern void mean_fit(Model *model);
extern void mean_forecast(const Model *model, Forecast *forecast);

extern void smoothing_fit(Model *model);
extern void smoothing_forecast(const Model *model, Forecast *forecast);

/* A model with all its choices made.  Considering it fits it, and keeps it if its AICc is lower. */
extern Model smoothing_form(const Model *model, Method method, bool trend, bool damped,
							bool multiplicative);
extern void smoothing_consider(Model form, Model *best);

extern void arima_fit(Model *model);
extern void arima_forecast(const Model *model, Forecast *forecast);

/* What they share */

/* Akaike's criterion, corrected, for normal errors whose sum of squares is "cost". */
extern double model_aicc(const Model *model, double cost, int nerrors, int nfitted);

extern void model_require_points(const Model *model, int needed);
extern void model_require_seasons(const Model *model);
extern void model_diverges(const Model *model) __attribute__((noreturn));

/* What decays step by step must not end as a subnormal number, on which arithmetic crawls. */
static inline double
flush_tiny(double x)
{
	return (x + 1e-100) - 1e-100;
}

static inline bool
model_spans_two_seasons(const Model *model)
{
	return model->season > 1 && model->samples->length / 2 >= model->season;
}

#endif
