/*
 * lookup.h
 *	  Finding the changed groups that a join asks for, without going through them all.
 */
#ifndef FOLD_LOOKUP_H
#define FOLD_LOOKUP_H

#include "fold/groups.h"

typedef struct Lookup Lookup;

extern Lookup *lookup_create(GroupSet *set, List *conditions);
extern int lookup_candidates(Lookup *lookup, List *conditions, DeltaGroup ***groups);
extern Span lookup_buckets(const Timeline *timeline, List *conditions);

#endif
