/*
 * float_sums.h
 *	  The exact sum of doubles, and that of their squares.
 *
 * A state with no use for the squares may end before them.  It passes squares = false, and they are
 * not touched.
 */
#ifndef FOLD_FLOAT_SUMS_H
#define FOLD_FLOAT_SUMS_H

#include <float.h>

#include "state/specials.h"

#define FLOAT_RANGE ((TermRange){DBL_MIN_EXP - DBL_MANT_DIG, DBL_MAX_EXP})

typedef struct FloatSums
{
	Specials *specials;
	Wide sum;
	Wide squares;
} FloatSums;

/* sign * significand * 2^exponent */
typedef struct FloatTerm
{
	int64 sign;
	uint64 significand;
	int exponent;
} FloatTerm;

extern Special special_of_float(double x);
extern void float_sums_add_special(FloatSums *sums, double x, int sign, Arena arena);
extern void float_sums_merge(FloatSums *sums, const FloatSums *other, bool squares, Arena arena);
extern void float_sums_write(Writer *writer, const FloatSums *sums, bool squares);
extern void float_sums_read(Reader *reader, FloatSums *sums, bool squares, Arena arena);
extern double float_of_special(Special special);

/* Take x apart.  False for zeroes, infinities and NaNs, which add nothing to a sum. */
static inline bool
float_term(double x, FloatTerm *term)
{
	const int fraction_bits = DBL_MANT_DIG - 1;
	const uint64 implicit_bit = UINT64CONST(1) << fraction_bits;
	uint64 bits;
	int biased;

	memcpy(&bits, &x, sizeof(bits));
	biased = (int) (bits >> fraction_bits & 0x7FF);
	term->sign = (int64) bits >> 63 | 1;
	term->significand = bits & (implicit_bit - 1);
	term->exponent = FLOAT_RANGE.low;
	if (unlikely(biased == 0 || biased == 0x7FF))
		return biased == 0 && term->significand != 0;

	term->significand |= implicit_bit;
	term->exponent += biased - 1;
	return true;
}

/* Add x, or remove it if sign is -1.  Returns what float_term() does. */
static pg_attribute_always_inline bool
float_sums_add(FloatSums *sums, double x, int sign, bool squares, FloatTerm *term, Arena arena)
{
	if (!float_term(x, term))
	{
		float_sums_add_special(sums, x, sign, arena);
		return false;
	}

	wide_add_scaled(&sums->sum, term->significand, term->exponent, sign * term->sign, arena);
	if (squares)
		wide_add_product(&sums->squares, term->significand, term->significand, 2 * term->exponent,
						 sign, arena);
	return true;
}

#endif
