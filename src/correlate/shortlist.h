/*
 * shortlist.h
 *	  Telling from stored sketches which series' points are worth reading.
 */
#ifndef FOLD_SHORTLIST_H
#define FOLD_SHORTLIST_H

#include "correlate/search.h"

typedef struct Shortlist Shortlist;

/* Of a query for (key, projection).  "target" is a key or NULL, and search->target is not used. */
extern Shortlist *shortlist_create(const Statement *statement, const Search *search,
								   const char *target);
extern const KeyList *shortlist_keys(const Shortlist *shortlist);

/* Warns if the sketches were made of other points than these. */
extern void shortlist_check(const Shortlist *shortlist, const Points *points, const Window *window);

#endif
