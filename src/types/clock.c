/*
 * clock.c
 *	  The times that states hold.
 */
#include "c.h"

#include "datatype/timestamp.h"

#include "types/clock.h"

static const char *const clock_names[] = {
	[CLOCK_TIMESTAMPTZ] = "timestamptz",
	[CLOCK_TIMESTAMP] = "timestamp",
	[CLOCK_DATE] = "date",
	[CLOCK_INTEGER] = "integer",
};

const char *
clock_name(Clock clock)
{
	return clock_names[clock];
}

Clock
clock_read(Reader *reader)
{
	uint64 clock = codec_read_unsigned(reader);

	codec_require(reader, clock != CLOCK_OF_NO_ROWS && clock < lengthof(clock_names),
				  "The times are of an unknown type.");
	return (Clock) clock;
}

bool
clock_is_finite(Clock clock, int64 time)
{
	if (clock == CLOCK_INTEGER)
		return true;
	return clock == CLOCK_DATE ? IS_VALID_DATE(time) : IS_VALID_TIMESTAMP(time);
}

bool
clock_is_valid(Clock clock, int64 time)
{
	if (clock_is_finite(clock, time))
		return true;
	return clock == CLOCK_DATE ? time == PG_INT32_MIN || time == PG_INT32_MAX
							   : TIMESTAMP_NOT_FINITE(time);
}

void
clock_describe(Description *description, const char *key, Clock clock, int64 time)
{
	if (clock == CLOCK_INTEGER)
		describe_integer(description, key, time);
	else if (clock == CLOCK_DATE)
		describe_date(description, key, (int32) time);
	else if (clock == CLOCK_TIMESTAMP)
		describe_local_timestamp(description, key, time);
	else
		describe_timestamp(description, key, time);
}
