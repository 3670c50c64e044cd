/*
 * candle.c
 *	  The state of fold.candle.
 */
#include "c.h"

#include "state/rounding.h"
#include "types/candle.h"

#define TAG_CANDLE 25

static inline bool
precedes(const Tick *a, const Tick *b)
{
	if (a->time != b->time)
		return a->time < b->time;
	if (a->has_seq != b->has_seq)
		return a->has_seq;
	if (a->seq != b->seq)
		return a->seq < b->seq;
	return a->price < b->price;
}

void
candle_add_tick(Candle *state, Clock clock, const Tick *tick)
{
	if (state->clock == CLOCK_OF_NO_ROWS)
	{
		state->clock = clock;
		state->open = state->close = *tick;
		state->high = state->low = tick->price;
		return;
	}
	clock_check_same(state->clock, clock);

	if (precedes(tick, &state->open))
		state->open = *tick;
	if (precedes(&state->close, tick))
		state->close = *tick;
	state->high = Max(state->high, tick->price);
	state->low = Min(state->low, tick->price);
}

void
candle_add_volume(Candle *state, const Number *price, const Number *volume, Arena arena)
{
	Number one = number_of_float(1);

	state->has_volume = true;
	number_sum_add(&state->volume, volume, &one, arena);
	number_sum_add(&state->turnover, volume, price, arena);
}

static void
candle_merge(void *into, const void *from, int sign, Arena arena)
{
	Candle *state = into;
	const Candle *other = from;

	Assert(sign == 1);
	if (other->clock == CLOCK_OF_NO_ROWS)
		return;

	candle_add_tick(state, other->clock, &other->open);
	candle_add_tick(state, other->clock, &other->close);
	state->high = Max(state->high, other->high);
	state->low = Min(state->low, other->low);
	if (other->has_volume)
	{
		state->has_volume = true;
		number_sum_merge(&state->volume, &other->volume, arena);
		number_sum_merge(&state->turnover, &other->turnover, arena);
	}
}

/* A row with a volume is in the sums.  Any other shows only if it is at one of the four edges. */
static bool
candle_removal_matters(const void *of, const void *removed_rows)
{
	const Candle *state = of;
	const Candle *removed = removed_rows;

	if (removed->clock == CLOCK_OF_NO_ROWS)
		return false;
	return removed->has_volume || state->clock != removed->clock ||
		   !precedes(&state->open, &removed->open) || !precedes(&removed->close, &state->close) ||
		   removed->high >= state->high || removed->low <= state->low;
}

/* Prices are written as steps up from the low, and the second time as a step from the first. */
static void
write_tick(Writer *writer, const Tick *tick, int64 low)
{
	codec_write_unsigned(writer, (uint64) tick->price - (uint64) low);
	codec_write_unsigned(writer, tick->has_seq);
	if (tick->has_seq)
		codec_write_signed(writer, tick->seq);
}

static void
candle_write(Writer *writer, const void *from)
{
	const Candle *state = from;

	if (state->clock == CLOCK_OF_NO_ROWS)
		return;

	codec_write_unsigned(writer, state->clock);
	codec_write_signed(writer, state->open.time);
	codec_write_unsigned(writer, (uint64) state->close.time - (uint64) state->open.time);
	codec_write_signed(writer, state->low);
	codec_write_unsigned(writer, (uint64) state->high - (uint64) state->low);
	write_tick(writer, &state->open, state->low);
	write_tick(writer, &state->close, state->low);
	codec_write_unsigned(writer, state->has_volume);
	if (state->has_volume)
	{
		number_sum_write(writer, &state->volume);
		number_sum_write(writer, &state->turnover);
	}
}

static int64
read_step(Reader *reader, int64 from, int64 limit)
{
	uint64 step = codec_read_unsigned(reader);

	codec_require(reader, from <= limit && step <= (uint64) limit - (uint64) from,
				  "A time or a price is out of range.");
	return (int64) ((uint64) from + step);
}

