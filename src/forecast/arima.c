/*
 * arima.c
 *	  Running a seasonal ARIMA model over samples.
 *
 * The differenced values are a stationary ARMA process, which a Kalman filter predicts exactly.
 * Its state is as long as the longest lag, so a covariance matrix would be out of reach for a
 * season of hundreds of steps.  But from the stationary start that matrix changes by rank one at
 * each step, and the Chandrasekhar recursions update the gain in linear time; see Melard, Algorithm
 * AS 197.  Once the gain has settled, only the model's few nonzero terms remain.
 *
 * Those recursions cannot skip a step, so a gap is filled with its prediction.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/memutils.h"

#include "forecast/arima.h"

#define MAX_TERMS ((MAX_ORDER + 1) * (MAX_SEASONAL_ORDER + 1))

/* The filter has settled when a prediction's variance is this close to the noise's. */
#define SETTLED 1e-12

/* 1 + the sum of coefficient * B^lag, where B steps back in time.  A lag can occur twice. */
typedef struct Polynomial
{
	int nterms;
	int degree;
	int lags[MAX_TERMS];
	double coefficients[MAX_TERMS];
} Polynomial;

/* Variances are in units of the noise's. */
typedef struct Filter
{
	const Arima *arima;
	Polynomial ar;
	Polynomial ma;
	Polynomial differences;
	int size; /* of the state */

	bool settled;
	double variance; /* of the next prediction's error */
	double *phi;	 /* phi[i] is the weight of the value i + 1 steps back */
	double *gain;	 /* the covariance of the next state with that error */
	double *change; /* the state's covariance next shrinks by its outer square, over the variance */

	/* By time */
	double *values;	 /* from samples->least, with the gaps filled */
	double *arma;	 /* their differences, from the mean */
	double *carried; /* what earlier errors add to the prediction */
} Filter;

static double *
zeroes(int length)
{
	return palloc0(length * sizeof(double));
}

/* (1 + sign * the sum of a[i] * B^(i + 1)) times the same of b, in whole seasons. */
static Polynomial
multiply(const double *a, int na, const double *b, int nb, int season, double sign)
{
	Polynomial product = {.degree = na + nb * season};

	for (int j = 0; j <= nb; j++)
	{
		for (int i = j == 0 ? 1 : 0; i <= na; i++)
		{
			product.lags[product.nterms] = i + j * season;
			product.coefficients[product.nterms++] =
				(i > 0 ? sign * a[i - 1] : 1) * (j > 0 ? sign * b[j - 1] : 1);
		}
	}
	return product;
}

static Polynomial
multiply_factors(const Arima *arima, Factor plain, Factor seasonal, double sign)
{
	return multiply(arima->coefficients[plain], arima->orders[plain], arima->coefficients[seasonal],
					arima->orders[seasonal], arima->season, sign);
}

/* The polynomial's terms, but for its 1, applied at time t to values that are zero before 0. */
static inline double
apply_past(const Polynomial *polynomial, const double *values, int t)
{
	double sum = 0;

	for (int i = 0; i < polynomial->nterms; i++)
	{
		if (polynomial->lags[i] <= t)
			sum += polynomial->coefficients[i] * values[t - polynomial->lags[i]];
	}
	return sum;
}

/*
 * The autocovariances of the autoregressive part alone, or NULL if it is not stationary.  The
 * Levinson recursion, run down and then up again, gives those up to its degree.
 */
static double *
ar_covariances(const Filter *filter, int count)
{
	int degree = filter->ar.degree;
	double *a = zeroes(degree + 1); /* from 1; a[k] is left as the k-th partial autocorrelation */
	double *covariances = zeroes(count);
	double variance = 1;

	memcpy(a + 1, filter->phi, degree * sizeof(double));
	for (int k = degree; k > 0; k--)
	{
		double shrink = 1 - a[k] * a[k];

		CHECK_FOR_INTERRUPTS();
		if (!(shrink > 0))
			return NULL;
		variance /= shrink;
		for (int i = 1, j = k - 1; i <= j; i++, j--)
		{
			double low = a[i];

			a[i] = (low + a[k] * a[j]) / shrink;
			if (i < j)
				a[j] = (a[j] + a[k] * low) / shrink;
		}
	}

	covariances[0] = variance;
	for (int k = 1; k <= degree; k++)
	{
		CHECK_FOR_INTERRUPTS();
		arima_extend(a + 1, k - 1, a[k]);
		for (int i = 1; i <= k; i++)
			covariances[k] += a[i] * covariances[k - i];
	}
	for (int k = degree + 1; k < count; k++)
		covariances[k] = -apply_past(&filter->ar, covariances, k);
	return covariances;
}

