/*
 * match.h
 *	  Whether a view's keys and states suffice for a query.
 */
#ifndef FOLD_MATCH_H
#define FOLD_MATCH_H

#include "rewrite/ways.h"

/* Expressions are over a row of the view's store. */
typedef struct Match
{
	const Offer *offer;
	const Bucketing *bucketing;
	List *conditions;
	List *keys;	  /* one for each of the question's */
	List *ways;	  /* one for each of its aggregates */
	List *values; /* and a List for each */

	/* The view serves just for the buckets that lie wholly within these. */
	List *bounds; /* Conditions on the column of its timeline */
	int64 since;  /* in microseconds, for a date too */

	int64 groups; /* for the caller's use */
} Match;

/* With "ways", no others will do.  Returns NULL and a reason if the view does not suffice. */
extern Match *match_offer(const Question *question, const Offer *offer, List *ways,
						  const char **reason);

static inline bool
match_is_ranged(const Match *match)
{
	return match->bounds != NIL || match->since != PG_INT64_MIN;
}

#endif
