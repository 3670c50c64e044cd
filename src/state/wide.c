/*
 * wide.c
 *	  The less frequent work on an exact sum: widening, carrying, merging and reading it.
 */
#include "c.h"

#include "state/wide.h"

static inline const int64 *
const_digits(const Wide *sum)
{
	return wide_digits(unconstify(Wide *, sum));
}

/* Make the window include "count" digits from "position" up. */
static void
widen(Wide *sum, int position, int count, Arena arena)
{
	Wide old;
	int end;

	if (position >= sum->low && position + count <= sum->low + sum->count)
		return;

	/* An empty window has no place yet. */
	old = *sum;
	if (old.count == 0)
		old.low = (int16) position;
	end = Max(old.low + old.count, position + count);
	position = Min(old.low, position);
	count = end - position;

	if (count > WIDE_INLINE_DIGITS)
		sum->digits.outside = seam_alloc(arena, count * sizeof(int64));
	sum->low = (int16) position;
	sum->count = count;
	memset(wide_digits(sum), 0, count * sizeof(int64));
	memcpy(wide_digits(sum) + (old.low - position), wide_digits(&old), old.count * sizeof(int64));
	if (old.count > WIDE_INLINE_DIGITS)
		seam_free(old.digits.outside);
}

/*
 * Leave every digit within half a digit's range of zero.  That way a negative sum, too, needs no
 * digits above its own.
 */
static void
propagate_carries(Wide *sum, Arena arena)
{
	const int64 base = INT64CONST(1) << DIGIT_BITS;
	int64 *digits = wide_digits(sum);
	int64 carry = 0;

	for (int i = 0; i < sum->count; i++)
	{
		int64 digit = digits[i] + carry;

		carry = (digit + base / 2) >> DIGIT_BITS;
		digits[i] = digit - carry * base;
	}
	if (carry != 0)
	{
		widen(sum, sum->low + sum->count, 1, arena);
		wide_digits(sum)[sum->count - 1] = carry;
	}
	sum->load = 1;
}

/* The slow path of wide_reserve(). */
void
wide_make_room(Wide *sum, int position, int count, Arena arena)
{
	widen(sum, position, count, arena);
	if (sum->load >= WIDE_MAX_LOAD)
		propagate_carries(sum, arena);
}

/* Add sign * term. */
void
wide_add_big(Wide *sum, const Big *term, int sign, Arena arena)
{
	int64 factor = (int64) sign * term->sign;
	int64 *digits;

	if (term->sign == 0)
		return;

	digits = wide_reserve(sum, term->low, term->count, arena);
	for (int i = 0; i < term->count; i++)
		digits[i] += factor * (int64) term->digits[i];
}

void
wide_merge(Wide *sum, const Wide *other, Arena arena)
{
	const int64 *terms = const_digits(other);
	int64 *digits;

	if (other->count == 0)
		return;

	widen(sum, other->low, other->count, arena);
	if (sum->load + other->load > WIDE_MAX_LOAD)
		propagate_carries(sum, arena);

	digits = wide_digits(sum) + (other->low - sum->low);
	for (int i = 0; i < other->count; i++)
		digits[i] += terms[i];

	sum->load = (int16) (sum->load + other->load);
	if (sum->load > WIDE_MAX_LOAD)
		propagate_carries(sum, arena);
}

/* Write out the digits of value->sign * sum.  False if that is negative. */
static bool
write_magnitude(const Wide *sum, Big *value)
{
	const int64 *digits = const_digits(sum);
	int64 carry = 0;

	for (int i = 0; i < sum->count; i++)
	{
		carry += value->sign * digits[i];
		value->digits[i] = (uint64) carry & DIGIT_MASK;
		carry >>= DIGIT_BITS;
	}
	value->digits[sum->count] = (uint64) carry;
	return carry >= 0;
}

Big *
wide_value(const Wide *sum)
{
	Big *value = big_alloc(1, sum->low, sum->count + 1);

	if (!write_magnitude(sum, value))
	{
		value->sign = -1;
		write_magnitude(sum, value);
	}
	return big_trim(value);
}
