/*
 * walk.h
 *	  What the window functions share as they walk along a partition.
 *
 * Like lag(), they follow the window's order and ignore its frame.  Each keeps what it needs of the
 * rows behind it, so a partition takes linear time and the server can let go of those rows.
 */
#ifndef FOLD_WALK_H
#define FOLD_WALK_H

#include <math.h>

#include "fmgr.h"
#include "windowapi.h"

/* Those that take a time have (x, ts, a length of time, ...). */
#define WALK_VALUE_ARG 0
#define WALK_TIME_ARG 1
#define WALK_LENGTH_ARG 2

/* The times that a partition has had.  All zeroes is none. */
typedef struct Walk
{
	Oid type;
	bool started;
	int direction; /* 1 or -1, once two times have differed */
	int64 time;	   /* the latest, as the type holds it */
} Walk;

/* Call this first for each row.  Returns the partition's own memory, which starts as zeroes. */
extern void *walk_begin_row(FunctionCallInfo fcinfo, Size size);

extern NullableDatum walk_argument(FunctionCallInfo fcinfo, int position);
extern Datum walk_parameter(FunctionCallInfo fcinfo, int position, const char *name);

/* Move on to a time.  False, and no move, if it is null or infinite.  Turning back is an error. */
extern bool walk_to(Walk *walk, FunctionCallInfo fcinfo, NullableDatum time);

/* Lengths of time are in microseconds, unless the times are integers. */
extern int128 walk_distance(const Walk *walk, int64 a, int64 b);
extern int128 walk_length(const Walk *walk, FunctionCallInfo fcinfo, Datum length,
						  const char *name);

/* A copy of an earlier row's value, good until the next is kept by this call in the query. */
extern Datum walk_keep_value(FunctionCallInfo fcinfo, Datum value);

/* The point at a fraction of the way from a to b.  It is exact at the ends, and cannot overflow. */
static inline double
walk_blend(double a, double b, double fraction)
{
	if (a == b || fraction == 0)
		return a;
	if (fraction == 1)
		return b;
	if (!isfinite(b - a))
		return a * (1 - fraction) + b * fraction;
	return a + (b - a) * fraction;
}

#endif
