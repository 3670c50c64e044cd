/*
 * smoothing.c
 *	  Exponential smoothing: simple, Holt's with a trend, and Holt and Winters' with a season.
 *
 * All are one recursion, in which a missing trend or season stays neutral.  Seen as a state space
 * model, it has a likelihood to maximize and a variance to forecast; see Hyndman, Koehler, Ord and
 * Snyder, "Forecasting with Exponential Smoothing".  Errors are relative to the prediction if the
 * season is multiplicative.  In a gap the error is taken to be zero.
 */
#include "postgres.h"

#include <math.h>

#include "forecast/least_squares.h"
#include "forecast/model.h"
#include "forecast/seasons.h"

/* Below this a trend hardly shows, and above that it is hardly damped. */
#define MIN_PHI 0.8
#define MAX_PHI 0.98

/* What the recursion starts from.  The level is measured from Smoother.base. */
typedef struct Weights
{
	double alpha;
	double beta;
	double gamma;
	double phi;
	double level;
	double trend;
} Weights;

/* The likelihood often has a peak of slow change and another of fast. */
static const Weights starts[] = {
	{.alpha = 0.02, .beta = 0.02, .gamma = 0.02},
	{.alpha = 0.3, .beta = 0.1, .gamma = 0.1},
	{.alpha = 0.9, .beta = 0, .gamma = 0.3},
};

typedef struct Smoother
{
	const Model *model;
	int season;
	bool multiplicative;
	double base;
	Weights weights;
	double *detrended; /* NULL unless the initial season is to be found */
	double *pattern;   /* the seasonal state, by time modulo the season */
	double *predictions;

	/* After a run */
	double level;
	double trend;
	double relative_cost;
} Smoother;

static double
given_or(double given, double otherwise)
{
	return isnan(given) ? otherwise : given;
}

static Smoother
smoother_create(const Model *model)
{
	const Parameters *p = &model->parameters;
	Smoother s = {
		.model = model,
		.season = model->season,
		.multiplicative = p->multiplicative == CHOICE_YES,
	};

	s.base = s.multiplicative ? 0 : model->samples->least;
	s.pattern = palloc0(s.season * sizeof(double));
	s.weights = (Weights){
		.alpha = p->alpha,
		.beta = given_or(p->beta, 0),
		.gamma = given_or(p->gamma, 0),
		.phi = given_or(p->phi, 1),
		.level = p->initial_level - s.base,
		.trend = given_or(p->initial_trend, 0),
	};
	return s;
}

/*
 * A long season has too many initial states to search for.  But the best ones are close to the
 * pattern of the seasons that follow, weighted as the smoothing itself would weigh them.
 */
static void
reset_pattern(Smoother *s)
{
	if (s->detrended != NULL)
		seasons_pattern(s->detrended, s->model->samples->length, s->season, s->multiplicative,
						1 - (1 - s->weights.alpha) * s->weights.gamma, s->pattern);
	else if (s->season > 1)
		memcpy(s->pattern, s->model->parameters.initial_season.items, s->season * sizeof(double));
}

static inline double
with_season(const Smoother *s, double level, double seasonal)
{
	return s->multiplicative ? level * seasonal : level + seasonal;
}

static inline double
without(const Smoother *s, double value, double part)
{
	return s->multiplicative ? value / part : value - part;
}

/* Predict each sample from those before it. */
static void
smooth(Smoother *s)
{
	const Samples *samples = s->model->samples;
	const Weights w = s->weights;
	double level = w.level;
	double trend = w.trend;

	reset_pattern(s);
	for (int t = 0, step = 0; t < samples->length; t++, step = step + 1 < s->season ? step + 1 : 0)
	{
		double value = samples->values[t] - s->base;
		double *seasonal = &s->pattern[step];
		double change;

		trend = flush_tiny(trend * w.phi);
		level += trend;
		s->predictions[t] = with_season(s, level, *seasonal);
		if (isnan(value))
			continue;

		change = w.alpha * (without(s, value, *seasonal) - level);
		level += change;
		trend += w.beta * change;
		*seasonal += w.gamma * (without(s, value, level) - *seasonal);
	}
	s->level = level;
	s->trend = trend;
}

/*
 * Relative errors are scaled by the geometric mean of the predictions.  That makes the least sum of
 * squares the greatest likelihood, and comparable with that of additive errors.
 */
static bool
smoothing_residuals(void *argument, double *residuals)
{
	Smoother *s = argument;
	const Samples *samples = s->model->samples;
	double log_sum = 0;
	double scale;
	int count = 0;

	smooth(s);
	s->relative_cost = 0;
	for (int t = 0; t < samples->length; t++)
	{
		double error = samples->values[t] - s->base - s->predictions[t];

		if (isnan(samples->values[t]))
			continue;
		if (s->multiplicative)
		{
			if (!(s->predictions[t] > 0))
				return false;
			error /= s->predictions[t];
			log_sum += log(s->predictions[t]);
			s->relative_cost += error * error;
		}
		residuals[count++] = error;
	}

	scale = exp(log_sum / count);
	for (int i = 0; s->multiplicative && i < count; i++)
		residuals[i] *= scale;
	return true;
}