/* Start from the process's own covariances.  False if it has none. */
static bool
start_stationary(Filter *filter)
{
	Polynomial ma = filter->ma;
	double *of_ar = ar_covariances(filter, filter->size + ma.degree + 1);
	double *covariances = zeroes(filter->size + 1);

	if (of_ar == NULL)
		return false;

	ma.lags[ma.nterms] = 0;
	ma.coefficients[ma.nterms++] = 1;
	for (int i = 0; i < ma.nterms; i++)
	{
		CHECK_FOR_INTERRUPTS();
		for (int j = 0; j < ma.nterms; j++)
		{
			double weight = ma.coefficients[i] * ma.coefficients[j];

			for (int k = 0; k <= filter->size; k++)
				covariances[k] += weight * of_ar[abs(k + ma.lags[i] - ma.lags[j])];
		}
	}

	filter->variance = covariances[0];
	for (int i = 0; i < filter->size; i++)
		filter->change[i] = filter->gain[i] =
			covariances[i + 1] + apply_past(&filter->ar, covariances + 1, i);
	filter->settled = false;
	return isfinite(filter->variance);
}

/* A gap in the lead has no prediction.  Continue as the first later season without one does. */
static void
fill_lead(Filter *filter)
{
	const Arima *arima = filter->arima;
	const double *given = arima->samples->values;
	int period = arima->seasonal_differences > 0 ? arima->season : 1;

	for (int t = 0; t < arima_lead(arima); t++)
	{
		double change = NAN;

		filter->values[t] = given[t] - arima->samples->least;
		if (!isnan(given[t]))
			continue;
		for (int u = t + period; u < arima->samples->length && isnan(change); u += period)
			change = given[u] - given[u - 1];
		filter->values[t] = filter->values[t - 1] + (isnan(change) ? 0 : change);
	}
}

static bool
filter_start(Filter *filter, const Arima *arima, int horizon, bool exact)
{
	static const double binomials[MAX_DIFFERENCES + 1][MAX_DIFFERENCES] = {{0}, {-1}, {-2, 1}};
	int length = arima->samples->length + horizon;

	*filter = (Filter){
		.arima = arima,
		.ar = multiply_factors(arima, FACTOR_AR, FACTOR_SEASONAL_AR, -1),
		.ma = multiply_factors(arima, FACTOR_MA, FACTOR_SEASONAL_MA, 1),
		.differences = multiply(binomials[arima->differences], arima->differences,
								binomials[arima->seasonal_differences], arima->seasonal_differences,
								arima->season, 1),
		.settled = true,
		.variance = 1,
	};
	filter->size = Max(filter->ar.degree, filter->ma.degree);
	filter->phi = zeroes(filter->size);
	filter->gain = zeroes(filter->size);
	filter->change = zeroes(filter->size + 1);
	filter->values = zeroes(length);
	filter->arma = zeroes(length);
	filter->carried = zeroes(length + filter->size);

	for (int i = 0; i < filter->ar.nterms; i++)
		filter->phi[filter->ar.lags[i] - 1] -= filter->ar.coefficients[i];
	fill_lead(filter);
	return !exact || start_stationary(filter);
}

/* Add what an error at this step contributes to the predictions of the steps that follow. */
static inline void
carry_error(const Filter *filter, double error, double *following)
{
	double weight = error / filter->variance;

	if (filter->settled)
	{
		for (int i = 0; i < filter->ma.nterms; i++)
			following[filter->ma.lags[i] - 1] += filter->ma.coefficients[i] * error;
		return;
	}
	for (int i = 0; i < filter->size; i++)
		following[i] += filter->gain[i] * weight - filter->phi[i] * error;
}

static inline void
update_gain(Filter *filter)
{
	double *restrict gain = filter->gain;
	double *restrict change = filter->change;
	double first = change[0];
	double ratio = first / filter->variance;

	if (filter->settled)
		return;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < filter->size; i++)
	{
		double moved = filter->phi[i] * first + change[i + 1];

		change[i] = flush_tiny(moved - ratio * gain[i]);
		gain[i] -= ratio * moved;
	}
	filter->variance -= ratio * first;
	if (filter->variance < 1 + SETTLED)
	{
		filter->settled = true;
		filter->variance = 1;
	}
}

