/*
 * decimal.c
 *	  Between PostgreSQL's numeric and exact integers.
 *
 * Sums are computed here, but the divisions and roots are left to the server, whose choice of a
 * result's scale we must match.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "state/decimal.h"
#include "state/spread.h"

#define GROUP_DIGITS 4
#define GROUP_BASE 10000

/*
 * No header describes a stored numeric, but pg_upgrade keeps its layout from changing.  The top two
 * bits of its first word select a form.  A long form has the scale in the rest of that word, and
 * the weight, which is one less than the number of whole groups, in the next.  The same constants
 * give the sign in the binary send and receive format.
 */
#define FORM_MASK 0xC000
#define FORM_POSITIVE 0x0000
#define FORM_NEGATIVE 0x4000
#define FORM_SHORT 0x8000 /* then a sign bit, 6 bits of scale, and 7 of signed weight */
#define FORM_SPECIAL 0xC000

#define WORD_NAN 0xC000
#define WORD_PLUS_INFINITY 0xD000
#define WORD_MINUS_INFINITY 0xF000

static inline uint16
word_at(const char *words, int i)
{
	uint16 word;

	memcpy(&word, words + i * sizeof(uint16), sizeof(uint16));
	return word;
}

/* The numeric may have a short header, but must not be compressed or external. */
inline void
decimal_unpack(const struct varlena *numeric, Decimal *decimal)
{
	const char *words = VARDATA_ANY(numeric);
	uint16 first = word_at(words, 0);
	int header_words = 1;

	*decimal = (Decimal){.special = SPECIAL_NONE};
	switch (first & FORM_MASK)
	{
		case FORM_SPECIAL:
			if (first == WORD_PLUS_INFINITY)
				decimal->special = SPECIAL_PLUS_INFINITY;
			else if (first == WORD_MINUS_INFINITY)
				decimal->special = SPECIAL_MINUS_INFINITY;
			else
				decimal->special = SPECIAL_NAN;
			break;
		case FORM_SHORT:
			decimal->sign = first & 0x2000 ? -1 : 1;
			decimal->scale = first >> 7 & 0x3F;
			decimal->whole_groups = (first & 0x3F) - (first & 0x40) + 1;
			break;
		default:
			decimal->sign = first & FORM_NEGATIVE ? -1 : 1;
			decimal->scale = first & ~FORM_MASK;
			decimal->whole_groups = (int16) word_at(words, 1) + 1;
			header_words = 2;
			break;
	}
	decimal->groups = words + header_words * sizeof(uint16);
	decimal->stored_groups = (int) (VARSIZE_ANY_EXHDR(numeric) / sizeof(uint16)) - header_words;
}

/* Made of the weight and the first two groups.  It never falls as the numeric rises. */
int32
decimal_rough_key(const struct varlena *numeric)
{
	const int32 per_weight = GROUP_BASE * GROUP_BASE;
	const int weights = PG_INT32_MAX / per_weight;
	Decimal decimal;
	int weight;

	decimal_unpack(numeric, &decimal);
	if (decimal.special != SPECIAL_NONE)
		return decimal.special == SPECIAL_MINUS_INFINITY ? -PG_INT32_MAX : PG_INT32_MAX;

	weight = decimal.whole_groups + weights / 2;
	if (decimal.stored_groups == 0 || weight < 0)
		return 0;
	if (weight >= weights)
		return decimal.sign * PG_INT32_MAX;
	return decimal.sign * (weight * per_weight + word_at(decimal.groups, 0) * GROUP_BASE +
						   (decimal.stored_groups > 1 ? word_at(decimal.groups, 1) : 0));
}

/* The number of digits in the coefficient, counting the leading zeroes of its first group. */
static inline int
coefficient_length(const Decimal *decimal)
{
	return decimal->whole_groups * GROUP_DIGITS + decimal->scale;
}

/* The value of "length" digits of the coefficient, from the start of a group. */
static inline uint64
coefficient_digits(const Decimal *decimal, int group, int length)
{
	uint64 value = 0;

	for (; length > 0; length -= GROUP_DIGITS, group++)
	{
		uint32 digits = group < decimal->stored_groups ? word_at(decimal->groups, group) : 0;

		if (length >= GROUP_DIGITS)
			value = value * GROUP_BASE + digits;
		else
			value = value * powers_of_ten[length] +
					digits / (uint32) powers_of_ten[GROUP_DIGITS - length];
	}
	return value;
}

/* False if the coefficient may not fit. */
bool
decimal_small_coefficient(const Decimal *decimal, int64 *coefficient)
{
	int length = coefficient_length(decimal);

	if (length > 18)
		return false;
	*coefficient = decimal->sign * (int64) coefficient_digits(decimal, 0, length);
	return true;
}

Big *
decimal_coefficient(const Decimal *decimal)
{
	int length = Max(coefficient_length(decimal), 0);
	Big *coefficient = big_alloc(decimal->sign, 0, length / DIGIT_DECIMALS + 1);

	coefficient->count = 0;
	for (int done = 0; done < length; done += DIGIT_DECIMALS)
	{
		int step = Min(length - done, DIGIT_DECIMALS);

		big_mul_add_digit(coefficient, powers_of_ten[step],
						  coefficient_digits(decimal, done / GROUP_DIGITS, step));
	}
	return big_trim(coefficient);
}

