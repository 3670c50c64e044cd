/*
 * zone.c
 *	  Buckets whose edges are on the wall clock of a time zone.
 *
 * Rounding the wall time down and converting it back goes wrong near a clock change, where a wall
 * time names two instants or none.  Instead we define which instants are edges, without regard to
 * any value, and search for the edges on either side of the value.  So buckets tile the time line
 * whatever the zone does.
 *
 * An instant is an edge if the clock then shows one of the ruler's edges, or jumps forward over
 * one.  For widths of a day or more, only the first time counts: an hour that is repeated is two
 * hours, but a day whose midnight is repeated is still one day.
 */
#include "postgres.h"

#include "series/zone.h"

/*
 * No zone is this far from UTC, not even a POSIX-style one, which can be a week away.  It can be
 * added to any finite timestamp without overflow.
 */
#define OFFSET_LIMIT (8 * USECS_PER_DAY)

#define UNIX_TO_POSTGRES_SECS ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

#define NEVER PG_INT64_MAX

/* A stretch of time in which the clock runs evenly. */
typedef struct Stretch
{
	int64 offset;	   /* wall time minus UTC */
	TimestampTz until; /* the next clock change, or NEVER */
} Stretch;

static Stretch
stretch_at(const pg_tz *zone, TimestampTz instant)
{
	pg_time_t second = floor_div(instant, USECS_PER_SEC) + UNIX_TO_POSTGRES_SECS;
	pg_time_t change;
	long offset = 0;
	long next_offset;
	int is_dst;
	int found = 0;

	/*
	 * At the very second of the last change in its table, the server reports that none follows,
	 * even where it goes on to extrapolate them.  So ask about the next second too.
	 */
	for (pg_time_t probe = second; found == 0 && probe <= second + 1; probe++)
		found =
			pg_next_dst_boundary(&probe, &offset, &is_dst, &change, &next_offset, &is_dst, zone);
	if (found < 0)
		elog(ERROR, "could not find the next clock change");

	if (found == 0 || change - UNIX_TO_POSTGRES_SECS >= END_TIMESTAMP / USECS_PER_SEC)
		return (Stretch){offset * USECS_PER_SEC, NEVER};
	return (Stretch){offset * USECS_PER_SEC, (change - UNIX_TO_POSTGRES_SECS) * USECS_PER_SEC};
}

Timestamp
zone_wall_time(const pg_tz *zone, TimestampTz instant)
{
	return instant + stretch_at(zone, instant).offset;
}

/* PG_INT64_MAX if the clock does not change after the instant. */
TimestampTz
zone_next_change(const pg_tz *zone, TimestampTz instant)
{
	return stretch_at(zone, instant).until;
}

/* The latest wall time that the clock has shown, up to and including this instant. */
static Timestamp
latest_wall_time(const pg_tz *zone, TimestampTz instant)
{
	Stretch stretch = stretch_at(zone, instant - 2 * OFFSET_LIMIT);
	Timestamp latest = PG_INT64_MIN;

	while (stretch.until <= instant)
	{
		latest = Max(latest, stretch.until - 1 + stretch.offset);
		stretch = stretch_at(zone, stretch.until);
	}
	return Max(latest, instant + stretch.offset);
}

/* The first instant at which the clock shows this wall time or a later one. */
static TimestampTz
first_reached(const pg_tz *zone, Timestamp wall)
{
	TimestampTz from = saturating_add(wall, -OFFSET_LIMIT);

	for (;;)
	{
		Stretch stretch = stretch_at(zone, from);
		TimestampTz shown = saturating_add(wall, -stretch.offset);

		if (shown < stretch.until || stretch.until == NEVER)
			return Max(shown, from);
		from = stretch.until;
	}
}

/* Does the clock, as it changes, land on an edge or jump forward over one? */
static bool
change_is_edge(const pg_tz *zone, const Ruler *ruler, TimestampTz change)
{
	Timestamp left = zone_wall_time(zone, change - 1) + 1;
	Timestamp landed = zone_wall_time(zone, change);

	return ruler_span(ruler, landed).first >= Min(left, landed);
}

/* The last edge at or before an instant, counting repeated ones. */
static TimestampTz
edge_at_or_before(const pg_tz *zone, const Ruler *ruler, TimestampTz instant)
{
	for (;;)
	{
		int64 offset = stretch_at(zone, instant).offset;
		TimestampTz edge = ruler_span(ruler, instant + offset).first - offset;
		TimestampTz change = stretch_at(zone, edge).until;
		TimestampTz next;

		if (change > instant)
			return edge;

		/* The clock has changed since then.  Go on from its last change. */
		while ((next = stretch_at(zone, change).until) <= instant)
			change = next;
		if (change_is_edge(zone, ruler, change))
			return change;
		instant = change - 1;
	}
}

/* The first edge after an instant, counting repeated ones. */
static TimestampTz
edge_after(const pg_tz *zone, const Ruler *ruler, TimestampTz instant)
{
	for (;;)
	{
		Stretch stretch = stretch_at(zone, instant);
		Timestamp last = ruler_span(ruler, instant + stretch.offset).last;
		TimestampTz edge = saturating_add(last, 1 - stretch.offset);

		if (edge < stretch.until || stretch.until == NEVER)
			return edge;
		if (change_is_edge(zone, ruler, stretch.until))
			return stretch.until;
		instant = stretch.until;
	}
}

/* The instants in the bucket of this one.  The bounds can lie outside the range of timestamps. */
BucketSpan
zone_span(const pg_tz *zone, const Ruler *ruler, TimestampTz instant)
{
	BucketSpan wall;

	if (!ruler->monthly && ruler->width < USECS_PER_DAY)
		return (BucketSpan){edge_at_or_before(zone, ruler, instant),
							edge_after(zone, ruler, instant) - 1};

	wall = ruler_span(ruler, latest_wall_time(zone, instant));
	return (BucketSpan){first_reached(zone, wall.first),
						first_reached(zone, saturating_add(wall.last, 1)) - 1};
}
