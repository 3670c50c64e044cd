/*
 * foreign.h
 *	  The states of other people's aggregates.
 */
#ifndef FOLD_FOREIGN_H
#define FOLD_FOREIGN_H

#include "nodes/pg_list.h"

#include "state/state.h"

/*
 * What fold.register_aggregate was told.  "merge" and "finish" can be aggregates, which are then
 * run over one row for each state.  The last two may be invalid.
 */
typedef struct Recipe
{
	Oid aggregate;
	Oid build;	  /* an aggregate of the leading arguments, that returns a state */
	Oid merge;	  /* of two states */
	Oid finish;	  /* of a state and the remaining arguments */
	Oid subtract; /* of two states */
	bool order_dependent;
} Recipe;

extern StateAggregate *combining_aggregate(Oid aggfnoid, const Oid *argtypes, int nargs,
										   Oid collation);
extern StateAggregate *recipe_aggregate(const Recipe *recipe, const Oid *argtypes, int nargs,
										List *constants, Oid collation);

#endif
