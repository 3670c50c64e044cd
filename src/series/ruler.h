/*
 * ruler.h
 *	  Bucket edges on a line of integers: numbers, days, or the microseconds of a wall clock.
 */
#ifndef FOLD_RULER_H
#define FOLD_RULER_H

#include "common/int.h"

/*
 * The values of one bucket.  Both bounds are included, so that a bucket can reach the largest
 * value; a bound that int64 cannot hold is cut off.
 */
typedef struct BucketSpan
{
	int64 first;
	int64 last;
} BucketSpan;

typedef struct Ruler
{
	bool monthly; /* width and phase count months, not units */
	int64 width;
	int64 phase; /* the edge in [0, width); month 0 is January 2000 */

	/* In a monthly ruler, an edge lies lag_days and lag_units after day_of_month begins. */
	int64 units_per_day;
	int day_of_month; /* or the last day, in a month that is too short */
	int64 lag_days;
	int64 lag_units; /* less than a day */
} Ruler;

extern Ruler ruler_fixed(int64 width, int64 origin, int64 shift);
extern Ruler ruler_monthly(int32 months, int64 origin, int32 shift_months, int64 shift,
						   int64 units_per_day);
extern BucketSpan ruler_span(const Ruler *ruler, int64 value);

/* Division that rounds down, and its remainder.  The divisor is positive. */
static inline int64
floor_div(int64 a, int64 b)
{
	return a / b - (a % b < 0);
}

static inline int64
floor_mod(int64 a, int64 b)
{
	int64 remainder = a % b;

	return remainder < 0 ? remainder + b : remainder;
}

static inline int64
saturating_add(int64 a, int64 b)
{
	int64 sum;

	if (unlikely(pg_add_s64_overflow(a, b, &sum)))
		return b < 0 ? PG_INT64_MIN : PG_INT64_MAX;
	return sum;
}

#endif
