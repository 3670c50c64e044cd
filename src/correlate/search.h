/*
 * search.h
 *	  Finding the pairs of series that are correlated.
 */
#ifndef FOLD_SEARCH_H
#define FOLD_SEARCH_H

#include "correlate/window.h"

#define NO_TARGET (-1)

typedef struct Search
{
	double min_corr;
	bool absolute; /* is it the correlation's magnitude that counts? */
	int min_points;
	bool exact;			 /* no pair may be missed */
	int target;			 /* the series that every pair must have, and has as its "a" */
	const bool *settled; /* if not NULL, a pair of two such series is of no interest */
} Search;

typedef void (*PairCallback)(void *arg, const Pair *pair);

/* Reports each pair once.  The callback may raise min_corr, and settle series. */
extern void search_pairs(const Window *window, const Search *search, PairCallback callback,
						 void *arg);

/* Returns at most k pairs, the strongest first, and sets *count. */
extern Pair *search_strongest(const Window *window, const Search *search, int k, int *count);

#endif
