/*
 * partial.c
 *	  Aggregates that return the state of another aggregate, not its result.
 *
 * fold_data.partial_state is for the states that have an encoding of ours, and
 * fold_data.partial_value for extremes.  Their first argument names the other aggregate.
 *
 * A group with no rows never sees that argument, and in a parallel plan it is not in the final
 * Aggref either.  It does not have to be: the state of no rows is the same for every aggregate.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "state/kinds.h"

PG_FUNCTION_INFO_V1(fold_partial_state_step);
PG_FUNCTION_INFO_V1(fold_partial_value_step);
PG_FUNCTION_INFO_V1(fold_partial_combine);
PG_FUNCTION_INFO_V1(fold_partial_serialize);
PG_FUNCTION_INFO_V1(fold_partial_deserialize);
PG_FUNCTION_INFO_V1(fold_partial_state_final);
PG_FUNCTION_INFO_V1(fold_partial_value_final);

/* The transition arguments: our state, the aggregate, and then the aggregate's own. */
#define FIRST_VALUE_ARG 2

typedef struct Partial
{
	const StateAggregate *agg;
	char state[FLEXIBLE_ARRAY_MEMBER];
} Partial;

StaticAssertDecl(offsetof(Partial, state) % MAXIMUM_ALIGNOF == 0, "states must be MAXALIGNed");

/* What comes before a serialized value.  It lives no longer than the query, so OIDs will do. */
typedef struct PartialHeader
{
	Oid aggfnoid;
	Oid argtype;
	Oid collation;
} PartialHeader;

static MemoryContext
aggregate_context(FunctionCallInfo fcinfo)
{
	MemoryContext context;

	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "aggregate support function called in non-aggregate context");
	return context;
}

static Partial *
new_partial(const StateAggregate *agg, MemoryContext context)
{
	Partial *partial = MemoryContextAllocZero(context, offsetof(Partial, state) + agg->kind->size);

	partial->agg = agg;
	return partial;
}

/* fn_extra lists the aggregates that a call has met.  There is one unless groups differ in it. */
static const StateAggregate *
recall_aggregate(FmgrInfo *flinfo, Oid aggfnoid)
{
	ListCell *cell;

	foreach (cell, (List *) flinfo->fn_extra)
	{
		const StateAggregate *agg = lfirst(cell);

		if (agg->aggfnoid == aggfnoid)
			return agg;
	}
	return NULL;
}

/* NULL if the aggregate has no state. */
static const StateAggregate *
learn_aggregate(FmgrInfo *flinfo, Oid aggfnoid, Oid argtype, Oid collation)
{
	MemoryContext caller = MemoryContextSwitchTo(flinfo->fn_mcxt);
	StateAggregate *agg = state_aggregate(aggfnoid, argtype, collation);

	if (agg != NULL)
		flinfo->fn_extra = lappend(flinfo->fn_extra, agg);
	MemoryContextSwitchTo(caller);
	return agg;
}

/* The parser has accepted values of any type, and a state would misread the wrong one. */
static void
check_arguments(FunctionCallInfo fcinfo, Oid aggfnoid)
{
	int given = PG_NARGS() - FIRST_VALUE_ARG;
	Oid *declared;
	int nargs;

	if (get_func_name(aggfnoid) == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_FUNCTION),
						errmsg("aggregate with OID %u does not exist", aggfnoid),
						errhint("Name the aggregate with its argument types, as in 'sum(int4)'.")));

	get_func_signature(aggfnoid, &declared, &nargs);
	if (given != nargs)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg_plural("%s takes %d argument, not %d", "%s takes %d arguments, not %d",
							   nargs, format_procedure(aggfnoid), nargs, given),
				 errhint("Give the aggregate's own arguments after its name.")));

	for (int i = 0; i < nargs; i++)
	{
		Oid type = get_fn_expr_argtype(fcinfo->flinfo, FIRST_VALUE_ARG + i);

		if (!IsBinaryCoercible(type, declared[i]))
			ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
							errmsg("%s cannot take a value of type %s", format_procedure(aggfnoid),
								   format_type_be(type)),
							errhint("Cast the value to %s.", format_type_be(declared[i]))));
	}
}

static void
check_same_aggregate(const Partial *partial, Oid aggfnoid)
{
	if (unlikely(partial->agg->aggfnoid != aggfnoid))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("aggregate changes from %s to %s within a group",
						format_procedure(partial->agg->aggfnoid), format_procedure(aggfnoid)),
				 errhint("Name the aggregate with a constant.")));
}

