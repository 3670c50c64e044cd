/*
 * rounding.c
 *	  From exact numbers to floating point, rounding once.
 *
 * No long division is needed.  The operands' leading bits give an estimate of at least 56 bits that
 * is less than one unit from the truth.  Multiplying back then tells whether the truth is below the
 * estimate, at it or above it.  The points where rounding to 53 bits changes direction are whole
 * units, so that is all there is to know.
 */
#include "c.h"

#include <float.h>
#include <math.h>

#include "state/rounding.h"

typedef struct FloatFormat
{
	int precision;
	int least_exponent; /* the least subnormal number is two to this power */
	double greatest;
} FloatFormat;

static const FloatFormat single_format = {FLT_MANT_DIG, FLT_MIN_EXP - FLT_MANT_DIG, FLT_MAX};
static const FloatFormat double_format = {DBL_MANT_DIG, DBL_MIN_EXP - DBL_MANT_DIG, DBL_MAX};

/* Round a number that is on the given side (-1, 0 or 1) of estimate * 2^exponent. */
static double
round_estimate(uint64 estimate, int exponent, int side, const FloatFormat *format)
{
	/* In halves of a unit, an odd value stands for all that lies between its neighbours. */
	uint64 halves = 2 * estimate + side;
	int length = 64 - __builtin_clzll(halves);
	int dropped = Max(length - format->precision, format->least_exponent - (exponent - 1));
	uint64 kept;
	uint64 rest;
	uint64 tie;
	double result;

	if (dropped > length)
		return 0.0;

	kept = halves >> dropped;
	rest = halves - (kept << dropped);
	tie = UINT64CONST(1) << (dropped - 1);
	if (rest > tie || (rest == tie && kept % 2 == 1))
		kept++;

	result = ldexp((double) kept, exponent - 1 + dropped);
	return result > format->greatest ? INFINITY : result;
}

static double
round_number(const Big *a, const FloatFormat *format)
{
	int exponent;
	uint64 estimate;
	int side;

	if (a->sign == 0)
		return 0.0;

	estimate = big_leading_bits(a, &exponent) >> 8;
	exponent += 8;
	side = big_compare_magnitudes(a, big_from_binary(estimate, exponent));
	return a->sign * round_estimate(estimate, exponent, side, format);
}

float4
round_to_float4(const Big *a)
{
	return (float4) round_number(a, &single_format);
}

float8
round_to_float8(const Big *a)
{
	return round_number(a, &double_format);
}

/* |a| / b is result * 2^exponent, give or take five units.  The result has 63 or 64 bits. */
static uint64
estimate_quotient(const Big *a, const Big *b, int *exponent)
{
	int a_exponent;
	int b_exponent;
	uint128 dividend = (uint128) big_leading_bits(a, &a_exponent) << 63;
	uint64 divisor = big_leading_bits(b, &b_exponent);

	*exponent = a_exponent - b_exponent - 63;
	return (uint64) (dividend / divisor);
}

float8
round_quotient(const Big *a, const Big *b)
{
	int exponent;
	uint64 estimate;
	int side;

	Assert(b->sign > 0);
	if (a->sign == 0)
		return 0.0;

	/* Rounding seven bits away leaves an error of little more than half a unit. */
	estimate = ((estimate_quotient(a, b, &exponent) >> 6) + 1) >> 1;
	exponent += 7;
	side = big_compare_magnitudes(a, big_mul(big_from_binary(estimate, exponent), b));
	return a->sign * round_estimate(estimate, exponent, side, &double_format);
}

float8
round_root_of_quotient(const Big *a, const Big *b)
{
	int exponent;
	int shift;
	uint64 quotient;
	uint64 estimate;
	Big *root;
	int side;

	Assert(b->sign > 0);
	if (a->sign == 0)
		return 0.0;

	/* Widen the quotient until its root has 56 bits and its exponent is even. */
	quotient = estimate_quotient(a, b, &exponent);
	shift = exponent % 2 == 0 ? 48 : 49;
	exponent = (exponent - shift) / 2;

	/* The hardware gets 52 of those bits right, and one step of Newton's method the rest. */
	estimate = (uint64) sqrt((double) quotient * (double) (UINT64CONST(1) << shift));
	estimate = (estimate + (uint64) (((uint128) quotient << shift) / estimate) + 1) / 2;

	root = big_from_binary(estimate, exponent);
	side = big_compare_magnitudes(a, big_mul(big_mul(root, root), b));
	return round_estimate(estimate, exponent, side, &double_format);
}
