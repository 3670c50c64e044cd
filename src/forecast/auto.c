/*
 * auto.c
 *	  Choosing the method.
 *
 * The AICc only judges predictions one step ahead.  A season is forecast much further, where models
 * that it can hardly tell apart differ widely.  So if the series is long enough to spare its last
 * quarter, the best seasonal model of each kind is tried on that.
 */
#include "postgres.h"

#include <math.h>

#include "forecast/model.h"

/* Points that a trial must leave to fit to: these seasons, and enough for any model's weights. */
#define TRAINING_SEASONS 3
#define TRAINING_MARGIN 8

#define TRIAL_ORIGINS 8

/* A trial is short, so it takes a clear win to displace the additive model. */
#define CLEAR_WIN 0.9

/* Simpler forms come first, and so win a tie. */
static Model
best_smoothing(const Model *open, bool multiplicative)
{
	bool seasonal = open->season > 1;
	Method trending = seasonal ? METHOD_HOLT_WINTERS : METHOD_HOLT;
	Model best = *open;

	smoothing_consider(
		smoothing_form(open, seasonal ? trending : METHOD_SES, false, false, multiplicative),
		&best);
	smoothing_consider(smoothing_form(open, trending, true, false, multiplicative), &best);
	smoothing_consider(smoothing_form(open, trending, true, true, multiplicative), &best);
	return best;
}

/* The first steps, which may end in a gap. */
static Samples
beginning(const Samples *samples, int length)
{
	Samples part = *samples;

	part.length = length;
	for (int t = length; t < samples->length; t++)
		part.count -= !isnan(samples->values[t]);
	return part;
}

/* The total error of forecasts up to a season long, from origins all along what was not fitted. */
static double
trial_error(Model model, const Samples *all)
{
	int first = model.samples->length;
	double total = 0;

	if (model.method == METHOD_AUTO)
		return INFINITY;

	for (int i = 0; i < TRIAL_ORIGINS; i++)
	{
		Samples known = beginning(all, first + (all->length - first) * i / TRIAL_ORIGINS);
		Forecast forecast;

		model.samples = &known;
		forecast = model_forecast(&model, Min(model.season, all->length - known.length));
		for (int t = known.length; t < known.length + forecast.horizon; t++)
			total += isnan(all->values[t]) ? 0 : fabs(all->values[t] - forecast.values[t]);
		pfree(forecast.values);
	}
	return total;
}

static Model
fit_arima(Model open)
{
	open.method = METHOD_ARIMA;
	arima_fit(&open);
	return open;
}

static Model
choose_by_trial(const Model *open, const Samples *training)
{
	const Samples *all = open->samples;
	double tie = NEGLIGIBLE_ERROR * all->range * all->length;
	Model trainee = *open;
	double additive;
	double multiplicative = INFINITY;

	trainee.samples = training;
	additive = CLEAR_WIN * trial_error(best_smoothing(&trainee, false), all);
	if (additive <= tie)
		return best_smoothing(open, false);
	if (all->least > 0)
		multiplicative = trial_error(best_smoothing(&trainee, true), all);

	if (trial_error(fit_arima(trainee), all) < fmin(additive, multiplicative))
		return fit_arima(*open);
	return best_smoothing(open, multiplicative < additive);
}

static Model
choose_seasonal(const Model *open)
{
	const Samples *all = open->samples;
	Samples training = beginning(all, all->length - all->length / 4);
	Model additive;
	Model multiplicative = *open;

	if (training.count >= TRAINING_SEASONS * open->season + TRAINING_MARGIN)
		return choose_by_trial(open, &training);

	additive = best_smoothing(open, false);
	if (all->least > 0)
		multiplicative = best_smoothing(open, true);
	return multiplicative.aicc < additive.aicc ? multiplicative : additive;
}

/* A model keeps METHOD_AUTO while there are too few points for what was tried. */
void
auto_fit(Model *model)
{
	if (model_spans_two_seasons(model))
		*model = choose_seasonal(model);
	if (model->method != METHOD_AUTO)
		return;

	model->season = 1;
	*model = best_smoothing(model, false);
	if (model->method == METHOD_AUTO)
	{
		model->method = METHOD_MEAN;
		mean_fit(model);
	}
}
