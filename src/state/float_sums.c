/*
 * float_sums.c
 *	  The exact sum of doubles, and that of their squares.
 */
#include "c.h"

#include <math.h>

#include "state/float_sums.h"

/* x is a zero, an infinity or a NaN.  An ordinary zero is not special. */
Special
special_of_float(double x)
{
	if (isnan(x))
		return SPECIAL_NAN;
	if (isinf(x))
		return x > 0 ? SPECIAL_PLUS_INFINITY : SPECIAL_MINUS_INFINITY;
	return signbit(x) ? SPECIAL_MINUS_ZERO : SPECIAL_NONE;
}

void
float_sums_add_special(FloatSums *sums, double x, int sign, Arena arena)
{
	Special special = special_of_float(x);

	if (special != SPECIAL_NONE)
		specials_add(&sums->specials, special, sign, arena);
}

void
float_sums_merge(FloatSums *sums, const FloatSums *other, bool squares, Arena arena)
{
	specials_merge(&sums->specials, other->specials, arena);
	wide_merge(&sums->sum, &other->sum, arena);
	if (squares)
		wide_merge(&sums->squares, &other->squares, arena);
}

void
float_sums_write(Writer *writer, const FloatSums *sums, bool squares)
{
	specials_write(writer, sums->specials);
	codec_write_sum(writer, &sums->sum, FLOAT_RANGE);
	if (squares)
		codec_write_sum(writer, &sums->squares, range_of_products(FLOAT_RANGE));
}

void
float_sums_read(Reader *reader, FloatSums *sums, bool squares, Arena arena)
{
	specials_read(reader, &sums->specials, SPECIAL_MINUS_ZERO, arena);
	codec_read_sum(reader, &sums->sum, FLOAT_RANGE, arena);
	if (squares)
		codec_read_sum(reader, &sums->squares, range_of_products(FLOAT_RANGE), arena);
}

double
float_of_special(Special special)
{
	static const double values[NUM_SPECIALS] = {
		[SPECIAL_PLUS_INFINITY] = INFINITY,
		[SPECIAL_MINUS_INFINITY] = -INFINITY,
		[SPECIAL_NAN] = NAN,
		[SPECIAL_MINUS_ZERO] = -0.0,
	};

	Assert(special != SPECIAL_NONE);
	return values[special];
}
