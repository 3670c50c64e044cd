/*
 * builtin.c
 *	  The sums that the states of PostgreSQL's own aggregates are made of, as StateTypes.
 *
 * Their kinds need the server, but only to wrap these in a Datum.  They merge but do not subtract.
 */
#include "c.h"

#include "fuzz.h"
#include "state/float_sums.h"
#include "state/integer_sums.h"
#include "state/rounding.h"
#include "state/spread.h"

typedef struct Floats
{
	int64 count;
	FloatSums sums;
} Floats;

static bool
always(const void *state, const void *removed)
{
	return true;
}

static bool
has_variance(int64 count, const Wide *sum, const Wide *squares)
{
	Big *total = wide_value(sum);

	return count > 0 && joint_spread(count, total, total, wide_value(squares))->sign >= 0;
}

static void
finish(int64 count, const Wide *sum, const Wide *squares)
{
	Big *total = wide_value(sum);

	round_to_float4(total);
	round_quotient(total, big_from_int64(count));
	round_root_of_quotient(spread(count, total, wide_value(squares)), spread_divisor(count, false));
}

static void
integers_merge(void *state, const void *other, int sign, Arena arena)
{
	integer_sums_merge(state, other, true, arena);
}

static void
integers_write(Writer *writer, const void *state)
{
	integer_sums_write(writer, state, true, INT64_RANGE);
}

static void
integers_read(Reader *reader, void *state, Arena arena)
{
	integer_sums_read(reader, state, true, INT64_RANGE, arena);
}

static void
integers_describe(Description *description, const void *from)
{
	const IntegerSums *state = from;

	if (has_variance(state->count, &state->sum, &state->squares))
		finish(state->count, &state->sum, &state->squares);
}

static void
floats_merge(void *into, const void *from, int sign, Arena arena)
{
	Floats *state = into;
	const Floats *other = from;

	state->count = count_add(state->count, other->count, 1);
	float_sums_merge(&state->sums, &other->sums, true, arena);
}

static void
floats_write(Writer *writer, const void *from)
{
	const Floats *state = from;

	codec_write_signed(writer, state->count);
	float_sums_write(writer, &state->sums, true);
}

static void
floats_read(Reader *reader, void *into, Arena arena)
{
	Floats *state = into;

	state->count = codec_read_signed(reader);
	float_sums_read(reader, &state->sums, true, arena);
}

static void
floats_describe(Description *description, const void *from)
{
	const Floats *state = from;

	if (has_variance(state->count, &state->sums.sum, &state->sums.squares))
		finish(state->count, &state->sums.sum, &state->sums.squares);
}

static const StateType integers_type = {
	.name = "integer sums",
	.tag = TAG_INTEGER_STATS,
	.size = sizeof(IntegerSums),
	.merge = integers_merge,
	.write = integers_write,
	.read = integers_read,
	.describe = integers_describe,
	.removal_matters = always,
};

static const StateType floats_type = {
	.name = "float sums",
	.tag = TAG_FLOAT_STATS,
	.size = sizeof(Floats),
	.merge = floats_merge,
	.write = floats_write,
	.read = floats_read,
	.describe = floats_describe,
	.removal_matters = always,
};

const StateType *const builtin_types[] = {&integers_type, &floats_type, NULL};
