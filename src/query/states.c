/*
 * states.c
 *	  Choosing how each aggregate of a view is kept.
 *
 * Each takes the first way that is open to it: a bag of its argument's values, a state of its own,
 * or being recomputed by the server.  Aggregates share states where they can.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_clause.h"
#include "parser/parse_coerce.h"
#include "parser/parse_oper.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "catalog/registry.h"
#include "compat.h"
#include "query/exprs.h"
#include "query/states.h"
#include "state/bag.h"
#include "types/aggregate.h"

/* An aggregate's call, taken apart. */
typedef struct Call
{
	StateChooser *chooser;
	PlanAggregate *aggregate;
	Aggref *aggref;
	List *args;
	Oid argtypes[FUNC_MAX_ARGS];
} Call;

/* The state of an aggregate that needs no registering, or NULL. */
StateAggregate *
states_lookup(Oid aggfnoid, const Oid *argtypes, int nargs, Oid collation)
{
	StateAggregate *agg;

	if (nargs > STATE_MAX_ARGS)
		return NULL;
	agg = state_aggregate(aggfnoid, nargs > 0 ? argtypes[0] : InvalidOid, collation);
	if (agg == NULL)
		agg = type_aggregate(aggfnoid, argtypes, nargs, collation);
	return agg != NULL ? agg : combining_aggregate(aggfnoid, argtypes, nargs, collation);
}

static PlanPartial
partial_of(StateAggregate *agg, List *args, Expr *filter, Oid collation)
{
	return (PlanPartial){agg, args, filter, collation, .bag = -1, .counter = -1};
}

static PlanPartial *
nth_partial(const StateChooser *chooser, int index)
{
	return list_nth(chooser->partials, index);
}

/* Find or add the state. */
static int
add_partial(StateChooser *chooser, PlanPartial wanted)
{
	PlanPartial *partial;
	ListCell *cell;

	foreach (cell, chooser->partials)
	{
		partial = lfirst(cell);
		if (partial->distinct != wanted.distinct || partial->bag != wanted.bag ||
			!equal(partial->args, wanted.args) || !equal(partial->filter, wanted.filter))
			continue;
		if (!state_serves(partial->agg, wanted.agg) && state_serves(wanted.agg, partial->agg))
			partial->agg = wanted.agg;
		if (state_serves(partial->agg, wanted.agg))
			return foreach_current_index(cell);
	}

	partial = palloc(sizeof(PlanPartial));
	*partial = wanted;
	chooser->partials = lappend(chooser->partials, partial);
	return list_length(chooser->partials) - 1;
}

static int
add_counter(StateChooser *chooser, Expr *filter)
{
	return add_partial(chooser, partial_of(state_aggregate(F_COUNT_, InvalidOid, InvalidOid), NIL,
										   filter, InvalidOid));
}

void
states_count_rows(StateChooser *chooser)
{
	add_counter(chooser, NULL);
}

/* -1 if the type has no order. */
static int
add_bag(StateChooser *chooser, Expr *value, Expr *filter)
{
	Oid collation = exprCollation((Node *) value);
	StateAggregate *agg = bag_aggregate(exprType((Node *) value), collation);

	return agg == NULL
			   ? -1
			   : add_partial(chooser, partial_of(agg, list_make1(value), filter, collation));
}

/*
 * If 1.0 and 1.00 are one group, which is shown must not depend on which came first, and must be
 * one that the table still has.  So such a key is read from a bag of its spellings.
 */
void
states_for_key(StateChooser *chooser, PlanKey *key)
{
	Oid element = get_base_element_type(key->type);
	Oid type = OidIsValid(element) ? element : key->type;

	if (OidIsValid(key->less_op) && !equal_means_identical(type, key->collation))
		key->spellings = add_bag(chooser, key->expr, NULL);
}

/* A NULL name stands for any. */
static bool
is_our_aggregate(Oid aggfnoid, const char *name)
{
	return get_func_namespace(aggfnoid) == get_namespace_oid("fold", false) &&
		   (name == NULL || strcmp(get_func_name(aggfnoid), name) == 0);
}

