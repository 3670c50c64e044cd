/*
 * moments.c
 *	  fold.stats: the count of some numbers, their exact sum and that of their squares.
 */
#include "c.h"

#include "types/moments.h"

static void
stats_merge(void *into, const void *from, int sign, Arena arena)
{
	Stats *state = into;
	const Stats *other = from;

	state->count = count_add(state->count, other->count, sign);
	for (int which = 0; other->sums.specials != NULL && which < NUM_SPECIALS; which++)
		specials_add(&state->sums.specials, which, sign * other->sums.specials->counts[which],
					 arena);
	wide_add_big(&state->sums.sum, wide_value(&other->sums.sum), sign, arena);
	wide_add_big(&state->sums.squares, wide_value(&other->sums.squares), sign, arena);
}

static void
stats_write(Writer *writer, const void *from)
{
	const Stats *state = from;

	codec_write_signed(writer, state->count);
	float_sums_write(writer, &state->sums, true);
}

static void
stats_read(Reader *reader, void *into, Arena arena)
{
	Stats *state = into;

	state->count = codec_read_signed(reader);
	float_sums_read(reader, &state->sums, true, arena);
}

static bool
stats_is_possible(const void *state)
{
	return ((const Stats *) state)->count >= 0;
}

static void
stats_describe(Description *description, const void *state)
{
	describe_integer(description, "count", ((const Stats *) state)->count);
}

const StateType stats_type = {
	.name = "stats",
	.tag = 16,
	.size = sizeof(Stats),
	.merge = stats_merge,
	.write = stats_write,
	.read = stats_read,
	.is_possible = stats_is_possible,
	.describe = stats_describe,
};
