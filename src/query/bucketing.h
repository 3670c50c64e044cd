/*
 * bucketing.h
 *	  Where the edges of a bucket expression lie.
 */
#ifndef FOLD_BUCKETING_H
#define FOLD_BUCKETING_H

#include "nodes/primnodes.h"
#include "pgtime.h"

#include "series/ruler.h"

/* What becomes of a bucket when the clock changes. */
typedef enum ClockRule
{
	CLOCK_SHOWN,	 /* it has all instants that show one of its wall times: AT TIME ZONE */
	CLOCK_REACHED,	 /* it begins when the clock first reaches it: fold.bucket, of a day or more */
	CLOCK_REPEATED,	 /* it begins whenever the clock shows its start: a shorter fold.bucket */
	CLOCK_TRUNCATED, /* it is the instant, less the wall time's excess: a short date_trunc */
} ClockRule;

/*
 * Values have the same key if they are in the same bucket, and the key is itself a time in that
 * bucket.  Times and dates alike are measured in microseconds.
 */
typedef struct Bucketing
{
	Oid column_type;
	Oid key_type;
	bool is_identity; /* every value is a bucket */
	Ruler ruler;
	const pg_tz *zone; /* on whose clock the ruler lies; NULL if on the column's own values */
	ClockRule rule;
	bool awaits_ruler; /* within bucketing.c: the key is the wall time of an inner bucket */
	int64 since;	   /* nothing is known of earlier values */

	/* These convert between instants and wall times, and are NULL where that is not needed. */
	Const *key_zone;	/* if the key is a wall time, but has been an instant */
	Const *column_zone; /* if the column is a wall time, and was made an instant */
} Bucketing;

/* "function" is that of a Timeline.  NULL if we cannot tell. */
extern Bucketing *bucketing_of(const Expr *function);

/* The same buckets, as ranges of the key's type instead of the column's. */
extern Bucketing bucketing_of_keys(const Bucketing *bucketing);

/* A value of the column's type that is in the key's bucket. */
extern Expr *bucketing_member(const Bucketing *bucketing, Expr *key);

#endif