/* NULL unless all of them are constants. */
static List *
as_constants(List *exprs)
{
	List *constants = (List *) expression_planner((Expr *) exprs);
	ListCell *cell;

	foreach (cell, constants)
	{
		if (!IsA(lfirst(cell), Const))
			return NULL;
	}
	return constants;
}

static bool
is_fraction(Datum value, bool isnull)
{
	return isnull || (DatumGetFloat8(value) >= 0 && DatumGetFloat8(value) <= 1);
}

/* Fractions that vary, or that are out of range, are left for the server to deal with. */
static bool
take_fractions(PlanAggregate *aggregate, List *exprs)
{
	List *constants = as_constants(exprs);
	Const *fractions = constants != NIL ? linitial_node(Const, constants) : NULL;
	ArrayIterator elements;
	Datum value;
	bool isnull;

	aggregate->constants = constants;
	if (fractions == NULL || fractions->constisnull)
		return false;
	if (fractions->consttype == FLOAT8OID)
		return is_fraction(fractions->constvalue, false);

	elements = array_create_iterator(DatumGetArrayTypeP(fractions->constvalue), 0, NULL);
	while (array_iterate(elements, &value, &isnull))
	{
		if (!is_fraction(value, isnull))
			return false;
	}
	return true;
}

/* False if the order is neither the type's default nor its reverse. */
static bool
take_direction(PlanAggregate *aggregate, const SortGroupClause *order, Oid type)
{
	TypeCacheEntry *operators = lookup_type_cache(type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	aggregate->descending = order->sortop == operators->gt_opr;
	aggregate->nulls_first = order->nulls_first;
	return aggregate->descending || order->sortop == operators->lt_opr;
}

static bool
read_from_bag(Call *call, Reading reading, Expr *value)
{
	int bag = add_bag(call->chooser, value, call->aggref->aggfilter);

	if (bag < 0)
		return false;
	call->aggregate->reading = reading;
	call->aggregate->partial = bag;
	nth_partial(call->chooser, bag)->spills = true;
	nth_partial(call->chooser, bag)->has_mode |= reading == READ_MODE;
	return true;
}

static bool
choose_ordered_set(Call *call)
{
	Aggref *aggref = call->aggref;
	Reading reading;

	switch (aggref->aggfnoid)
	{
		case F_PERCENTILE_CONT_FLOAT8_FLOAT8:
		case F_PERCENTILE_CONT_FLOAT8_INTERVAL:
		case F_PERCENTILE_CONT__FLOAT8_FLOAT8:
		case F_PERCENTILE_CONT__FLOAT8_INTERVAL:
			reading = READ_PERCENTILE_CONT;
			break;
		case F_PERCENTILE_DISC_FLOAT8_ANYELEMENT:
		case F_PERCENTILE_DISC__FLOAT8_ANYELEMENT:
			reading = READ_PERCENTILE_DISC;
			break;
		case F_MODE:
			reading = READ_MODE;
			break;
		default:
			return false;
	}
	return (reading == READ_MODE || take_fractions(call->aggregate, aggref->aggdirectargs)) &&
		   take_direction(call->aggregate, linitial(aggref->aggorder), call->argtypes[0]) &&
		   read_from_bag(call, reading, linitial(call->args));
}

/* fold.median and fold.quantile are percentile_cont by other names. */
static bool
choose_quantile(Call *call)
{
	List *fraction = list_copy_tail(call->args, 1);

	if (is_our_aggregate(call->aggref->aggfnoid, "median"))
		fraction = list_make1(makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8),
										Float8GetDatum(0.5), false, FLOAT8PASSBYVAL));
	else if (!is_our_aggregate(call->aggref->aggfnoid, "quantile"))
		return false;

	return take_fractions(call->aggregate, fraction) &&
		   read_from_bag(
			   call, READ_PERCENTILE_CONT,
			   (Expr *) coerce_to_specific_type(NULL, linitial(call->args), FLOAT8OID, "quantile"));
}

