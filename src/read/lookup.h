/*
 * lookup.h
 *	  Finding the groups that a scan asks for, without going through them all.
 */
#ifndef FOLD_LOOKUP_H
#define FOLD_LOOKUP_H

#include "access/stratnum.h"

#include "fold/groups.h"

typedef struct Lookup Lookup;

extern Lookup *lookup_create(GroupSet *set, List *conditions);
extern int lookup_candidates(Lookup *lookup, List *conditions, DeltaGroup ***groups);
extern StrategyNumber lookup_strategy(Oid operator, Oid key_type);
extern Sieve *lookup_sieve(const ViewPlan *plan, List *conditions);
extern bool lookup_values(const ViewPlan *plan, List *conditions, Datum *values, bool *ignored);
extern Span lookup_buckets(const Timeline *timeline, List *conditions);

#endif
