/*
 * aggregate.h
 *	  The aggregates of schema fold, as states of state/state.h.
 *
 * Plain queries (transition.c) and views run the same StateAggregate, so the two cannot disagree.
 */
#ifndef FOLD_AGGREGATE_H
#define FOLD_AGGREGATE_H

#include "state/state.h"
#include "types/value.h"

/* One for all the overloads of a name. */
typedef struct TypeAggregate
{
	const char *name; /* in schema fold */

	/*
	 * Its state, which need not be an SQL type if there is a "finish".  Aggregates of one type must
	 * make the same state from the same arguments, as a view keeps only one for them all.
	 */
	const StateType *type;

	/* As in StateKind.  Rows with NULL arguments are passed too. */
	void (*update)(const StateAggregate *agg, const StateRows *rows, MemoryContext context);

	/* NULL if the result is the state itself. */
	Datum (*finish)(const StateAggregate *agg, const void *state, bool *isnull);

	/*
	 * In place of those three, for a state that needs the server or the arguments' types to merge
	 * or decode.  It too must be stored as bytea, with the version alone for no rows.
	 */
	const StateKind *kind;

	/* Optional.  Returns TypeCall.private, in CurrentMemoryContext. */
	void *(*prepare)(const StateAggregate *agg);

	/* Optional.  False if, for these argument types, the encoding must not outlive the query. */
	bool (*can_be_stored)(const StateAggregate *agg);
} TypeAggregate;

/* What an aggregate is called with.  agg->nargs and agg->collation say the rest. */
typedef struct TypeCall
{
	const TypeAggregate *aggregate;
	const StateType *type;
	Oid argtypes[STATE_MAX_ARGS]; /* as declared, unless polymorphic */
	void *private;
} TypeCall;

#define STATE_TYPE(name)
#define TYPE_AGGREGATE(name) extern const TypeAggregate name##_aggregate;
#include "types/registry.h"

/*
 * NULL unless the aggregate is one of these, or fold.merge, and its state can be stored.  It lives
 * in CurrentMemoryContext.
 */
extern StateAggregate *type_aggregate(Oid aggfnoid, const Oid *argtypes, int nargs, Oid collation);

/* The same by name, for support functions, which are not told their aggregate's OID. */
extern StateAggregate *type_aggregate_named(const char *name, const Oid *argtypes, int nargs,
											Oid collation);

static inline const TypeCall *
type_call(const StateAggregate *agg)
{
	return agg->private;
}

#endif
