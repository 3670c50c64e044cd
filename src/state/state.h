/*
 * state.h
 *	  The one interface to mergeable aggregate states.
 *
 * A state is kind->size bytes of MAXALIGNed memory, and all zeroes is the state of no rows.  What
 * it needs beyond that it allocates in the context that is passed in, so a caller frees states by
 * resetting that context.  Temporary memory and results go to CurrentMemoryContext.
 *
 * Each kind gives NULL arguments the meaning that its aggregate does.  Order and chunking never
 * change the encoding or the results of a kind of ours.
 */
#ifndef FOLD_STATE_H
#define FOLD_STATE_H

#include "catalog/pg_type_d.h"

#define STATE_MAX_ARGS 8

typedef struct StateAggregate StateAggregate;

/* Rows to add to, or remove from, the states of their groups. */
typedef struct StateRows
{
	int count;
	int sign;	   /* +1 adds; -1 removes, and is for reversible kinds only */
	char **groups; /* row i's state is at groups[i] + offset */
	Size offset;
	const Datum *values[STATE_MAX_ARGS];
	const bool *nulls[STATE_MAX_ARGS]; /* NULL when the argument has no nulls */
} StateRows;

typedef struct StateKind
{
	Size size;

	/*
	 * A reversible state may hold more removals than additions, as a set of changes does.  It can
	 * be merged and encoded like that, but not finished.
	 */
	void (*update)(const StateAggregate *agg, const StateRows *rows, MemoryContext context);
	void (*merge)(const StateAggregate *agg, void *state, const void *other, MemoryContext context);

	/* To and from a value of agg->stored_type.  decode checks it and fills an empty state. */
	Datum (*encode)(const StateAggregate *agg, const void *state, bool *isnull);
	void (*decode)(const StateAggregate *agg, void *state, Datum value, MemoryContext context);

	/* The result of agg, from its own state or from one that state_serves() it. */
	Datum (*finish)(const StateAggregate *agg, const void *state, bool *isnull);

	/*
	 * NULL for a reversible kind.  The others keep removed rows in a state of their own, and say
	 * here whether "state" may be wrong once those rows are gone.
	 */
	bool (*removal_matters)(const StateAggregate *agg, const void *state, const void *removed);

	/* If not NULL, takes the removed rows out of "state" where they matter. */
	void (*subtract)(const StateAggregate *agg, void *state, const void *removed,
					 MemoryContext context);

	/*
	 * NULL unless the kind is ordered.  Its result depends on which rows are neighbours in time,
	 * its first argument, so its state keeps them apart and merges in any order like the others.
	 * This fills an empty state with one of a fixed size, for the store.  That can still be merged,
	 * but only with rows before or after all of its own.  False if it has met any others: then the
	 * state cannot be finished.
	 */
	bool (*condense)(const StateAggregate *agg, void *into, const void *state,
					 MemoryContext context);

	/* The kind, if any, whose state is the beginning of this one's. */
	const struct StateKind *extends;
} StateKind;

/* An aggregate, and how to keep it as a state. */
struct StateAggregate
{
	const StateKind *kind; /* of its state */
	Oid aggfnoid;
	int nargs;
	Oid stored_type;
	bool inexact; /* PostgreSQL's own result depends on the order of rows, and ours does not */
	int result;	  /* which result to finish; private to the kind */
	void *private;
	Oid argtype; /* of the first argument, as the kind reads it */
	Oid sortop;	 /* these two are valid for extremes only */
	Oid collation;
	bool is_result;	 /* the stored value is just what aggregate aggfnoid returns */
	bool is_foreign; /* it runs somebody else's support functions */
	bool shared;	 /* other aggregates have the same state */
};

/*
 * NULL if the aggregate has no state here.  argtype is that of the first argument, if any.  The
 * result lives in CurrentMemoryContext.
 */
extern StateAggregate *state_aggregate(Oid aggfnoid, Oid argtype, Oid collation);

/* Given the same arguments, can other->kind->finish(other, ...) work on the state of agg? */
extern bool state_serves(const StateAggregate *agg, const StateAggregate *other);

/* A variant that finishes the same state as count(x), or NULL if the state does not tell that. */
extern StateAggregate *state_counter(const StateAggregate *agg);

/* Orders values by their bytes, to break ties between equal ones.  Neither may be toasted. */
extern int state_compare_images(Datum a, Datum b, int16 typlen, bool typbyval);

static inline bool
state_is_reversible(const StateAggregate *agg)
{
	return agg->kind->removal_matters == NULL;
}

static inline bool
state_is_ordered(const StateAggregate *agg)
{
	return agg->kind->condense != NULL;
}

/*
 * Is the state stored in an encoding of ours, and so computed by fold_data.partial_state?  The
 * stored type does not tell, since min(bytea) is stored as bytea too.
 */
static inline bool
state_has_encoding(const StateAggregate *agg)
{
	return agg->stored_type == BYTEAOID && !OidIsValid(agg->sortop) && !agg->is_result;
}

#endif
