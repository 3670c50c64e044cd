/*
 * parameters.c
 *	  The methods of forecasting, and their parameters as JSON.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "utils/builtins.h"

#include "forecast/parameters.h"
#include "types/description.h"

static const char *const method_names[] = {
	[METHOD_AUTO] = "auto",
	[METHOD_MEAN] = "mean",
	[METHOD_SES] = "ses",
	[METHOD_HOLT] = "holt",
	[METHOD_HOLT_WINTERS] = "holt_winters",
	[METHOD_ARIMA] = "arima",
};

#define MEAN (1 << METHOD_MEAN)
#define SEASONAL (1 << METHOD_HOLT_WINTERS)
#define TRENDING (1 << METHOD_HOLT | SEASONAL)
#define SMOOTHING (1 << METHOD_SES | TRENDING)
#define ARIMA (1 << METHOD_ARIMA)

typedef enum Shape
{
	SHAPE_CHOICE,
	SHAPE_NUMBER,
	SHAPE_NUMBERS,
} Shape;

typedef struct Domain
{
	Shape shape;
	bool whole;
	double low;
	double high;
	const char *description;
} Domain;

static const Domain a_choice = {SHAPE_CHOICE, false, 0, 0, "true or false"};
static const Domain a_number = {SHAPE_NUMBER, false, -DBL_MAX, DBL_MAX, "a number"};
static const Domain a_weight = {SHAPE_NUMBER, false, 0, 1, "a number from 0 to 1"};
static const Domain a_deviation = {SHAPE_NUMBER, false, 0, DBL_MAX,
								   "a number that is not negative"};
static const Domain a_count = {SHAPE_NUMBER, true, 1, PG_INT32_MAX, "a positive integer"};
static const Domain some_numbers = {SHAPE_NUMBERS, false, -DBL_MAX, DBL_MAX, "an array of numbers"};
static const Domain an_order = {SHAPE_NUMBERS, true, 0, MAX_ORDER,
								"an array of integers from 0 to " CppAsString2(MAX_ORDER)};
static const Domain a_seasonal_order = {
	SHAPE_NUMBERS, true, 0, MAX_SEASONAL_ORDER,
	"an array of integers from 0 to " CppAsString2(MAX_SEASONAL_ORDER)};

typedef struct Key
{
	const char *name;
	size_t offset;
	const Domain *domain;
	int methods;
	bool initial;
} Key;

#define FIELD(name) #name, offsetof(Parameters, name)

/* The factors come first, so that a Factor finds its name here. */
static const Key keys[] = {
	[FACTOR_AR] = {"ar", offsetof(Parameters, factors[FACTOR_AR]), &some_numbers, ARIMA},
	[FACTOR_MA] = {"ma", offsetof(Parameters, factors[FACTOR_MA]), &some_numbers, ARIMA},
	[FACTOR_SEASONAL_AR] = {"seasonal_ar", offsetof(Parameters, factors[FACTOR_SEASONAL_AR]),
							&some_numbers, ARIMA},
	[FACTOR_SEASONAL_MA] = {"seasonal_ma", offsetof(Parameters, factors[FACTOR_SEASONAL_MA]),
							&some_numbers, ARIMA},
	{FIELD(order), &an_order, ARIMA},
	{FIELD(seasonal_order), &a_seasonal_order, ARIMA},
	{FIELD(constant), &a_choice, ARIMA},
	{FIELD(mean), &a_number, ARIMA},
	{FIELD(window), &a_count, MEAN},
	{FIELD(alpha), &a_weight, SMOOTHING},
	{FIELD(beta), &a_weight, TRENDING},
	{FIELD(gamma), &a_weight, SEASONAL},
	{FIELD(phi), &a_weight, TRENDING},
	{FIELD(trend), &a_choice, SEASONAL},
	{FIELD(damped), &a_choice, TRENDING},
	{FIELD(multiplicative), &a_choice, SEASONAL},
	{FIELD(sigma), &a_deviation, SMOOTHING | ARIMA},
	{FIELD(initial_level), &a_number, SMOOTHING, true},
	{FIELD(initial_trend), &a_number, TRENDING, true},
	{FIELD(initial_season), &some_numbers, SEASONAL, true},
};

