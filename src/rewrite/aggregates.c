/*
 * aggregates.c
 *	  What rewriting needs to know of aggregate calls.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "query/calls.h"
#include "query/states.h"
#include "rewrite/aggregates.h"
#include "types/aggregate.h"

typedef struct ExactSum
{
	Oid sum;
	Oid avg;
} ExactSum;

static const ExactSum exact_sums[] = {
	{F_SUM_INT2, F_AVG_INT2},
	{F_SUM_INT4, F_AVG_INT4},
	{F_SUM_INT8, F_AVG_INT8},
	{F_SUM_NUMERIC, F_AVG_NUMERIC},
};

List *
aggregate_arguments(const Aggref *aggref)
{
	List *args = NIL;
	ListCell *cell;

	foreach (cell, aggref->args)
	{
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			args = lappend(args, lfirst_node(TargetEntry, cell)->expr);
	}
	return args;
}

bool
aggregate_is_count(const Aggref *aggref)
{
	return aggref->aggfnoid == F_COUNT_ || aggref->aggfnoid == F_COUNT_ANY;
}

/* Another aggregate of the same rows. */
Aggref *
aggregate_sibling(const Aggref *aggref, Oid aggfnoid)
{
	List *args = aggfnoid == F_COUNT_ ? NIL : copyObject(aggregate_arguments(aggref));
	Aggref *other = call_aggregate(aggfnoid, args, get_func_rettype(aggfnoid), InvalidOid);

	other->aggfilter = copyObject(aggref->aggfilter);
	return other;
}

/* The sum, if the aggregate is a sum (or else an average) of integers or numerics. */
Aggref *
aggregate_exact_sum(const Aggref *aggref, bool of_average)
{
	for (size_t i = 0; i < lengthof(exact_sums); i++)
	{
		if (aggref->aggfnoid == (of_average ? exact_sums[i].avg : exact_sums[i].sum))
			return aggregate_sibling(aggref, exact_sums[i].sum);
	}
	return NULL;
}

StateAggregate *
aggregate_state(const Aggref *aggref)
{
	List *args = aggregate_arguments(aggref);
	Oid types[FUNC_MAX_ARGS];
	ListCell *cell;

	foreach (cell, args)
		types[foreach_current_index(cell)] = exprType(lfirst(cell));
	return states_lookup(aggref->aggfnoid, types, list_length(args), aggref->inputcollid);
}

/* Like bit_or, does it treat a result of its own as it does a value? */
bool
aggregate_merges_itself(const StateAggregate *agg)
{
	Oid aggfnoid = agg->aggfnoid;
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggfnoid));
	Form_pg_aggregate form;
	bool merges;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggfnoid);
	form = (Form_pg_aggregate) GETSTRUCT(tuple);
	merges = form->aggtransfn == form->aggcombinefn && !OidIsValid(form->aggfinalfn) &&
			 func_strict(form->aggtransfn) &&
			 heap_attisnull(tuple, Anum_pg_aggregate_agginitval, NULL);
	ReleaseSysCache(tuple);
	return OidIsValid(agg->sortop) || (merges && !agg->inexact);
}

/* Applied to the results of "lower" for some groups, does it give that of all their rows? */
bool
aggregate_merges(Oid aggfnoid, Oid collation, const Aggref *lower)
{
	const StateAggregate *agg = lower->aggkind == AGGKIND_NORMAL ? aggregate_state(lower) : NULL;
	const StateAggregate *upper;

	if (agg == NULL || lower->aggdistinct != NIL || lower->aggorder != NIL || state_is_ordered(agg))
		return false;
	if (aggregate_is_count(lower) || aggregate_exact_sum(lower, false) != NULL)
		return aggfnoid == F_SUM_INT8 || aggfnoid == F_SUM_NUMERIC;
	if (aggfnoid == lower->aggfnoid && collation == lower->inputcollid &&
		aggregate_merges_itself(agg))
		return true;

	upper = type_aggregate(aggfnoid, &lower->aggtype, 1, InvalidOid);
	return upper != NULL && upper->kind == agg->kind &&
		   strcmp(type_call(upper)->aggregate->name, "merge") == 0;
}