/* Predict the value at t, and take it in.  Returns the error, which is zero if it is NaN. */
static inline double
filter_step(Filter *filter, int t, double value)
{
	double expected = filter->carried[t] - apply_past(&filter->ar, filter->arma, t);
	double prediction =
		expected + filter->arima->mean - apply_past(&filter->differences, filter->values, t);
	double error;

	filter->values[t] = isnan(value) ? prediction : value - filter->arima->samples->least;
	error = filter->values[t] - prediction;
	filter->arma[t] = expected + error;
	if (!isnan(value))
		carry_error(filter, error, filter->carried + t + 1);
	return error;
}

static bool
filter_residuals(Filter *filter, double *residuals, double *squares)
{
	const Samples *samples = filter->arima->samples;
	double log_sum = 0;
	double scale;
	int count = 0;

	*squares = 0;
	for (int t = arima_lead(filter->arima); t < samples->length; t++)
	{
		double error = filter_step(filter, t, samples->values[t]);

		if (!isnan(samples->values[t]))
		{
			if (!filter->settled)
			{
				error /= sqrt(filter->variance);
				log_sum += log(filter->variance);
			}
			residuals[count++] = error;
			*squares += error * error;
		}
		update_gain(filter);
	}

	/* The variances' geometric mean stands for the likelihood's determinant. */
	scale = exp(log_sum / (2 * count));
	for (int i = 0; i < count; i++)
		residuals[i] *= scale;
	return isfinite(*squares);
}

bool
arima_residuals(const Arima *arima, bool exact, double *residuals, double *squares)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold ARIMA filter", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Filter filter;
	bool done =
		filter_start(&filter, arima, 0, exact) && filter_residuals(&filter, residuals, squares);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return done;
}

/* How a unit error at the filter's present step moves the values of that step and those after. */
static void
find_response(const Filter *filter, int count, double *response)
{
	memset(response, 0, (count + filter->size) * sizeof(double));
	response[0] = 1;
	carry_error(filter, 1, response + 1);
	for (int h = 1; h < count; h++)
		response[h] -= apply_past(&filter->ar, response, h);
	for (int h = 1; h < count; h++)
		response[h] -= apply_past(&filter->differences, response, h);
}

/* The errors to come are independent.  Once the filter has settled, all have the same response. */
static void
find_variances(Filter *filter, int horizon, double *variances)
{
	double *response = zeroes(horizon + filter->size);

	for (int step = 0; step < horizon; step++)
	{
		double sum = 0;

		find_response(filter, horizon - step, response);
		for (int h = 0; step + h < horizon; h++)
		{
			sum = (filter->settled ? sum : 0) + response[h] * response[h];
			variances[step + h] += filter->variance * sum;
		}
		if (filter->settled)
			break;
		update_gain(filter);
	}
}

Arima
arima_of_model(const Model *model)
{
	const Parameters *p = &model->parameters;
	Arima arima = {.samples = model->samples, .season = model->season};

	if (p->order.items != NULL)
	{
		arima.orders[FACTOR_AR] = (int) p->order.items[0];
		arima.differences = (int) p->order.items[1];
		arima.orders[FACTOR_MA] = (int) p->order.items[2];
	}
	if (p->seasonal_order.items != NULL)
	{
		arima.orders[FACTOR_SEASONAL_AR] = (int) p->seasonal_order.items[0];
		arima.seasonal_differences = (int) p->seasonal_order.items[1];
		arima.orders[FACTOR_SEASONAL_MA] = (int) p->seasonal_order.items[2];
	}
	for (int f = 0; f < NUM_FACTORS; f++)
	{
		for (int i = 0; i < p->factors[f].length; i++)
			arima.coefficients[f][i] = p->factors[f].items[i];
	}
	arima.mean = (isnan(p->mean) ? 0 : p->mean) - arima_mean_origin(&arima);
	return arima;
}

void
arima_forecast(const Model *model, Forecast *forecast)
{
	const Samples *samples = model->samples;
	Arima arima = arima_of_model(model);
	Filter filter;

	if (!filter_start(&filter, &arima, forecast->horizon, true))
		model_diverges(model);

	for (int t = 0; t < arima_lead(&arima); t++)
		forecast->values[t] = NAN;
	for (int t = arima_lead(&arima); t < samples->length + forecast->horizon; t++)
	{
		double error = filter_step(&filter, t, t < samples->length ? samples->values[t] : NAN);

		forecast->values[t] = filter.values[t] - error + samples->least;
		if (t < samples->length)
			update_gain(&filter);
	}

	find_variances(&filter, forecast->horizon, forecast->deviations);
	for (int h = 0; h < forecast->horizon; h++)
		forecast->deviations[h] = model->parameters.sigma * sqrt(forecast->deviations[h]);
}
