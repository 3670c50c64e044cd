/*
 * power_sums.c
 *	  Exact sums of the powers and products of binary and decimal numbers.
 *
 * An encoding has the least unit that leaves every sum a binary fraction.  It therefore depends on
 * the values alone, not on their types or scales, nor on rows that came and went.
 */
#include "c.h"

#include "state/spread.h"
#include "types/power_sums.h"

/* The greatest power of five that fits a digit. */
#define DIGIT_FIVES 24

/* Every number is less than two to this power.  A decimal digit is less than 10/3 bits. */
#define OPERAND_MAX_BITS (OPERAND_MAX_WHOLE_DIGITS * 10 / 3)

static uint64
power_of_five(int power)
{
	int half = power / 2;

	Assert(power >= 0 && power <= DIGIT_FIVES);
	return (powers_of_ten[half] >> half) * (powers_of_ten[power - half] >> (power - half));
}

static Big *
mul_power_of_five(const Big *a, int power)
{
	Big *product = big_alloc(a->sign, a->low, a->count + power / DIGIT_FIVES + 1);

	product->count = a->count;
	memcpy(product->digits, a->digits, a->count * sizeof(uint64));
	for (; power > 0; power -= DIGIT_FIVES)
	{
		seam_check_interrupts();
		big_mul_add_digit(product, power_of_five(Min(power, DIGIT_FIVES)), 0);
	}
	return product;
}

Big *
power_sums_scale(const PowerSums *state, const Big *a, int degree)
{
	return mul_power_of_five(a, degree * state->fives);
}

Big *
operand_numerator(const Operand *operand)
{
	Big *numerator;

	if (operand->big != NULL)
		return operand->big;
	numerator = big_from_binary(operand->term.significand, operand->term.exponent);
	numerator->sign *= (int) operand->term.sign;
	return numerator;
}

/* Add sign * other * 5^power. */
static void
add_multiple(Wide *sum, const Big *other, int power, int sign, Arena arena)
{
	Big *multiple = mul_power_of_five(other, power);

	wide_add_big(sum, multiple, sign, arena);
	seam_free(multiple);
}

static void
raise_unit(const SumsShape *shape, PowerSums *state, int fives, Arena arena)
{
	if (fives <= state->fives)
		return;

	for (int i = 0; i < shape->nsums; i++)
	{
		Big *old = wide_value(&state->sums[i]);

		wide_add_big(&state->sums[i], old, -1, arena);
		add_multiple(&state->sums[i], old, shape->terms[i].degree * (fives - state->fives), 1,
					 arena);
		seam_free(old);
	}
	state->fives = fives;
}

static void
align_operand(Operand *operand, int fives)
{
	FloatTerm *term = &operand->term;
	int power = fives - operand->fives;
	Big *old;

	operand->fives = fives;
	if (power == 0 || (operand->big == NULL && term->significand == 0))
		return;

	if (operand->big == NULL && power <= DIGIT_FIVES)
	{
		/* A float's trailing zeroes make room. */
		int zeroes = __builtin_ctzll(term->significand);
		uint128 product = (uint128) (term->significand >> zeroes) * power_of_five(power);

		if (product <= DIGIT_MASK)
		{
			term->significand = (uint64) product;
			term->exponent += zeroes;
			return;
		}
	}

	old = operand_numerator(operand);
	operand->big = mul_power_of_five(old, power);
	seam_free(old);
}

void
power_sums_align(const SumsShape *shape, PowerSums *state, Operand *operands, int count,
				 Arena arena)
{
	for (int i = 0; i < count; i++)
		raise_unit(shape, state, operands[i].fives, arena);
	for (int i = 0; i < count; i++)
		align_operand(&operands[i], state->fives);
}

/* The slow path of power_sums_add().  It leaves no garbage, since a batch has many rows. */
void
power_sums_add_big(const SumsShape *shape, PowerSums *state, const Operand *row, int sign,
				   Arena arena)
{
	Big *values[MAX_VARIABLES];

	for (int i = 0; i < shape->nvariables; i++)
		values[i] = operand_numerator(&row[i]);

	for (int i = 0; i < shape->nsums; i++)
	{
		const Monomial *term = &shape->terms[i];
		Big *product = values[term->last];

		for (int degree = 1; degree < term->degree; degree++)
		{
			Big *factor = product;

			product = big_mul(factor, values[term->first]);
			if (degree > 1)
				seam_free(factor);
		}
		wide_add_big(&state->sums[i], product, sign, arena);
		if (term->degree > 1)
			seam_free(product);
	}

	for (int i = 0; i < shape->nvariables; i++)
		seam_free(values[i]);
}

void
power_sums_merge(const SumsShape *shape, PowerSums *state, const PowerSums *other, int sign,
				 Arena arena)
{
	state->count = count_add(state->count, other->count, sign);
	for (int i = 0; i < shape->nvariables; i++)
	{
		for (int which = 0; other->specials[i] != NULL && which < NUM_SPECIALS; which++)
			specials_add(&state->specials[i], which,
						 count_add(0, other->specials[i]->counts[which], sign), arena);
	}

	raise_unit(shape, state, other->fives, arena);
	for (int i = 0; i < shape->nsums; i++)
	{
		int power = shape->terms[i].degree * (state->fives - other->fives);

		if (power == 0 && sign > 0)
			wide_merge(&state->sums[i], &other->sums[i], arena);
		else
		{
			Big *value = wide_value(&other->sums[i]);

			add_multiple(&state->sums[i], value, power, sign, arena);
			seam_free(value);
		}
	}
}