/* DISTINCT over one argument, and any number of constants after it. */
static bool
choose_distinct(Call *call, StateAggregate *agg)
{
	PlanAggregate *aggregate = call->aggregate;
	Aggref *aggref = call->aggref;
	List *rest = list_copy_tail(call->args, 1);
	SortGroupClause *order = get_sortgroupref_clause(
		linitial_node(TargetEntry, aggref->args)->ressortgroupref, aggref->aggdistinct);
	PlanPartial derived;

	aggregate->constants = as_constants(rest);
	if (list_length(aggregate->constants) != list_length(rest) ||
		!take_direction(aggregate, order, call->argtypes[0]) ||
		!read_from_bag(call, READ_DISTINCT, linitial(call->args)))
		return false;

	if (agg == NULL || !state_is_reversible(agg) || rest != NIL)
	{
		aggregate->runner = runner_create(aggref->aggfnoid, call->argtypes, list_length(call->args),
										  aggref->inputcollid);
		return true;
	}

	derived = partial_of(agg, NIL, NULL, aggref->inputcollid);
	derived.bag = aggregate->partial;
	aggregate->reading = READ_STATE;
	aggregate->agg = agg;
	aggregate->partial = add_partial(call->chooser, derived);
	return true;
}

static void
read_from_state(Call *call, StateAggregate *agg, List *args)
{
	Aggref *aggref = call->aggref;
	PlanPartial partial = partial_of(agg, args, aggref->aggfilter, aggref->inputcollid);

	partial.distinct = aggref->aggdistinct != NIL && !OidIsValid(agg->sortop);

	/* What is left after subtracting every row need not be the state of no rows. */
	if (agg->kind->subtract != NULL)
	{
		List *counted = aggref->aggfilter != NULL ? list_make1(aggref->aggfilter) : NIL;
		ListCell *cell;

		foreach (cell, args)
			counted = lappend(counted, null_test(lfirst(cell), IS_NOT_NULL));
		partial.counter = add_counter(call->chooser, make_ands_explicit(counted));
	}

	call->aggregate->reading = READ_STATE;
	call->aggregate->agg = agg;
	call->aggregate->partial = add_partial(call->chooser, partial);
	call->aggregate->recomputed = partial.distinct;
}

static bool
choose_recipe(Call *call, const Recipe *recipe)
{
	int nargs = get_func_nargs(recipe->build);
	List *rest = list_copy_tail(call->args, nargs);
	List *constants = as_constants(rest);

	if (list_length(constants) != list_length(rest) || list_length(call->args) > STATE_MAX_ARGS)
		return false;
	read_from_state(
		call, recipe_aggregate(recipe, call->argtypes, nargs, constants, call->aggref->inputcollid),
		list_truncate(list_copy(call->args), nargs));
	return true;
}

/* Break the ties of an aggregate's ORDER BY by its arguments.  False if order can still show. */
static bool
settle_order(Aggref *aggref)
{
	bool settled = true;
	ListCell *cell;

	if (aggref->aggkind != AGGKIND_NORMAL || aggref->aggdistinct != NIL ||
		is_our_aggregate(aggref->aggfnoid, NULL) || aggref->aggfnoid == F_RANGE_AGG_ANYRANGE ||
		aggref->aggfnoid == F_RANGE_AGG_ANYMULTIRANGE)
		return true;
	if (aggref->aggorder == NIL)
		return false;

	foreach (cell, aggref->args)
	{
		TargetEntry *arg = lfirst_node(TargetEntry, cell);
		SortGroupClause *order = makeNode(SortGroupClause);

		if (arg->ressortgroupref != 0 || IsA(arg->expr, Const))
			continue;
		get_sort_group_operators(exprType((Node *) arg->expr), false, false, false, &order->sortop,
								 &order->eqop, NULL, &order->hashable);
		if (!OidIsValid(order->sortop))
		{
			settled = false;
			continue;
		}
		order->tleSortGroupRef = assignSortGroupRef(arg, aggref->args);
		aggref->aggorder = lappend(aggref->aggorder, order);
	}
	return settled;
}