/* Begin at a start, with what was not given left to the search. */
static LeastSquares
pose_problem(Smoother *s, const Weights *start)
{
	const Samples *samples = s->model->samples;
	const Parameters *p = &s->model->parameters;
	LeastSquares problem = {
		.nresiduals = samples->count, .residuals = smoothing_residuals, .argument = s};
	Weights *w = &s->weights;
	const struct
	{
		bool wanted;
		double given;
		double start;
		Unknown unknown;
	} all[] = {
		{true, p->alpha, start->alpha, {&w->alpha, 0, 1, 1}},
		{p->trend == CHOICE_YES, p->beta, start->beta, {&w->beta, 0, 1, 1}},
		{s->season > 1, p->gamma, start->gamma, {&w->gamma, 0, 1, 1}},
		{p->damped == CHOICE_YES, p->phi, 0.95, {&w->phi, MIN_PHI, MAX_PHI, 1}},
		{true, p->initial_level, 0, {&w->level, -INFINITY, INFINITY, samples->range}},
		{p->trend == CHOICE_YES,
		 p->initial_trend,
		 0,
		 {&w->trend, -INFINITY, INFINITY, samples->range}},
	};

	for (size_t i = 0; i < lengthof(all); i++)
	{
		if (!all[i].wanted || !isnan(all[i].given))
			continue;
		*all[i].unknown.value = all[i].start;
		least_squares_add(&problem, all[i].unknown);
	}
	return problem;
}

/* Leave the best weights in the smoother, and return their cost. */
static double
find_weights(Smoother *s)
{
	double least_cost = INFINITY;
	Weights best = s->weights;

	for (size_t i = 0; i < lengthof(starts); i++)
	{
		LeastSquares problem = pose_problem(s, &starts[i]);
		double cost;

		reset_pattern(s);
		if (isnan(s->model->parameters.initial_level))
			s->weights.level = without(s, s->model->samples->values[0] - s->base, s->pattern[0]);

		cost = least_squares_solve(&problem);
		if (cost < least_cost)
		{
			least_cost = cost;
			best = s->weights;
		}
	}
	s->weights = best;
	return least_cost;
}

static void
keep_weights(Smoother *s, Parameters *p)
{
	p->alpha = s->weights.alpha;
	p->initial_level = given_or(p->initial_level, s->weights.level + s->base);
	if (p->trend == CHOICE_YES)
	{
		p->beta = s->weights.beta;
		p->initial_trend = s->weights.trend;
	}
	if (p->damped == CHOICE_YES)
		p->phi = s->weights.phi;
	if (s->season > 1)
	{
		reset_pattern(s);
		p->gamma = s->weights.gamma;
		p->initial_season = (Numbers){s->season, s->pattern};
	}
}

/* The points that a model whose choices are all made takes up: one for each number fitted. */
static int
count_unknowns(const Model *model)
{
	const Samples *samples = model->samples;
	Smoother s = {.model = model, .season = model->season};
	int count = pose_problem(&s, starts).nunknowns;

	if (s.season == 1 || model->parameters.initial_season.items != NULL)
		return count;

	/* The initial season sums to a constant, and has nothing to fit where it never has a value. */
	for (int step = 0; step < s.season; step++)
	{
		int t = step;

		while (t < samples->length && isnan(samples->values[t]))
			t += s.season;
		count += t < samples->length;
	}
	return count - 1;
}

/* Fit a model whose choices are all made.  False if it has too few points, or diverges. */
static bool
fit_form(Model *model)
{
	const Samples *samples = model->samples;
	Parameters *p = &model->parameters;
	int nfitted = count_unknowns(model);
	Smoother s;
	double cost;

	if (samples->count <= nfitted)
		return false;

	s = smoother_create(model);
	s.predictions = palloc(samples->length * sizeof(double));
	if (s.season > 1 && p->initial_season.items == NULL)
		s.detrended = seasons_detrend(samples, s.season, s.multiplicative);

	cost = find_weights(&s);
	if (isfinite(cost))
	{
		model->aicc = model_aicc(model, cost, samples->count, nfitted);
		if (s.multiplicative)
		{
			(void) smoothing_residuals(&s, palloc(samples->count * sizeof(double)));
			cost = s.relative_cost;
		}
		p->sigma = given_or(p->sigma, sqrt(cost / (samples->count - nfitted)));
		keep_weights(&s, p);
	}

	pfree(s.predictions);
	if (s.detrended != NULL)
		pfree(s.detrended);
	return isfinite(cost);
}

