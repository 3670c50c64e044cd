/*
 * window.h
 *	  A range of the times of some points, and the correlation of two series within it.
 */
#ifndef FOLD_WINDOW_H
#define FOLD_WINDOW_H

#include "correlate/points.h"

/*
 * A series within a window.  Its standard form has a mean of 0, a length of 1, and 0 for each
 * missing point.  The correlation of two series that miss nothing is the product of those forms.
 */
typedef struct Profile
{
	const double *values;
	int count;	   /* of the points that are not missing */
	double unit;   /* a power of two that brings them near 1, so that no square overflows */
	double center; /* their mean in that unit, roughly */
	double excess; /* the rest of the mean */
	double scale;  /* 1 / the length of their deviations; 0 if they are all equal */
	double peak;   /* the greatest magnitude in the standard form */
} Profile;

typedef struct Window
{
	int nseries;
	int width;
	Profile *profiles;
} Window;

typedef struct Pair
{
	int a;
	int b;
	int count;	 /* of the times at which both have a point */
	double corr; /* over those; NaN if either series does not vary there */
} Pair;

/* Of the times numbered from "first" up to, but not including, "end". */
extern Window *window_create(const Points *points, int first, int end);
extern Pair window_compare(const Window *window, int a, int b);

/* Says which two series are to be compared next, so that they can be on their way from memory. */
extern void window_prefetch(const Window *window, int next, int after_next);

/* Writes the standard form of a series that varies. */
extern void window_standardize(const Window *window, int series, float *form);

static inline bool
window_varies(const Window *window, int series)
{
	return window->profiles[series].scale > 0;
}

#endif
