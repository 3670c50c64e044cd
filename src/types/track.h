/*
 * track.h
 *	  The state of fold.time_weighted and fold.counter: sums over the links between neighbouring
 *	  points.
 *
 * Which points are neighbours is known only when all have come, since the next may fall between any
 * two.  So a track keeps its pieces apart until it is condensed into one, whose inner points are
 * then gone.  SQL values and stores hold condensed tracks; history and work in progress do not.
 */
#ifndef FOLD_TRACK_H
#define FOLD_TRACK_H

#include "types/clock.h"
#include "types/number_sum.h"
#include "types/type.h"

/* What a link adds to the sum.  These numbers are stored. */
typedef enum Link
{
	LINK_LOCF = 1,	  /* the earlier value times the duration */
	LINK_LINEAR = 2,  /* the sum of both values times the duration: twice the area */
	LINK_COUNTER = 3, /* the earlier value, if the later is less: what a reset has lost */
} Link;

/* Points are ordered by time, then by value.  Times are finite, and so are a counter's values. */
typedef struct Point
{
	int64 time;
	Number value; /* never -0 */
} Point;

/* Points that are taken to have no other among them. */
typedef struct Stretch
{
	int64 count;
	int64 resets;
	Point first;
	Point last;
	NumberSum sum;
} Stretch;

typedef struct Piece
{
	Point first;
	const Stretch *stretch; /* NULL if that is its only point */
} Piece;

typedef struct Track
{
	Clock clock;
	Link link;
	int npieces;
	int capacity;
	Piece *pieces; /* in order of arrival */

	/*
	 * The pieces joined, for as long as each has come at one end of the others.  That spares the
	 * sort, which a running window would otherwise do for each row.
	 */
	Stretch whole;
	bool scattered;
} Track;

extern const char *link_name(Link link);
extern void track_check_alike(const Track *track, Clock clock, Link link);
extern void track_add_point(Track *track, Clock clock, Link link, const Point *point, Arena arena);

static inline bool
is_reset(const Point *earlier, const Point *later)
{
	return number_compare(&later->value, &earlier->value) < 0;
}

#endif