Method
method_named(const char *name)
{
	for (size_t i = 0; i < lengthof(method_names); i++)
	{
		if (strcmp(name, method_names[i]) == 0)
			return (Method) i;
	}
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("forecast method \"%s\" not recognized", name),
					errhint("Use auto, mean, ses, holt, holt_winters or arima.")));
}

const char *
method_name(Method method)
{
	return method_names[method];
}

static bool
method_takes(Method method, const Key *key)
{
	return (key->methods & 1 << method) != 0;
}

static const Key *
find_key(const char *name, Method method)
{
	StringInfoData known;

	initStringInfo(&known);
	for (const Key *key = keys; key < keys + lengthof(keys); key++)
	{
		if (!method_takes(method, key))
			continue;
		if (strcmp(key->name, name) == 0)
			return key;
		appendStringInfo(&known, "%s%s", known.len > 0 ? ", " : "", key->name);
	}
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("forecast method \"%s\" has no parameter \"%s\"", method_name(method), name),
			 method == METHOD_AUTO ? errhint("Name the method that the parameters are for.")
								   : errhint("It takes: %s.", known.data)));
}

static bool
read_number(const Domain *domain, const JsonbValue *value, double *result)
{
	if (value->type != jbvNumeric)
		return false;
	*result = DatumGetFloat8(
		DirectFunctionCall1(numeric_float8_no_overflow, NumericGetDatum(value->val.numeric)));
	return *result >= domain->low && *result <= domain->high &&
		   (!domain->whole || *result == floor(*result));
}

static bool
read_numbers(const Domain *domain, const JsonbValue *value, Numbers *result)
{
	if (value->type != jbvBinary || !JsonContainerIsArray(value->val.binary.data))
		return false;

	*result = numbers_create(JsonContainerSize(value->val.binary.data));
	for (int i = 0; i < result->length; i++)
	{
		JsonbValue *item = getIthJsonbValueFromContainer(value->val.binary.data, i);

		if (!read_number(domain, item, &result->items[i]))
			return false;
		pfree(item);
	}
	return true;
}

static bool
read_value(const Domain *domain, const JsonbValue *value, void *field)
{
	if (domain->shape == SHAPE_NUMBER)
		return read_number(domain, value, field);
	if (domain->shape == SHAPE_NUMBERS)
		return read_numbers(domain, value, field);
	if (value->type == jbvBool)
		*(Choice *) field = choice_of(value->val.boolean);
	return value->type == jbvBool;
}

static char *
show_json(Jsonb *json)
{
	return JsonbToCString(NULL, &json->root, 0);
}

static void
read_object(Jsonb *json, Method method, Parameters *parameters)
{
	JsonbIterator *iterator = JsonbIteratorInit(&json->root);
	JsonbValue value;

	if (JsonbIteratorNext(&iterator, &value, true) != WJB_BEGIN_OBJECT)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("forecast parameters %s are not a JSON object", show_json(json)),
						errhint("Write them as in '{\"alpha\": 0.3}'.")));

	while (JsonbIteratorNext(&iterator, &value, true) == WJB_KEY)
	{
		const Key *key = find_key(pnstrdup(value.val.string.val, value.val.string.len), method);

		(void) JsonbIteratorNext(&iterator, &value, true);
		if (value.type != jbvNull &&
			!read_value(key->domain, &value, (char *) parameters + key->offset))
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("invalid value for forecast parameter \"%s\": %s", key->name,
								   show_json(JsonbValueToJsonb(&value))),
							errhint("Give %s.", key->domain->description)));
	}
}

/* A parameter that is given settles the choice to have it. */
static void
imply(bool given, const char *name, Choice *choice, const char *choice_name)
{
	if (!given)
		return;
	if (*choice == CHOICE_NO)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("forecast parameter \"%s\" is given, but \"%s\" is false", name,
							   choice_name),
						errhint("Leave out one of the two.")));
	*choice = CHOICE_YES;
}

static void
check_length(const Numbers *numbers, const char *name, int length, const char *hint)
{
	if (numbers->items != NULL && numbers->length != length)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("forecast parameter \"%s\" has length %d, not %d", name,
							   numbers->length, length),
						errhint("%s", hint)));
}

static void
check_order(const Numbers *order, const char *name)
{
	check_length(order, name, 3,
				 "Give the autoregressive terms, differences and moving-average terms.");
	if (order->items != NULL && order->items[1] > MAX_DIFFERENCES)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("forecast parameter \"%s\" has %g differences", name, order->items[1]),
				 errhint("Use at most %d.", MAX_DIFFERENCES)));
}