/* Have the server build a numeric.  The groups are given least significant first. */
static Datum
receive_numeric(uint16 sign, int scale, int weight, const uint16 *groups, int count)
{
	StringInfoData message;
	Datum result;

	initStringInfo(&message);
	enlargeStringInfo(&message, (4 + count) * (int) sizeof(uint16));
	pq_writeint16(&message, count);
	pq_writeint16(&message, weight);
	pq_writeint16(&message, sign);
	pq_writeint16(&message, scale);
	while (count > 0)
		pq_writeint16(&message, groups[--count]);

	result = DirectFunctionCall3(numeric_recv, PointerGetDatum(&message),
								 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	pfree(message.data);
	return result;
}

Datum
decimal_of_special(Special special)
{
	static const uint16 words[] = {
		[SPECIAL_PLUS_INFINITY] = WORD_PLUS_INFINITY,
		[SPECIAL_MINUS_INFINITY] = WORD_MINUS_INFINITY,
		[SPECIAL_NAN] = WORD_NAN,
	};

	return receive_numeric(words[special], 0, 0, NULL, 0);
}

/*
 * coefficient / 10^scale.  Only a sum of squares can have more decimals than a numeric.  It loses
 * them, which is harmless: the quotient that it is wanted for is rounded to far fewer.
 */
static Datum
make_numeric(const StateAggregate *agg, const Big *coefficient, int scale)
{
	const int groups_per_step = DIGIT_DECIMALS / GROUP_DIGITS;
	int fraction_groups = (scale + GROUP_DIGITS - 1) / GROUP_DIGITS;
	int excess_groups = Max(fraction_groups - (DECIMAL_MAX_SCALE + 1) / GROUP_DIGITS, 0);
	int64 small;
	Big *rest;
	uint16 *groups;
	int count = 0;

	if (scale == 0 && big_to_int64(coefficient, &small))
		return NumericGetDatum(int64_to_numeric(small));

	/* A binary digit is a little more than one step's worth. */
	rest = big_mul_power_of_ten(coefficient, fraction_groups * GROUP_DIGITS - scale);
	groups = palloc(2 * sizeof(uint16) * groups_per_step * rest->count);
	while (rest->sign != 0)
	{
		uint64 digits = big_div_digit(rest, powers_of_ten[DIGIT_DECIMALS]);

		for (int i = 0; i < groups_per_step; i++, digits /= GROUP_BASE)
			groups[count++] = digits % GROUP_BASE;
	}
	while (count > 0 && groups[count - 1] == 0)
		count--;

	if ((count - fraction_groups) * GROUP_DIGITS > DECIMAL_MAX_WHOLE_DIGITS)
		state_result_overflows(agg, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE);
	excess_groups = Min(excess_groups, count);
	return receive_numeric(coefficient->sign < 0 ? FORM_NEGATIVE : FORM_POSITIVE,
						   Min(scale, DECIMAL_MAX_SCALE), count - fraction_groups - 1,
						   groups + excess_groups, count - excess_groups);
}

static Datum
with_scale(Datum numeric, int scale)
{
	return DirectFunctionCall2(numeric_round, numeric, Int32GetDatum(scale));
}

/* A standard deviation has the scale of its variance. */
static Datum
root_of_variance(Datum variance)
{
	Datum root = DirectFunctionCall1(numeric_sqrt, variance);
	Decimal wanted;
	Decimal got;
	int safe_scale;

	decimal_unpack((struct varlena *) DatumGetPointer(variance), &wanted);
	decimal_unpack((struct varlena *) DatumGetPointer(root), &got);
	if (got.scale == wanted.scale)
		return root;

	/*
	 * sqrt() chose more decimals, and rounding again could go the wrong way.  But a root r cannot
	 * be nearer to a tie than 10^(-2 * scale) / 10r, so with this many it does not.
	 */
	safe_scale = 2 * wanted.scale + Max(got.whole_groups, 0) * GROUP_DIGITS + 2;
	root = DirectFunctionCall1(numeric_sqrt, with_scale(variance, safe_scale));
	return with_scale(root, wanted.scale);
}

/*
 * The numeric result of agg for enough finite rows, from the sums of their coefficients at the
 * given scale.  "squares" is not needed for a sum or an average.
 */
Datum
decimal_finish(const StateAggregate *agg, int64 count, const Big *sum, const Big *squares,
			   int scale)
{
	Big *dividend;
	Datum variance;

	if (agg->result == RESULT_SUM)
		return make_numeric(agg, sum, scale);
	if (agg->result == RESULT_AVG)
		return DirectFunctionCall2(numeric_div, make_numeric(agg, sum, scale),
								   NumericGetDatum(int64_to_numeric(count)));

	/* PostgreSQL gives equal rows a variance of plain 0, whatever their scale. */
	dividend = spread(count, sum, squares);
	if (dividend->sign == 0)
		return NumericGetDatum(int64_to_numeric(0));

	variance = DirectFunctionCall2(numeric_div, make_numeric(agg, dividend, 2 * scale),
								   make_numeric(agg, spread_divisor(count, is_of_sample(agg)), 0));
	return is_stddev(agg) ? root_of_variance(variance) : variance;
}
