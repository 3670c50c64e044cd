/*
 * share.h
 *	  What a range of time holds of a track's area, or of a counter's increase.
 */
#ifndef FOLD_SHARE_H
#define FOLD_SHARE_H

#include "types/track.h"

typedef struct Share
{
	/* The amount is their quotient, unless "special" is an infinity or NaN. */
	Big *dividend;
	Big *divisor;
	double special;

	uint64 duration;	/* of the part of the range that lies between points */
	const Point *point; /* the last one within the range, if any */
} Share;

/*
 * The tracks are condensed and alike, or NULL if they have no points.  Those of "own" are in the
 * range, those of "previous" before it, and those of "next" from its end on.
 */
extern Share share_of_range(const Track *own, int64 since, int64 until, const Track *previous,
							const Track *next);

/* These round once.  The first gives amount * factor / divisor, where neither is zero. */
extern double share_scaled(const Share *share, uint128 factor, uint128 divisor);
extern double share_mean(const Share *share);

static inline bool
share_is_known(const Share *share)
{
	return share->duration > 0 || share->point != NULL;
}

#endif
