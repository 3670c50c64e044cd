/*
 * big.h
 *	  Exact binary numbers of any size, for finishing and encoding states.
 *
 * Every function returns a new number in temporary memory, so that formulas can be written as they
 * are read.  Sums of rows are not kept in this form; see wide.h.
 */
#ifndef FOLD_BIG_H
#define FOLD_BIG_H

#include "state/seam.h"

/* A digit holds a double's significand, and leaves an int64 room to put off carries. */
#define DIGIT_BITS 56
#define DIGIT_BYTES (DIGIT_BITS / 8)
#define DIGIT_MASK ((UINT64CONST(1) << DIGIT_BITS) - 1)

/* The greatest power of ten that fits a digit. */
#define DIGIT_DECIMALS 16

/*
 * sign * the sum of digits[i] * 2^(DIGIT_BITS * (low + i)).  The last digit is not zero, but the
 * first may be: a number that was computed from integers alone is "plain", with low = 0.
 */
typedef struct Big
{
	int sign; /* -1, 0 or 1 */
	int low;
	int count;
	uint64 digits[FLEXIBLE_ARRAY_MEMBER];
} Big;

/* Which digit holds the bit of value 2^exponent, and which of its bits is it? */
static inline int
digit_position(int exponent, int *shift)
{
	/* The bias makes the division round down.  It is far beyond any exponent in use. */
	const int bias = 1 << 20;
	uint32 biased = (uint32) (exponent + bias * DIGIT_BITS);

	*shift = (int) (biased % DIGIT_BITS);
	return (int) (biased / DIGIT_BITS) - bias;
}

extern const uint64 powers_of_ten[DIGIT_DECIMALS + 1];

/* To build a number: allocate digits, which start as zeroes, set them, and trim. */
extern Big *big_alloc(int sign, int low, int count);
extern Big *big_trim(Big *a);

extern Big *big_from_int64(int64 value);
extern Big *big_from_binary(uint64 significand, int exponent);

extern Big *big_add(const Big *a, const Big *b);
extern Big *big_sub(const Big *a, const Big *b);
extern Big *big_mul(const Big *a, const Big *b);
extern int big_compare_magnitudes(const Big *a, const Big *b);
extern uint64 big_leading_bits(const Big *a, int *exponent);

/* For plain numbers only. */
extern bool big_to_int64(const Big *a, int64 *result);
extern Big *big_mul_power_of_ten(const Big *a, int power);

/* These work in place, on the integer that the digits spell. */
extern void big_mul_add_digit(Big *a, uint64 factor, uint64 addend);
extern uint64 big_div_digit(Big *a, uint64 divisor);

#endif
