/*
 * model.c
 *	  Passing a model to its method, and what the methods share.
 */
#include "postgres.h"

#include <math.h>

#include "utils/float.h"

#include "forecast/model.h"

void
model_fit(Model *model)
{
	model->aicc = INFINITY;
	if (model->method == METHOD_AUTO)
		auto_fit(model);
	else if (model->method == METHOD_ARIMA)
		arima_fit(model);
	else if (model->method == METHOD_MEAN)
		mean_fit(model);
	else
		smoothing_fit(model);
}

Forecast
model_forecast(const Model *model, int horizon)
{
	Forecast forecast = {
		.horizon = horizon,
		.values = palloc((model->samples->length + horizon) * sizeof(double)),
		.deviations = palloc0(horizon * sizeof(double)),
	};

	if (model->method == METHOD_ARIMA)
		arima_forecast(model, &forecast);
	else if (model->method == METHOD_MEAN)
		mean_forecast(model, &forecast);
	else
		smoothing_forecast(model, &forecast);
	return forecast;
}

double
model_aicc(const Model *model, double cost, int nerrors, int nfitted)
{
	double n = nerrors;
	double k = nfitted + 1; /* with the variance */
	double deviation = fmax(sqrt(cost / n), NEGLIGIBLE_ERROR * model->samples->range);
	double log_deviation = log(deviation) + model->samples->exponent * log(2);

	if (n <= k + 1)
		return INFINITY;
	return n * (log(2 * M_PI) + 2 * log_deviation + 1) + 2 * k * n / (n - k - 1);
}

void
model_require_points(const Model *model, int needed)
{
	if (model->samples->count < needed)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("series has too few points for forecast method \"%s\"",
						method_name(model->method)),
				 errdetail("It has %d, and the model needs %d.", model->samples->count, needed),
				 errhint("Method \"auto\" chooses a model that there are enough points for.")));
}

void
model_require_seasons(const Model *model)
{
	if (!model_spans_two_seasons(model))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("series is too short for a season of %d steps", model->season),
				 errdetail("It spans %d steps, and must span two seasons.", model->samples->length),
				 errhint("Method \"auto\" ignores the season until there are two.")));
}

void
model_diverges(const Model *model)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("forecast method \"%s\" diverges with the given parameters",
						   method_name(model->method)),
					errhint("Leave parameters out to have them fitted.")));
}
