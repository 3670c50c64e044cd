/*
 * number.c
 *	  The exact value of a float, an integer or a numeric.
 *
 * A few bytes can describe a number of thousands of digits, such as 1e-16383, and a state has many
 * numbers.  So temporary memory is freed here as soon as it has served.
 */
#include "c.h"

#include "state/float_sums.h"
#include "state/rounding.h"
#include "types/number.h"

/* Every integer up to this one is a double. */
#define MAX_WHOLE_FLOAT (INT64CONST(1) << DBL_MANT_DIG)

/* What is nearer to zero than ten to the minus this rounds to it. */
#define UNDERFLOW_DECIMALS 324

/* In an encoding, what comes first.  A decimal adds twice its scale. */
#define CODE_FLOAT 0
#define CODE_SHORT 1
#define CODE_LONG 2

/* A decimal digit is less than 10/3 bits. */
#define LONG_RANGE ((TermRange){0, (NUMBER_MAX_WHOLE_DIGITS + NUMBER_MAX_SCALE) * 10 / 3})

static size_t
big_size(const Big *a)
{
	return offsetof(Big, digits) + a->count * sizeof(uint64);
}

static Big *
copy_big(const Big *a, void *memory)
{
	return memcpy(memory, a, big_size(a));
}

Big *
number_shift(Big *a, int power)
{
	int low = a->low;
	Big *product;

	if (power == 0)
		return a;

	/* Where the point is makes no difference to the digits. */
	a->low = 0;
	product = big_mul_power_of_ten(a, power);
	product->low = low;
	seam_free(a);
	return product;
}

/* The scale must be no less than the number's own. */
Big *
number_scaled(const Number *number, int scale)
{
	const Big *big = number->coefficient.big;
	FloatTerm term;
	Big *value;

	if (number->form == NUMBER_SHORT)
		value = big_from_int64(number->coefficient.small);
	else if (number->form == NUMBER_LONG)
		value = copy_big(big, seam_alloc_temporary(big_size(big)));
	else if (!float_term(number_nearest(number), &term))
		value = big_from_int64(0);
	else
	{
		value = big_from_binary(term.significand, term.exponent);
		value->sign = (int) term.sign;
	}
	return number_shift(value, scale - number->scale);
}

/* For numbers with the same key, of which one at least is a decimal. */
int
number_compare_exactly(const Number *a, const Number *b)
{
	int scale = Max(a->scale, b->scale);
	int sign = a->key < 0 ? -1 : 1;
	Big *x;
	Big *y;
	int order;

	if (a->form == NUMBER_SHORT && b->form == NUMBER_SHORT && a->scale == b->scale)
		return (a->coefficient.small > b->coefficient.small) -
			   (a->coefficient.small < b->coefficient.small);
	if (!number_is_finite(a) || !number_is_finite(b))
		return number_is_finite(a) ? -sign : sign;

	x = number_scaled(a, scale);
	y = number_scaled(b, scale);
	order = sign * big_compare_magnitudes(x, y);
	seam_free(x);
	seam_free(y);
	return order;
}

/* Give a decimal its key, and make it a double if it is one. */
static Number
round_decimal(Number decimal)
{
	Big *dividend = number_scaled(&decimal, decimal.scale);
	Number nearest = number_of_float(dividend->sign * 0.0);

	if (decimal.scale - dividend->count * (DIGIT_DECIMALS + 1) < UNDERFLOW_DECIMALS)
	{
		Big *divisor = number_shift(big_from_int64(1), decimal.scale);

		nearest = number_of_float(round_quotient(dividend, divisor));
		seam_free(divisor);
	}
	seam_free(dividend);

	decimal.key = nearest.key;
	return number_compare_exactly(&decimal, &nearest) == 0 ? nearest : decimal;
}

/* coefficient / 10^scale */
Number
number_of_decimal(int64 coefficient, int scale)
{
	Number decimal = {.form = NUMBER_SHORT};
	int64 divisor;

	for (; scale > 0 && coefficient % 10 == 0; scale--)
		coefficient /= 10;
	decimal.scale = scale;
	decimal.coefficient.small = coefficient;
	if (coefficient < -MAX_WHOLE_FLOAT || coefficient > MAX_WHOLE_FLOAT || scale > DIGIT_DECIMALS)
		return round_decimal(decimal);

	/* Both operands are doubles, so this rounds once; and not at all if the fives cancel. */
	divisor = (int64) powers_of_ten[scale];
	decimal.key = key_of_float((double) coefficient / (double) divisor);
	return coefficient % (divisor >> scale) == 0 ? (Number){.key = decimal.key} : decimal;
}

