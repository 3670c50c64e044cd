/*
 * projection.h
 *	  fold.projection: a series seen along random directions, in exact sums.
 *
 * A hash of a point's time gives it a weight of 1 or -1 in each dimension.  The state keeps the
 * points of weight 1 only: with the totals they tell the rest, for half of the additions.
 */
#ifndef FOLD_PROJECTION_H
#define FOLD_PROJECTION_H

#include "types/type.h"

#define PROJECTION_MIN_DIMENSIONS 16
#define PROJECTION_MAX_DIMENSIONS 1024
#define PROJECTION_DEFAULT_DIMENSIONS 64

typedef struct Subtotal
{
	int64 count;
	Wide sum;
} Subtotal;

typedef struct Projection
{
	int dimensions; /* means nothing while the state is empty */
	Subtotal all;
	Wide squares;
	Subtotal *positive; /* for each dimension */
} Projection;

/* False if the state has rows, and another number of dimensions. */
extern bool projection_shape(Projection *state, int dimensions, Arena arena);

/* Add a finite value, or remove it if sign is -1. */
extern void projection_add(Projection *state, uint64 time_hash, double x, int sign, Arena arena);

/* The rest are for possible states. */

/*
 * The projections of the series once it has a mean of 0 and a length of 1, in temporary memory.
 * NULL if it does not vary.
 */
extern double *projection_coordinates(const Projection *state);

/* Of the population.  There must be a row. */
extern double projection_stddev(const Projection *state);

/* A hash of the set of times, as far as the weights tell one from another. */
extern uint64 projection_times_hash(const Projection *state);

/* Of states with the same dimensions.  False if either series does not vary. */
extern bool projection_corr(const Projection *a, const Projection *b, double *result);

#endif
