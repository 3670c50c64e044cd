/*
 * seasons.h
 *	  Telling a series' seasonal pattern from its trend.  It must span two seasons.
 */
#ifndef FOLD_SEASONS_H
#define FOLD_SEASONS_H

#include "forecast/samples.h"

/* Each value's difference from the trend, or its ratio to it.  NaN in a gap. */
extern double *seasons_detrend(const Samples *samples, int season, bool ratios);

/*
 * The mean of those for each step of the season, adjusted to average 0, or 1 for ratios.  Each
 * season weighs "decay" times as much as the one before.
 */
extern void seasons_pattern(const double *detrended, int length, int season, bool ratios,
							double decay, double *pattern);

/* The share of the variance about the trend that a fixed pattern explains. */
extern double seasons_strength(const Samples *samples, int season);

#endif