/* The same for a plain coefficient of any size, which the result may take over. */
Number
number_of_long_decimal(Big *coefficient, int scale)
{
	int64 small;

	for (int step = DIGIT_DECIMALS; step > 0;)
	{
		Big *quotient = copy_big(coefficient, seam_alloc_temporary(big_size(coefficient)));

		if (step <= scale && big_div_digit(quotient, powers_of_ten[step]) == 0)
		{
			copy_big(quotient, coefficient);
			scale -= step;
		}
		else
			step /= 4;
		seam_free(quotient);
	}

	if (big_to_int64(coefficient, &small))
		return number_of_decimal(small, scale);
	return round_decimal((Number){0, NUMBER_LONG, scale, {.big = coefficient}});
}

/* A copy that lasts as long as the arena, or until it is released. */
Number
number_keep(const Number *number, Arena arena)
{
	Number copy = *number;

	if (copy.form == NUMBER_LONG)
		copy.coefficient.big =
			copy_big(copy.coefficient.big, seam_alloc(arena, big_size(copy.coefficient.big)));
	return copy;
}

void
number_release(const Number *number)
{
	if (number->form == NUMBER_LONG)
		seam_free(number->coefficient.big);
}

/* Whole doubles are encoded as decimals, which is shorter. */
static uint64
code_of(const Number *number)
{
	double x = number_nearest(number);

	if (number->form != NUMBER_FLOAT)
		return 2 * number->scale + (number->form == NUMBER_SHORT ? CODE_SHORT : CODE_LONG);
	if (x == floor(x) && fabs(x) <= (double) MAX_WHOLE_FLOAT && number->key != KEY_OF_MINUS_ZERO)
		return CODE_SHORT;
	return CODE_FLOAT;
}

void
number_write(Writer *writer, const Number *number, int64 previous)
{
	uint64 code = code_of(number);

	codec_write_unsigned(writer, code);
	if (code == CODE_FLOAT)
		codec_write_unsigned(writer, (uint64) number->key - (uint64) previous);
	else if (number->form == NUMBER_FLOAT)
		codec_write_signed(writer, (int64) number_nearest(number));
	else if (number->form == NUMBER_SHORT)
		codec_write_signed(writer, number->coefficient.small);
	else
		codec_write_big(writer, number->coefficient.big, LONG_RANGE);
}

Number
number_read(Reader *reader, int64 previous)
{
	uint64 code = codec_read_unsigned(reader);
	int scale = (int) ((code - 1) / 2);
	Number number;

	codec_require(reader, code <= 2 * NUMBER_MAX_SCALE + CODE_LONG, "A scale is out of range.");
	if (code == CODE_FLOAT)
	{
		uint64 step = codec_read_unsigned(reader);

		codec_require(reader, step <= (uint64) KEY_OF_NAN - (uint64) previous,
					  "A value is out of range.");
		number = (Number){.key = (int64) ((uint64) previous + step)};
	}
	else if (code % 2 == CODE_SHORT)
		number = number_of_decimal(codec_read_signed(reader), scale);
	else
		number = number_of_long_decimal(codec_read_big(reader, LONG_RANGE), scale);

	codec_require(reader, code_of(&number) == code, "A value is not in its simplest form.");
	return number;
}

/* A decimal is shown with all its digits. */
void
number_describe(Description *description, const char *key, const Number *number)
{
	Big *rest;
	size_t size;
	char *text;
	char *start;

	if (number->form == NUMBER_FLOAT)
	{
		describe_float(description, key, number_nearest(number));
		return;
	}

	rest = number_scaled(number, number->scale);
	size = (rest->count + 1) * (DIGIT_DECIMALS + 1) + sizeof("-e-16383");
	text = seam_alloc_temporary(size);
	start = text + size - sizeof("e-16383");
	snprintf(start, sizeof("e-16383"), "e-%d", number->scale);
	while (rest->sign != 0)
	{
		uint64 digits = big_div_digit(rest, powers_of_ten[DIGIT_DECIMALS]);

		for (int i = 0; i < DIGIT_DECIMALS && (digits > 0 || rest->sign != 0); i++, digits /= 10)
			*--start = (char) ('0' + digits % 10);
	}
	if (number->key < 0)
		*--start = '-';

	describe_number(description, key, start);
	seam_free(text);
	seam_free(rest);
}