/* An aggregate that can be combined is taken not to depend on order, unless it rounds or picks. */
static bool
combines_by_order(const StateAggregate *agg)
{
	Oid type = type_is_array(agg->argtype) ? get_element_type(agg->argtype) : agg->argtype;

	return type == FLOAT4OID || type == FLOAT8OID || agg->aggfnoid == F_ANY_VALUE;
}

/* The state of an aggregate that is used as a window function, if order cannot show in that. */
StateAggregate *
states_for_window(const WindowFunc *call)
{
	Oid argtypes[FUNC_MAX_ARGS];
	StateAggregate *agg;
	ListCell *cell;

	foreach (cell, call->args)
		argtypes[foreach_current_index(cell)] = exprType(lfirst(cell));
	agg = states_lookup(call->winfnoid, argtypes, list_length(call->args), call->inputcollid);
	return agg != NULL && agg->is_foreign && combines_by_order(agg) ? NULL : agg;
}

/* False if the server has to compute it. */
static bool
choose(Call *call)
{
	Aggref *aggref = call->aggref;
	bool prefer_server = call->chooser->prefer_server;
	bool may_use_bag = !prefer_server && call->args != NIL;
	bool plain = aggref->aggorder == NIL && aggref->aggdistinct == NIL;
	StateAggregate *agg;
	Recipe recipe;

	if (aggref->aggkind != AGGKIND_NORMAL)
		return may_use_bag && choose_ordered_set(call);
	if (plain && registry_find(aggref->aggfnoid, &recipe) != 0)
	{
		call->aggregate->order_dependent = recipe.order_dependent;
		return !prefer_server && choose_recipe(call, &recipe);
	}
	if (plain && may_use_bag && choose_quantile(call))
		return true;

	agg = states_lookup(aggref->aggfnoid, call->argtypes, list_length(call->args),
						aggref->inputcollid);
	if (agg != NULL && agg->is_foreign && !plain)
		agg = NULL;
	if (agg != NULL)
		call->aggregate->order_dependent = agg->is_foreign && combines_by_order(agg);
	else
		call->aggregate->order_dependent = !settle_order(aggref);
	if (prefer_server && (agg == NULL || !agg->inexact))
		return false;

	/* An extreme is the same with or without its duplicates. */
	if (aggref->aggdistinct != NIL && (agg == NULL || !OidIsValid(agg->sortop)) && may_use_bag &&
		choose_distinct(call, agg))
		return true;
	if (agg != NULL)
		read_from_state(call, agg, call->args);
	return agg != NULL;
}

PlanAggregate *
states_for_aggregate(StateChooser *chooser, Aggref *aggref)
{
	Call call = {chooser, palloc0(sizeof(PlanAggregate)), copyObject(aggref)};
	ListCell *cell;

	/* Keep it from being registered, and so kept in another way, under us. */
	if (aggref->aggfnoid >= FirstNormalObjectId)
		LockDatabaseObject(ProcedureRelationId, aggref->aggfnoid, 0, AccessShareLock);

	/* The executor would check this, but we may never give it the aggregate. */
	if (object_aclcheck(ProcedureRelationId, aggref->aggfnoid, GetUserId(), ACL_EXECUTE) !=
		ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_AGGREGATE, get_func_name(aggref->aggfnoid));

	foreach (cell, call.aggref->args)
	{
		TargetEntry *arg = lfirst_node(TargetEntry, cell);

		if (arg->resjunk)
			continue;
		call.argtypes[list_length(call.args)] = exprType((Node *) arg->expr);
		call.args = lappend(call.args, arg->expr);
	}

	call.aggregate->written = aggref;
	call.aggregate->aggref = call.aggref;
	if (!choose(&call))
	{
		call.aggregate->reading = READ_SERVER;
		call.aggregate->recomputed = true;
	}
	return call.aggregate;
}
