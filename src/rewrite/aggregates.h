/*
 * aggregates.h
 *	  What rewriting needs to know of aggregate calls.
 */
#ifndef FOLD_AGGREGATES_H
#define FOLD_AGGREGATES_H

#include "nodes/primnodes.h"

#include "state/state.h"

extern List *aggregate_arguments(const Aggref *aggref);
extern bool aggregate_is_count(const Aggref *aggref);
extern Aggref *aggregate_sibling(const Aggref *aggref, Oid aggfnoid);
extern Aggref *aggregate_exact_sum(const Aggref *aggref, bool of_average);
extern StateAggregate *aggregate_state(const Aggref *aggref);
extern bool aggregate_merges_itself(const StateAggregate *agg);
extern bool aggregate_merges(Oid aggfnoid, Oid collation, const Aggref *lower);

#endif
