/*
 * big.c
 *	  Exact binary numbers of any size.
 *
 * Most have two to eight digits, so the schoolbook methods are also the fastest.
 */
#include "c.h"

#include "state/big.h"

const uint64 powers_of_ten[DIGIT_DECIMALS + 1] = {
	UINT64CONST(1),
	UINT64CONST(10),
	UINT64CONST(100),
	UINT64CONST(1000),
	UINT64CONST(10000),
	UINT64CONST(100000),
	UINT64CONST(1000000),
	UINT64CONST(10000000),
	UINT64CONST(100000000),
	UINT64CONST(1000000000),
	UINT64CONST(10000000000),
	UINT64CONST(100000000000),
	UINT64CONST(1000000000000),
	UINT64CONST(10000000000000),
	UINT64CONST(100000000000000),
	UINT64CONST(1000000000000000),
	UINT64CONST(10000000000000000),
};

static inline uint64
digit_at(const Big *a, int position)
{
	int i = position - a->low;

	return i >= 0 && i < a->count ? a->digits[i] : 0;
}

Big *
big_alloc(int sign, int low, int count)
{
	Big *a = seam_alloc_temporary(offsetof(Big, digits) + count * sizeof(uint64));

	a->sign = sign;
	a->low = low;
	a->count = count;
	memset(a->digits, 0, count * sizeof(uint64));
	return a;
}

Big *
big_trim(Big *a)
{
	while (a->count > 0 && a->digits[a->count - 1] == 0)
		a->count--;
	if (a->count == 0)
		a->sign = a->low = 0;
	return a;
}

Big *
big_from_int64(int64 value)
{
	Big *a = big_from_binary(value < 0 ? -(uint64) value : (uint64) value, 0);

	if (value < 0)
		a->sign = -1;
	return a;
}

/* significand * 2^exponent */
Big *
big_from_binary(uint64 significand, int exponent)
{
	int shift;
	Big *a = big_alloc(1, digit_position(exponent, &shift), 3);
	uint128 bits = (uint128) significand << shift;

	a->digits[0] = (uint64) bits & DIGIT_MASK;
	a->digits[1] = (uint64) (bits >> DIGIT_BITS) & DIGIT_MASK;
	a->digits[2] = (uint64) (bits >> 2 * DIGIT_BITS);
	return big_trim(a);
}

int
big_compare_magnitudes(const Big *a, const Big *b)
{
	int low = Min(a->low, b->low);

	for (int position = Max(a->low + a->count, b->low + b->count) - 1; position >= low; position--)
	{
		uint64 x = digit_at(a, position);
		uint64 y = digit_at(b, position);

		if (x != y)
			return x < y ? -1 : 1;
	}
	return 0;
}

/* a + b_sign * |b| */
static Big *
add_signed(const Big *a, const Big *b, int b_sign)
{
	int low = Min(a->low, b->low);
	int count = Max(a->low + a->count, b->low + b->count) + 1 - low;
	Big *sum = big_alloc(big_compare_magnitudes(a, b) >= 0 ? a->sign : b_sign, low, count);
	int64 a_factor = (int64) a->sign * sum->sign;
	int64 b_factor = (int64) b_sign * sum->sign;
	int64 carry = 0;

	for (int i = 0; i < count; i++)
	{
		carry += a_factor * (int64) digit_at(a, low + i) + b_factor * (int64) digit_at(b, low + i);
		sum->digits[i] = (uint64) carry & DIGIT_MASK;
		carry >>= DIGIT_BITS;
	}
	return big_trim(sum);
}

Big *
big_add(const Big *a, const Big *b)
{
	return add_signed(a, b, b->sign);
}

Big *
big_sub(const Big *a, const Big *b)
{
	return add_signed(a, b, -b->sign);
}

Big *
big_mul(const Big *a, const Big *b)
{
	Big *product = big_alloc(a->sign * b->sign, a->low + b->low, a->count + b->count);

	for (int i = 0; i < a->count; i++)
	{
		uint64 *row = product->digits + i;
		uint64 factor = a->digits[i];
		uint64 carry = 0;
		int count = b->count;

		for (int j = 0; j < count; j++)
		{
			uint128 term = (uint128) factor * b->digits[j] + (row[j] + carry);

			row[j] = (uint64) term & DIGIT_MASK;
			carry = (uint64) (term >> DIGIT_BITS);
		}
		row[count] = carry;
	}
	return big_trim(product);
}

/* The first 64 bits of a number other than zero: |a| is result * 2^exponent, rounded down. */
uint64
big_leading_bits(const Big *a, int *exponent)
{
	int top = a->low + a->count - 1;
	uint128 bits = digit_at(a, top);
	int zeroes = __builtin_clzll((uint64) bits);

	/* Three digits are enough, and of the third only its first byte. */
	bits = bits << 64 | digit_at(a, top - 1) << 8 | digit_at(a, top - 2) >> (DIGIT_BITS - 8);
	*exponent = top * DIGIT_BITS - zeroes;
	return (uint64) (bits >> (64 - zeroes));
}

/* False if it does not fit. */
bool
big_to_int64(const Big *a, int64 *result)
{
	int128 value;

	Assert(a->low == 0);
	if (a->count > 2)
		return false;
	value = a->sign * ((int128) digit_at(a, 1) << DIGIT_BITS | digit_at(a, 0));
	*result = (int64) value;
	return *result == value;
}

Big *
big_mul_power_of_ten(const Big *a, int power)
{
	Big *product = big_alloc(a->sign, 0, a->count + power / DIGIT_DECIMALS + 1);

	Assert(a->low == 0 && power >= 0);
	product->count = a->count;
	memcpy(product->digits, a->digits, a->count * sizeof(uint64));
	for (; power > 0; power -= DIGIT_DECIMALS)
		big_mul_add_digit(product, powers_of_ten[Min(power, DIGIT_DECIMALS)], 0);
	return product;
}

/* The caller must have allocated room for one more digit. */
void
big_mul_add_digit(Big *a, uint64 factor, uint64 addend)
{
	uint64 carry = addend;

	for (int i = 0; i < a->count; i++)
	{
		uint128 term = (uint128) a->digits[i] * factor + carry;

		a->digits[i] = (uint64) term & DIGIT_MASK;
		carry = (uint64) (term >> DIGIT_BITS);
	}
	if (carry != 0)
		a->digits[a->count++] = carry;
}

/* Returns the remainder. */
uint64
big_div_digit(Big *a, uint64 divisor)
{
	uint64 remainder = 0;

	for (int i = a->count - 1; i >= 0; i--)
	{
		uint128 dividend = (uint128) remainder << DIGIT_BITS | a->digits[i];

		a->digits[i] = (uint64) (dividend / divisor);
		remainder = (uint64) dividend - a->digits[i] * divisor;
	}
	big_trim(a);
	return remainder;
}