Model
smoothing_form(const Model *model, Method method, bool trend, bool damped, bool multiplicative)
{
	Model form = *model;

	form.method = method;
	form.parameters.trend = choice_of(trend);
	form.parameters.damped = choice_of(damped);
	form.parameters.multiplicative = choice_of(multiplicative);
	return form;
}

void
smoothing_consider(Model form, Model *best)
{
	if (fit_form(&form) && form.aicc < best->aicc)
		*best = form;
}

void
smoothing_fit(Model *model)
{
	const Model open = *model;
	const Parameters *p = &open.parameters;
	bool multiplicative = p->multiplicative == CHOICE_YES;

	if (open.method == METHOD_HOLT_WINTERS && p->initial_season.items == NULL)
		model_require_seasons(model);
	if (multiplicative && open.samples->least <= 0)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("series has the value %g, but a multiplicative season needs positive ones",
						ldexp(open.samples->least, open.samples->exponent)),
				 errhint("Use an additive season.")));

	*model =
		smoothing_form(&open, open.method, open.method == METHOD_HOLT || p->trend == CHOICE_YES,
					   p->damped == CHOICE_YES, multiplicative);
	model_require_points(model, count_unknowns(model) + 1);
	if (!fit_form(model))
		model_diverges(model);
	if (open.method == METHOD_HOLT_WINTERS && p->trend == CHOICE_OPEN)
		smoothing_consider(smoothing_form(&open, open.method, true, false, multiplicative), model);
}

/* The error at a step is the sum of what each error before it has left in the states. */
static void
additive_deviations(const Smoother *s, Forecast *forecast)
{
	const Weights *w = &s->weights;
	double variance = 1;
	double slope = 0;

	for (int h = 0; h < forecast->horizon; h++)
	{
		double effect;

		forecast->deviations[h] = s->model->parameters.sigma * sqrt(variance);
		slope = w->phi * (slope + 1);
		effect = w->alpha * (1 + w->beta * slope);
		if ((h + 1) % s->season == 0)
			effect += (1 - w->alpha) * w->gamma;
		variance += effect * effect;
	}
}

/* The covariances of something with the level and with the trend. */
typedef struct Covariances
{
	double level;
	double trend;
} Covariances;

/*
 * Carry the states' covariances forward.  Beyond one season this is an approximation, since it
 * drops the higher moments that join a seasonal state to the level.
 */
static void
multiplicative_deviations(const Smoother *s, Forecast *forecast)
{
	const Weights *w = &s->weights;
	int length = s->model->samples->length;
	double noise = s->model->parameters.sigma * s->model->parameters.sigma;
	double seasonal_gain = (1 - w->alpha) * w->gamma;
	double growth = noise; /* the relative variance from all but the level */
	double slope = 0;	   /* what a unit of trend adds to the level in a season */
	double decay = pow(w->phi, s->season);
	Covariances *of_seasons = palloc0(s->season * sizeof(Covariances));
	Covariances of_level = {0};
	double of_trend = 0;

	for (int i = 0; i < s->season; i++)
		slope = w->phi * (slope + 1);

	for (int h = 0; h < forecast->horizon; h++)
	{
		Covariances *of_season = &of_seasons[h % s->season];
		double seasonal = s->pattern[(length + h) % s->season];
		double level = forecast->values[length + h] / seasonal;
		double square;
		double added;

		of_level.level += w->phi * (2 * of_level.trend + w->phi * of_trend);
		of_level.trend = w->phi * (of_level.trend + w->phi * of_trend);
		of_trend *= w->phi * w->phi;
		of_season->level += slope * of_season->trend;
		of_season->trend *= decay;

		square = level * level + of_level.level;
		forecast->deviations[h] =
			fabs(seasonal) *
			sqrt(fabs(of_level.level + square * growth + 2 * level * of_season->level));

		added = w->alpha * w->alpha * noise * square;
		of_level.level += added;
		of_level.trend += added * w->beta;
		of_trend += added * w->beta * w->beta;
		added = w->alpha * seasonal_gain * noise * level;
		of_season->level += added;
		of_season->trend += added * w->beta;
		if ((h + 1) % s->season == 0)
			growth += (1 + growth) * seasonal_gain * seasonal_gain * noise;
	}
}

void
smoothing_forecast(const Model *model, Forecast *forecast)
{
	int length = model->samples->length;
	Smoother s = smoother_create(model);

	s.predictions = forecast->values;
	smooth(&s);
	for (int t = length; t < length + forecast->horizon; t++)
	{
		s.trend *= s.weights.phi;
		s.level += s.trend;
		forecast->values[t] = with_season(&s, s.level, s.pattern[t % s.season]);
	}
	for (int t = 0; t < length + forecast->horizon; t++)
		forecast->values[t] += s.base;

	if (s.multiplicative)
		multiplicative_deviations(&s, forecast);
	else
		additive_deviations(&s, forecast);
}
