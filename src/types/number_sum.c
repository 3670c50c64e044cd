/*
 * number_sum.c
 *	  An exact sum of products of Numbers, in which floats and decimals may be mixed.
 *
 * The sum is kept at the greatest scale of its terms, as a binary fraction.  That scale depends on
 * terms that may have cancelled, so the encoding has the least one that will do.
 */
#include "c.h"

#include "state/float_sums.h"
#include "types/number_sum.h"

#define MAX_SUM_SCALE (2 * NUMBER_MAX_SCALE)
#define ALL_SPECIALS ((1 << (SPECIAL_NAN + 1)) - 1)

/* A decimal digit is less than 10/3 bits, and trades for one binary place. */
static TermRange
range_at(int scale)
{
	return (TermRange){scale - MAX_SUM_SCALE - 8, (2 * NUMBER_MAX_WHOLE_DIGITS + scale) * 10 / 3};
}

/* Add term / 10^scale, and free the term. */
static void
add_term(NumberSum *sum, Big *term, int scale, Arena arena)
{
	if (scale > sum->scale)
	{
		Big *old = wide_value(&sum->scaled);

		wide_add_big(&sum->scaled, old, -1, arena);
		old = number_shift(old, scale - sum->scale);
		wide_add_big(&sum->scaled, old, 1, arena);
		seam_free(old);
		sum->scale = scale;
	}

	term = number_shift(term, sum->scale - scale);
	wide_add_big(&sum->scaled, term, 1, arena);
	seam_free(term);
}

/* Beside an infinity or NaN, only the sign of a finite number counts. */
static double
sign_or_special(const Number *number)
{
	double x = number_nearest(number);

	if (number->form == NUMBER_FLOAT && (x == 0 || !isfinite(x)))
		return x;
	return copysign(1, x);
}

/* Add a * b. */
void
number_sum_add(NumberSum *sum, const Number *a, const Number *b, Arena arena)
{
	if (!number_is_finite(a) || !number_is_finite(b))
	{
		double product = sign_or_special(a) * sign_or_special(b);
		Special infinity = product > 0 ? SPECIAL_PLUS_INFINITY : SPECIAL_MINUS_INFINITY;

		sum->specials |= 1 << (isnan(product) ? SPECIAL_NAN : infinity);
	}
	else if (a->form == NUMBER_FLOAT && b->form == NUMBER_FLOAT && sum->scale == 0)
	{
		FloatTerm x;
		FloatTerm y;

		if (float_term(number_nearest(a), &x) && float_term(number_nearest(b), &y))
			wide_add_product(&sum->scaled, x.significand, y.significand, x.exponent + y.exponent,
							 x.sign * y.sign, arena);
	}
	else
	{
		Big *x = number_scaled(a, a->scale);
		Big *y = number_scaled(b, b->scale);

		add_term(sum, big_mul(x, y), a->scale + b->scale, arena);
		seam_free(x);
		seam_free(y);
	}
}

void
number_sum_merge(NumberSum *sum, const NumberSum *other, Arena arena)
{
	sum->specials |= other->specials;
	if (sum->scale == other->scale)
		wide_merge(&sum->scaled, &other->scaled, arena);
	else
		add_term(sum, wide_value(&other->scaled), other->scale, arena);
}

double
number_sum_special(const NumberSum *sum)
{
	double result = 0;

	for (int which = 0; which <= SPECIAL_NAN; which++)
	{
		if (sum->specials & 1 << which)
			result += float_of_special(which);
	}
	return isnan(result) ? NAN : result;
}

Big *
number_sum_scaled(const NumberSum *sum, int scale)
{
	return number_shift(wide_value(&sum->scaled), scale - sum->scale);
}

/* 2^DIGIT_BITS leaves 1 when divided by five, so the sum of the digits tells. */
static bool
has_factor_five(const Big *a)
{
	uint64 remainder = 0;

	StaticAssertStmt(DIGIT_MASK % 5 == 0, "a digit's range must be 1 modulo 5");
	for (int i = 0; i < a->count; i++)
		remainder = (remainder + a->digits[i]) % 5;
	return remainder == 0;
}

void
number_sum_write(Writer *writer, const NumberSum *sum)
{
	Big *value = wide_value(&sum->scaled);
	int scale = sum->scale;

	/* A tenth is a fifth and a half, and only the fifth can fail to be a binary fraction. */
	for (; scale > 0 && has_factor_five(value); scale--)
	{
		big_div_digit(value, 5);
		seam_check_interrupts();
	}
	if (scale < sum->scale)
		value = big_mul(value, big_from_binary(1, scale - sum->scale));

	codec_write_unsigned(writer, sum->specials);
	codec_write_unsigned(writer, scale);
	codec_write_big(writer, value, range_at(scale));
	seam_free(value);
}

void
number_sum_read(Reader *reader, NumberSum *sum, Arena arena)
{
	uint64 specials = codec_read_unsigned(reader);
	uint64 scale = codec_read_unsigned(reader);
	Big *value;

	codec_require(reader, specials <= ALL_SPECIALS, "A special value is of an unknown kind.");
	codec_require(reader, scale <= MAX_SUM_SCALE, "A scale is out of range.");
	sum->specials = (int) specials;
	sum->scale = (int) scale;

	value = codec_read_big(reader, range_at(sum->scale));
	codec_require(reader, scale == 0 || !has_factor_five(value),
				  "A sum is not in its simplest form.");
	add_term(sum, value, sum->scale, arena);
}