static bool
read_flag(Reader *reader)
{
	uint64 flag = codec_read_unsigned(reader);

	codec_require(reader, flag <= 1, "A flag is neither 0 nor 1.");
	return flag == 1;
}

static void
read_tick(Reader *reader, Tick *tick, const Candle *state)
{
	tick->price = read_step(reader, state->low, state->high);
	tick->has_seq = read_flag(reader);
	if (tick->has_seq)
		tick->seq = codec_read_signed(reader);
}

static void
candle_read(Reader *reader, void *into, Arena arena)
{
	Candle *state = into;

	state->clock = clock_read(reader);
	state->open.time = codec_read_signed(reader);
	state->close.time = read_step(reader, state->open.time, PG_INT64_MAX);
	state->low = codec_read_signed(reader);
	state->high = read_step(reader, state->low, KEY_OF_NAN);
	codec_require(reader,
				  clock_is_valid(state->clock, state->open.time) &&
					  clock_is_valid(state->clock, state->close.time) &&
					  state->low >= KEY_OF_MINUS_INFINITY,
				  "A time or a price is out of range.");

	read_tick(reader, &state->open, state);
	read_tick(reader, &state->close, state);
	codec_require(reader, !precedes(&state->close, &state->open),
				  "The candle closes before it opens.");

	state->has_volume = read_flag(reader);
	if (state->has_volume)
	{
		number_sum_read(reader, &state->volume, arena);
		number_sum_read(reader, &state->turnover, arena);
	}
}

static Outcome
round_ratio(Big *dividend, Big *divisor, double *result)
{
	dividend->sign *= divisor->sign;
	divisor->sign = 1;
	*result = round_quotient(dividend, divisor);
	return isfinite(*result) ? OUTCOME_VALUE : OUTCOME_OVERFLOW;
}

Outcome
candle_volume(const Candle *state, double *result)
{
	int scale = state->volume.scale;

	if (!state->has_volume)
		return OUTCOME_NULL;
	if (state->volume.specials != 0)
	{
		*result = number_sum_special(&state->volume);
		return OUTCOME_VALUE;
	}
	return round_ratio(number_sum_scaled(&state->volume, scale),
					   number_shift(big_from_int64(1), scale), result);
}

Outcome
candle_vwap(const Candle *state, double *result)
{
	int scale = Max(state->volume.scale, state->turnover.scale);
	Big *volume = number_sum_scaled(&state->volume, scale);

	/* A volume that is not finite makes a turnover that is not, and their quotient NaN. */
	if (state->volume.specials != 0)
		*result = NAN;
	else if (volume->sign == 0)
		return OUTCOME_NULL;
	else if (state->turnover.specials != 0)
		*result = volume->sign * number_sum_special(&state->turnover);
	else
		return round_ratio(number_sum_scaled(&state->turnover, scale), volume, result);
	return OUTCOME_VALUE;
}

static void
describe_result(Description *description, const char *key, const Candle *state,
				Outcome (*read)(const Candle *state, double *result))
{
	double result;

	if (read(state, &result) == OUTCOME_NULL)
		describe_null(description, key);
	else
		describe_float(description, key, result);
}

static void
candle_describe(Description *description, const void *from)
{
	const Candle *state = from;

	if (state->clock == CLOCK_OF_NO_ROWS)
		return;

	clock_describe(description, "open_time", state->clock, state->open.time);
	clock_describe(description, "close_time", state->clock, state->close.time);
	describe_float(description, "open", float_of_key(state->open.price));
	describe_float(description, "high", float_of_key(state->high));
	describe_float(description, "low", float_of_key(state->low));
	describe_float(description, "close", float_of_key(state->close.price));
	describe_result(description, "volume", state, candle_volume);
	describe_result(description, "vwap", state, candle_vwap);
}

const StateType candle_type = {
	.name = "candle",
	.tag = TAG_CANDLE,
	.size = sizeof(Candle),
	.merge = candle_merge,
	.write = candle_write,
	.read = candle_read,
	.describe = candle_describe,
	.removal_matters = candle_removal_matters,
};
