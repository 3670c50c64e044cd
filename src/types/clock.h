/*
 * clock.h
 *	  The times that states hold: microseconds or days since 2000, or plain integers.
 */
#ifndef FOLD_CLOCK_H
#define FOLD_CLOCK_H

#include "state/codec.h"
#include "types/description.h"

/* What a state's times are.  These numbers are stored. */
typedef enum Clock
{
	CLOCK_OF_NO_ROWS = 0,
	CLOCK_TIMESTAMPTZ = 1,
	CLOCK_TIMESTAMP = 2,
	CLOCK_DATE = 3,
	CLOCK_INTEGER = 4,
} Clock;

extern const char *clock_name(Clock clock);
extern Clock clock_read(Reader *reader);
extern void clock_describe(Description *description, const char *key, Clock clock, int64 time);

/* A valid time may be infinite.  A finite one is valid. */
extern bool clock_is_valid(Clock clock, int64 time);
extern bool clock_is_finite(Clock clock, int64 time);

static inline void
clock_check_same(Clock a, Clock b)
{
	if (unlikely(a != b))
		seam_types_differ("times", clock_name(a), clock_name(b));
}

#endif