static bool
is_multiple(const Big *a, uint64 divisor)
{
	uint64 remainder = 0;

	for (int i = a->count - 1; i >= 0; i--)
		remainder = (uint64) (((uint128) remainder << DIGIT_BITS | a->digits[i]) % divisor);
	return remainder == 0;
}

/* Take "step" fives out of the unit of these sums, if that leaves them binary fractions. */
static bool
lower_unit(const SumsShape *shape, Big **values, int step)
{
	seam_check_interrupts();
	for (int i = 0; i < shape->nsums; i++)
	{
		if (!is_multiple(values[i], power_of_five(shape->terms[i].degree * step)))
			return false;
	}
	for (int i = 0; i < shape->nsums; i++)
		big_div_digit(values[i], power_of_five(shape->terms[i].degree * step));
	return true;
}

/* Returns the fives of the least unit, and the sums in that unit. */
static int
lowest_terms(const SumsShape *shape, const PowerSums *state, Big **values)
{
	const int stride = DIGIT_FIVES / 4; /* no degree is higher */
	int fives = state->fives;

	for (int i = 0; i < shape->nsums; i++)
		values[i] = wide_value(&state->sums[i]);
	while (fives >= stride && lower_unit(shape, values, stride))
		fives -= stride;
	while (fives > 0 && lower_unit(shape, values, 1))
		fives--;
	return fives;
}

/* A five is less than 7/3 bits. */
static TermRange
range_of_term(const Monomial *term, int fives)
{
	return (TermRange){term->degree * -OPERAND_MAX_SCALE,
					   term->degree * (OPERAND_MAX_BITS + fives * 7 / 3 + 1)};
}

void
power_sums_write(const SumsShape *shape, Writer *writer, const PowerSums *state)
{
	Big *values[MAX_SUMS];
	int fives = lowest_terms(shape, state, values);

	codec_write_signed(writer, state->count);
	codec_write_unsigned(writer, fives);
	for (int i = 0; i < shape->nvariables; i++)
		specials_write(writer, state->specials[i]);
	for (int i = 0; i < shape->nsums; i++)
	{
		codec_write_big(writer, values[i], range_of_term(&shape->terms[i], fives));
		seam_free(values[i]);
	}
}

void
power_sums_read(const SumsShape *shape, Reader *reader, PowerSums *state, Arena arena)
{
	Big *values[MAX_SUMS];
	uint64 fives;

	state->count = codec_read_signed(reader);
	fives = codec_read_unsigned(reader);
	codec_require(reader, fives <= OPERAND_MAX_SCALE, "The scale is out of range.");
	state->fives = (int) fives;
	for (int i = 0; i < shape->nvariables; i++)
		specials_read(reader, &state->specials[i], SPECIAL_MINUS_ZERO, arena);
	for (int i = 0; i < shape->nsums; i++)
		codec_read_sum(reader, &state->sums[i], range_of_term(&shape->terms[i], state->fives),
					   arena);

	codec_require(reader, fives == 0 || lowest_terms(shape, state, values) == state->fives,
				  "The sums are not in their lowest terms.");
}

int64
power_sums_finite(const PowerSums *state, int variable)
{
	int64 count = state->count;

	for (int which = 0; which <= SPECIAL_NAN; which++)
		count -= specials_count(state->specials[variable], which);
	return count;
}

/* Could that many numbers add up to it?  If so for two states, their merged state can be read. */
static bool
is_within_reach(const PowerSums *state, const Big *sum, int degree, int64 count)
{
	Big *limit;

	if (count > 0 && (sum->low + sum->count) * DIGIT_BITS <= OPERAND_MAX_BITS)
		return true;
	limit = power_sums_scale(state, big_from_binary(count, degree * OPERAND_MAX_BITS), degree);
	return big_compare_magnitudes(sum, limit) <= 0;
}

bool
power_sums_are_possible(const SumsShape *shape, const PowerSums *state)
{
	Big *sums[MAX_VARIABLES] = {NULL};

	for (int i = 0; i < shape->nvariables; i++)
	{
		if (!specials_are_possible(state->specials[i], state->count))
			return false;
	}

	for (int i = 0; i < shape->nsums; i++)
	{
		const Monomial *term = &shape->terms[i];
		int64 n = Min(power_sums_finite(state, term->first), power_sums_finite(state, term->last));
		Big *sum = wide_value(&state->sums[i]);

		if (!is_within_reach(state, sum, term->degree, n))
			return false;

		/* A variable's sum is listed before that of its squares. */
		if (term->degree == 1)
			sums[term->last] = sum;
		else if (term->degree == 2 && term->first == term->last)
		{
			int spread_sign = joint_spread(n, sums[term->last], sums[term->last], sum)->sign;

			if (spread_sign < 0 || (spread_sign > 0 && n == 1))
				return false;
		}
	}
	return true;
}
