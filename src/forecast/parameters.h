/*
 * parameters.h
 *	  The methods of forecasting, and their parameters as JSON.
 */
#ifndef FOLD_PARAMETERS_H
#define FOLD_PARAMETERS_H

#include "utils/jsonb.h"

typedef enum Method
{
	METHOD_AUTO,
	METHOD_MEAN,
	METHOD_SES,
	METHOD_HOLT,
	METHOD_HOLT_WINTERS,
	METHOD_ARIMA,
} Method;

typedef enum Choice
{
	CHOICE_OPEN,
	CHOICE_NO,
	CHOICE_YES,
} Choice;

typedef struct Numbers
{
	int length;
	double *items;
} Numbers;

/* ARIMA's four polynomials. */
typedef enum Factor
{
	FACTOR_AR,
	FACTOR_MA,
	FACTOR_SEASONAL_AR,
	FACTOR_SEASONAL_MA,
} Factor;

#define NUM_FACTORS (FACTOR_SEASONAL_MA + 1)
#define MAX_ORDER 12
#define MAX_SEASONAL_ORDER 2
#define MAX_DIFFERENCES 2

/*
 * What is not given is NaN, CHOICE_OPEN or has NULL items.  Fitting fills in all that the model
 * uses.  docs/forecasts.md says what each means.
 */
typedef struct Parameters
{
	double window;
	double sigma;

	Choice trend;
	Choice damped;
	Choice multiplicative;
	double alpha;
	double beta;
	double gamma;
	double phi;
	double initial_level;
	double initial_trend;
	Numbers initial_season;

	Numbers order;
	Numbers seasonal_order;
	Numbers factors[NUM_FACTORS];
	Choice constant;
	double mean;
} Parameters;

extern Method method_named(const char *name);
extern const char *method_name(Method method);

/* Checks each parameter, and that they agree.  NULL gives none.  A season of 1 is none. */
extern Parameters parameters_read(Jsonb *json, Method method, int season);

/* Either the initial states, or all the rest, as jsonb. */
extern Datum parameters_write(const Parameters *parameters, Method method, bool initial);

/* Multiply those that are in the units of the values by 2^exponent. */
extern void parameters_scale(Parameters *parameters, int exponent);

static inline Numbers
numbers_create(int length)
{
	return (Numbers){length, palloc0(length * sizeof(double))};
}

static inline Choice
choice_of(bool yes)
{
	return yes ? CHOICE_YES : CHOICE_NO;
}

#endif