static void
require_order(const Numbers *order, const char *order_name, const char *name)
{
	if (order->items == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("forecast parameter \"%s\" is given without \"%s\"", name, order_name),
				 errhint("Give the order too, as in \"%s\": [1, 0, 1].", order_name)));
}

static void
check_arima(Parameters *p, int season)
{
	check_order(&p->order, "order");
	check_order(&p->seasonal_order, "seasonal_order");
	for (int i = 0; i < p->seasonal_order.length; i++)
	{
		if (season == 1 && p->seasonal_order.items[i] > 0)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("forecast parameter \"seasonal_order\" is given without a season"),
					 errhint("Give the steps in a season, as in season => 24.")));
	}

	for (int f = 0; f < NUM_FACTORS; f++)
	{
		bool seasonal = f >= FACTOR_SEASONAL_AR;
		bool autoregressive = f == FACTOR_AR || f == FACTOR_SEASONAL_AR;
		const Numbers *order = seasonal ? &p->seasonal_order : &p->order;

		if (p->factors[f].items == NULL)
			continue;
		require_order(order, seasonal ? "seasonal_order" : "order", keys[f].name);
		check_length(&p->factors[f], keys[f].name, (int) order->items[autoregressive ? 0 : 2],
					 "Give a coefficient for each term that the order counts.");
	}

	/* What it is the mean of depends on the differences. */
	if (!isnan(p->mean))
	{
		require_order(&p->order, "order", "mean");
		if (season > 1)
			require_order(&p->seasonal_order, "seasonal_order", "mean");
	}
	imply(!isnan(p->mean), "mean", &p->constant, "constant");
}

Parameters
parameters_read(Jsonb *json, Method method, int season)
{
	Parameters p = {0};

	for (const Key *key = keys; key < keys + lengthof(keys); key++)
	{
		if (key->domain->shape == SHAPE_NUMBER)
			*(double *) ((char *) &p + key->offset) = NAN;
	}
	if (json == NULL)
		return p;

	read_object(json, method, &p);
	imply(!isnan(p.phi), "phi", &p.damped, "damped");
	imply(!isnan(p.phi), "phi", &p.trend, "trend");
	imply(p.damped == CHOICE_YES, "damped", &p.trend, "trend");
	imply(!isnan(p.beta), "beta", &p.trend, "trend");
	imply(!isnan(p.initial_trend), "initial_trend", &p.trend, "trend");
	check_length(&p.initial_season, "initial_season", season,
				 "Give a number for each step of the season.");
	check_arima(&p, season);
	return p;
}

static void
write_value(Description *json, const Key *key, const void *field)
{
	const Choice *choice = field;
	const double *number = field;
	const Numbers *numbers = field;

	if (key->domain->shape == SHAPE_CHOICE && *choice != CHOICE_OPEN)
		describe_number(json, key->name, *choice == CHOICE_YES ? "true" : "false");
	if (key->domain->shape == SHAPE_NUMBER && !isnan(*number))
		describe_float(json, key->name, *number);
	if (key->domain->shape == SHAPE_NUMBERS && numbers->length > 0)
	{
		describe_begin_array(json, key->name);
		for (int i = 0; i < numbers->length; i++)
			describe_float(json, NULL, numbers->items[i]);
		describe_end_array(json);
	}
}

Datum
parameters_write(const Parameters *parameters, Method method, bool initial)
{
	StringInfoData json;

	initStringInfo(&json);
	describe_begin_object(&json, NULL);
	for (const Key *key = keys; key < keys + lengthof(keys); key++)
	{
		if (method_takes(method, key) && key->initial == initial)
			write_value(&json, key, (const char *) parameters + key->offset);
	}
	describe_end_object(&json);
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data));
}

void
parameters_scale(Parameters *p, int exponent)
{
	p->initial_level = ldexp(p->initial_level, exponent);
	p->initial_trend = ldexp(p->initial_trend, exponent);
	p->mean = ldexp(p->mean, exponent);

	/* The rest are ratios there. */
	if (p->multiplicative == CHOICE_YES)
		return;
	p->sigma = ldexp(p->sigma, exponent);
	for (int i = 0; i < p->initial_season.length; i++)
		p->initial_season.items[i] = ldexp(p->initial_season.items[i], exponent);
}
