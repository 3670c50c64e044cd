/*
 * wide.h
 *	  An exact sum: a fixed-point number that keeps only the window of digits in use.
 *
 * The digits are signed and have bits to spare, so adding a term touches two or three of them and
 * carries nothing.  All zeroes is the number zero, and a Wide may be moved with memcpy().
 */
#ifndef FOLD_WIDE_H
#define FOLD_WIDE_H

#include "state/big.h"

/* Enough for the squares of any int8, and of doubles from about 1e-9 to 1e6, or 0.1 to 1e14. */
#define WIDE_INLINE_DIGITS 4

/* An int64 holds 128 full digits, but merging and carrying each need a little room. */
#define WIDE_MAX_LOAD 126

/* The sum of digits[i] * 2^(DIGIT_BITS * (low + i)). */
typedef struct Wide
{
	int16 low;
	int16 load; /* no digit's magnitude is above load * 2^DIGIT_BITS */
	int32 count;
	union
	{
		int64 inside[WIDE_INLINE_DIGITS];
		int64 *outside; /* if there are more */
	} digits;
} Wide;

extern void wide_make_room(Wide *sum, int position, int count, Arena arena);
extern void wide_add_big(Wide *sum, const Big *term, int sign, Arena arena);
extern void wide_merge(Wide *sum, const Wide *other, Arena arena);
extern Big *wide_value(const Wide *sum);

static inline int64 *
wide_digits(Wide *sum)
{
	return sum->count > WIDE_INLINE_DIGITS ? sum->digits.outside : sum->digits.inside;
}

/* Returns "count" digits from "position" up.  The caller may add one digit's worth to each. */
static inline int64 *
wide_reserve(Wide *sum, int position, int count, Arena arena)
{
	if (unlikely(position < sum->low || position + count > sum->low + sum->count ||
				 sum->load >= WIDE_MAX_LOAD))
		wide_make_room(sum, position, count, arena);
	sum->load++;
	return wide_digits(sum) + (position - sum->low);
}

/* Add sign * x. */
static inline void
wide_add_int64(Wide *sum, int64 x, int64 sign, Arena arena)
{
	int64 *digits = wide_reserve(sum, 0, 2, arena);

	digits[0] += sign * (x & (int64) DIGIT_MASK);
	digits[1] += sign * (x >> DIGIT_BITS);
}

/* Add sign * x. */
static inline void
wide_add_uint128(Wide *sum, uint128 x, int64 sign, Arena arena)
{
	int64 *digits = wide_reserve(sum, 0, 3, arena);

	digits[0] += sign * (int64) (x & DIGIT_MASK);
	digits[1] += sign * (int64) (x >> DIGIT_BITS & DIGIT_MASK);
	digits[2] += sign * (int64) (x >> 2 * DIGIT_BITS);
}

/* Add sign * a * 2^exponent, where a fits a digit. */
static inline void
wide_add_scaled(Wide *sum, uint64 a, int exponent, int64 sign, Arena arena)
{
	int shift;
	int64 *digits = wide_reserve(sum, digit_position(exponent, &shift), 2, arena);

	digits[0] += sign * (int64) (a << shift & DIGIT_MASK);
	digits[1] += sign * (int64) (a >> (DIGIT_BITS - shift));
}

/* Add sign * a * b * 2^exponent, where a and b each fit a digit. */
static inline void
wide_add_product(Wide *sum, uint64 a, uint64 b, int exponent, int64 sign, Arena arena)
{
	int shift;
	int64 *digits = wide_reserve(sum, digit_position(exponent, &shift), 3, arena);
	uint128 product = (uint128) a * b;
	uint64 low = (uint64) product & DIGIT_MASK;
	uint64 high = (uint64) (product >> DIGIT_BITS);

	digits[0] += sign * (int64) (low << shift & DIGIT_MASK);
	digits[1] += sign * (int64) (low >> (DIGIT_BITS - shift) | (high << shift & DIGIT_MASK));
	digits[2] += sign * (int64) (high >> (DIGIT_BITS - shift));
}

#endif
