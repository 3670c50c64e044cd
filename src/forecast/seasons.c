/*
 * seasons.c
 *	  Telling a series' seasonal pattern from its trend, which is a moving mean one season wide.
 */
#include "postgres.h"

#include <math.h>

#include "forecast/seasons.h"

/*
 * A window with gaps lacks part of the pattern, which biases its mean.  Each further pass first
 * takes out the pattern that the last one found.
 */
#define PASSES_WITH_GAPS 8

/* Over the steps that have values. */
typedef struct Totals
{
	double count;
	double time;
	double value;
} Totals;

/* The means of the window that is centered nearest to t. */
static Totals
window_at(const Totals *running, int length, int season, int t)
{
	const Totals *from = &running[Max(Min(t - season / 2, length - season), 0)];
	const Totals *to = from + season;
	double count = to->count - from->count;

	if (count == 0)
		return (Totals){0};
	return (Totals){count, (to->time - from->time) / count, (to->value - from->value) / count};
}

/* A window is off center near an end or a gap, so the slope between its neighbors corrects it. */
static double
trend_at(const Totals *running, int length, int season, int t)
{
	Totals window = window_at(running, length, season, t);
	Totals before = window_at(running, length, season, t - season);
	Totals after = window_at(running, length, season, t + season);

	if (before.count == 0)
		before = window;
	if (after.count == 0)
		after = window;
	if (after.time - before.time < season / 4.0)
		return window.value;
	return window.value +
		   (t - window.time) * (after.value - before.value) / (after.time - before.time);
}

static double
additive_value(const Samples *samples, int t, bool ratios)
{
	return ratios ? log(samples->values[t]) : samples->values[t] - samples->least;
}

double *
seasons_detrend(const Samples *samples, int season, bool ratios)
{
	int length = samples->length;
	double *detrended = palloc(length * sizeof(double));
	double *pattern = palloc0(season * sizeof(double));
	Totals *running = palloc0((length + 1) * sizeof(Totals));

	for (int pass = samples->count < length ? PASSES_WITH_GAPS : 1; pass > 0; pass--)
	{
		for (int t = 0; t < length; t++)
		{
			detrended[t] = additive_value(samples, t, ratios);
			running[t + 1] = running[t];
			if (isnan(detrended[t]))
				continue;
			running[t + 1].count += 1;
			running[t + 1].time += t;
			running[t + 1].value += detrended[t] - pattern[t % season];
		}
		for (int t = 0; t < length; t++)
			detrended[t] -= trend_at(running, length, season, t);
		seasons_pattern(detrended, length, season, false, 1, pattern);
	}

	for (int t = 0; ratios && t < length; t++)
		detrended[t] = exp(detrended[t]);
	pfree(running);
	pfree(pattern);
	return detrended;
}

void
seasons_pattern(const double *detrended, int length, int season, bool ratios, double decay,
				double *pattern)
{
	double total = 0;

	for (int step = 0; step < season; step++)
	{
		double sum = 0;
		double weight = 0;

		for (int t = step + (length - 1 - step) / season * season; t >= 0; t -= season)
		{
			if (isnan(detrended[t]))
				continue;
			sum = sum * decay + detrended[t];
			weight = weight * decay + 1;
		}

		/* A step that never has a value is taken to lie on the trend. */
		pattern[step] = weight > 0 ? sum / weight : ratios ? 1 : 0;
		total += pattern[step];
	}
	for (int step = 0; step < season; step++)
		pattern[step] = ratios ? pattern[step] * season / total : pattern[step] - total / season;
}

double
seasons_strength(const Samples *samples, int season)
{
	double *detrended = seasons_detrend(samples, season, false);
	double *pattern = palloc(season * sizeof(double));
	double total = 0;
	double left = 0;

	seasons_pattern(detrended, samples->length, season, false, 1, pattern);
	for (int t = 0; t < samples->length; t++)
	{
		double rest = detrended[t] - pattern[t % season];

		if (isnan(rest))
			continue;
		total += detrended[t] * detrended[t];
		left += rest * rest;
	}
	pfree(pattern);
	pfree(detrended);

	/* The pattern would explain some of any noise, so count the freedom that it takes. */
	if (total == 0 || samples->count <= season)
		return 0;
	return 1 - (left / (samples->count - season)) / (total / samples->count);
}