static Partial *
begin_group(FunctionCallInfo fcinfo, bool extreme, MemoryContext context)
{
	FmgrInfo *flinfo = fcinfo->flinfo;
	Oid aggfnoid = PG_GETARG_OID(1);
	const StateAggregate *agg = recall_aggregate(flinfo, aggfnoid);

	if (agg == NULL)
	{
		check_arguments(fcinfo, aggfnoid);
		agg = learn_aggregate(flinfo, aggfnoid, get_fn_expr_argtype(flinfo, FIRST_VALUE_ARG),
							  PG_GET_COLLATION());
	}
	if (agg == NULL || (extreme ? state_is_reversible(agg) : !state_has_encoding(agg)))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot compute the state of %s with fold_data.%s",
						format_procedure(aggfnoid), extreme ? "partial_value" : "partial_state"),
				 errhint("Use partial_state for sums, averages, statistics and boolean aggregates, "
						 "partial_value for extremes, and count for counts.")));
	return new_partial(agg, context);
}

static Datum
add_row(FunctionCallInfo fcinfo, bool extreme)
{
	MemoryContext context = aggregate_context(fcinfo);
	Partial *partial;
	char *group;
	StateRows row = {.count = 1, .sign = 1, .groups = &group};

	if (PG_ARGISNULL(1))
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("aggregate must not be null"),
				 errhint("Name the aggregate with a constant.")));

	partial =
		PG_ARGISNULL(0) ? begin_group(fcinfo, extreme, context) : (Partial *) PG_GETARG_POINTER(0);
	check_same_aggregate(partial, PG_GETARG_OID(1));

	group = partial->state;
	for (int i = 0; i < partial->agg->nargs; i++)
	{
		row.values[i] = &fcinfo->args[FIRST_VALUE_ARG + i].value;
		row.nulls[i] = &fcinfo->args[FIRST_VALUE_ARG + i].isnull;
	}
	partial->agg->kind->update(partial->agg, &row, context);
	PG_RETURN_POINTER(partial);
}

Datum
fold_partial_state_step(PG_FUNCTION_ARGS)
{
	return add_row(fcinfo, false);
}

Datum
fold_partial_value_step(PG_FUNCTION_ARGS)
{
	return add_row(fcinfo, true);
}

Datum
fold_partial_combine(PG_FUNCTION_ARGS)
{
	MemoryContext context = aggregate_context(fcinfo);
	Partial *partial = PG_ARGISNULL(0) ? NULL : (Partial *) PG_GETARG_POINTER(0);
	const Partial *other = PG_ARGISNULL(1) ? NULL : (Partial *) PG_GETARG_POINTER(1);

	if (other != NULL)
	{
		if (partial == NULL)
			partial = new_partial(other->agg, context);
		check_same_aggregate(partial, other->agg->aggfnoid);
		partial->agg->kind->merge(partial->agg, partial->state, other->state, context);
	}

	if (partial == NULL)
		PG_RETURN_NULL();
	PG_RETURN_POINTER(partial);
}

Datum
fold_partial_serialize(PG_FUNCTION_ARGS)
{
	const Partial *partial = (Partial *) PG_GETARG_POINTER(0);
	const StateAggregate *agg = partial->agg;
	PartialHeader header = {agg->aggfnoid, agg->argtype, agg->collation};
	bool isnull;
	Datum value = agg->kind->encode(agg, partial->state, &isnull);
	int16 typlen;
	bool typbyval;
	Size size;
	bytea *result;
	char *next;

	get_typlenbyval(agg->stored_type, &typlen, &typbyval);
	size = VARHDRSZ + sizeof(header) + datumEstimateSpace(value, isnull, typbyval, typlen);
	result = palloc(size);
	SET_VARSIZE(result, size);
	memcpy(VARDATA(result), &header, sizeof(header));
	next = VARDATA(result) + sizeof(header);
	datumSerialize(value, isnull, typbyval, typlen, &next);
	PG_RETURN_BYTEA_P(result);
}

/* The "internal" argument keeps SQL from calling this, so the input is always our own. */
Datum
fold_partial_deserialize(PG_FUNCTION_ARGS)
{
	bytea *serialized = PG_GETARG_BYTEA_PP(0);
	char *next = VARDATA_ANY(serialized) + sizeof(PartialHeader);
	PartialHeader header;
	const StateAggregate *agg;
	Partial *partial;
	Datum value;
	bool isnull;

	memcpy(&header, VARDATA_ANY(serialized), sizeof(header));
	agg = recall_aggregate(fcinfo->flinfo, header.aggfnoid);
	if (agg == NULL)
		agg = learn_aggregate(fcinfo->flinfo, header.aggfnoid, header.argtype, header.collation);

	partial = new_partial(agg, CurrentMemoryContext);
	value = datumRestore(&next, &isnull);
	if (!isnull)
		agg->kind->decode(agg, partial->state, value, CurrentMemoryContext);
	PG_RETURN_POINTER(partial);
}

static Datum
encode_partial(FunctionCallInfo fcinfo)
{
	const Partial *partial = (Partial *) PG_GETARG_POINTER(0);

	return partial->agg->kind->encode(partial->agg, partial->state, &fcinfo->isnull);
}

Datum
fold_partial_state_final(PG_FUNCTION_ARGS)
{
	return PG_ARGISNULL(0) ? state_of_no_rows() : encode_partial(fcinfo);
}

Datum
fold_partial_value_final(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	return encode_partial(fcinfo);
}
