/*
 * ranking.h
 *	  The order of doubles, and where percentile_cont looks in it.
 */
#ifndef FOLD_RANKING_H
#define FOLD_RANKING_H

#include <math.h>

/* Keys run from that of -Infinity to that of NaN, which is one above Infinity's. */
#define KEY_OF_INFINITY INT64CONST(0x7FF0000000000000)
#define KEY_OF_NAN (KEY_OF_INFINITY + 1)
#define KEY_OF_MINUS_INFINITY (~KEY_OF_INFINITY)
#define KEY_OF_MINUS_ZERO INT64CONST(-1)

/*
 * An integer that sorts as PostgreSQL sorts the double.  There -0 and 0 are equal, and come in any
 * order; here -0 is first, so that no result depends on the order of rows.
 */
static inline int64
key_of_float(double x)
{
	int64 bits;

	memcpy(&bits, &x, sizeof(bits));
	return isnan(x) ? KEY_OF_NAN : bits ^ (bits >> 63 & PG_INT64_MAX);
}

static inline double
float_of_key(int64 key)
{
	int64 bits = key ^ (key >> 63 & PG_INT64_MAX);
	double x;

	memcpy(&x, &bits, sizeof(x));
	return key == KEY_OF_NAN ? NAN : x;
}

/* A quantile is "fraction" of the way from the value of one rank, counted from 0, to the next. */
typedef struct QuantilePlace
{
	int64 rank;
	bool between; /* if not, there may be no next value */
	double fraction;
} QuantilePlace;

/*
 * These two round where percentile_cont does, and so must not be rearranged: their results are to
 * have its very bits.
 */
static inline QuantilePlace
quantile_place(double q, int64 rows)
{
	double last = (double) (rows - 1);
	double rank = floor(q * last);

	/* Past 2^53 rows, "last" may have been rounded up. */
	if (rank == last)
		return (QuantilePlace){rows - 1, false, 0};
	return (QuantilePlace){(int64) rank, ceil(q * last) > rank, q * last - rank};
}

static inline double
quantile_interpolate(double low, double high, double fraction)
{
	return low + fraction * (high - low);
}

#endif
