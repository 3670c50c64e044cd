/*
 * samples.h
 *	  A series laid out on the grid of its step.
 */
#ifndef FOLD_SAMPLES_H
#define FOLD_SAMPLES_H

#include "series/bucket_rule.h"
#include "types/series.h"

#define SAMPLES_MAX_LENGTH 1000000

typedef struct Samples
{
	int length; /* in steps.  The first and the last have values */
	int count;	/* of the steps that have values */

	/* NaN in a gap.  Scaled, so that no square of one overflows or vanishes. */
	double *values;
	int exponent; /* the user's values are these times 2^exponent */

	/* Models work on the distance from the least value, lest a large offset swamp small changes. */
	double least;
	double range; /* 1 if all are equal */

	Oid time_type;
	BucketRule grid;
	int64 last_time;
} Samples;

/* The step is of the type of fold.bucket's width.  Returns NULL if no point has a finite value. */
extern Samples *samples_create(const Series *series, Oid time_type, Datum step, NullableDatum zone);

/* The time on the grid that follows one. */
extern int64 samples_time_after(const Samples *samples, int64 time);

#endif
