/*
 * states.h
 *	  Choosing how each aggregate of a view is kept.
 */
#ifndef FOLD_STATES_H
#define FOLD_STATES_H

#include "query/plan.h"

typedef struct StateChooser
{
	bool prefer_server;
	List *partials; /* of PlanPartial */
} StateChooser;

extern StateAggregate *states_lookup(Oid aggfnoid, const Oid *argtypes, int nargs, Oid collation);

extern void states_count_rows(StateChooser *chooser);
extern void states_for_key(StateChooser *chooser, PlanKey *key);
extern PlanAggregate *states_for_aggregate(StateChooser *chooser, Aggref *aggref);
extern StateAggregate *states_for_window(const WindowFunc *call);

#endif
