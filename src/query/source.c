/*
 * source.c
 *	  Queries that read a view's groups from its source.
 *
 * They are built as trees, not as text, so that no name is ever looked up again.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "parser/parse_relation.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "catalog/objects.h"
#include "compat.h"
#include "query/exprs.h"
#include "query/source.h"
#include "state/bag.h"

/* More ranges than this cost more to plan than the gaps between them cost to read. */
#define MAX_RANGES 1024

static Const *
constant(Datum value, Oid type)
{
	int16 typlen;
	bool typbyval;

	get_typlenbyval(type, &typlen, &typbyval);
	return makeConst(type, -1, get_typcollation(type), typlen, value, false, typbyval);
}

static Expr *
any_of(List *conditions)
{
	if (conditions == NIL)
		return (Expr *) makeBoolConst(false, false);
	return list_length(conditions) == 1 ? linitial(conditions) : make_orclause(conditions);
}

static Expr *
compare_column(const Timeline *timeline, int16 strategy, int64 position)
{
	Oid type = timeline->column_type;
	Oid family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;

	return make_opclause(get_opfamily_member(family, type, type, strategy), BOOLOID, false,
						 (Expr *) makeRelabelType((Expr *) copyObject(timeline->column), type, -1,
												  InvalidOid, COERCE_IMPLICIT_CAST),
						 (Expr *) constant(position_value(position, type), type), InvalidOid,
						 InvalidOid);
}

/* Ranges of the time column, which indexes and partition pruning can use. */
Expr *
source_in_buckets(const ViewPlan *plan, SpanSet buckets)
{
	const Timeline *timeline = plan->timeline;
	SpanSet values;
	List *ranges = NIL;

	if (timeline == NULL || spans_are_all(buckets))
		return (Expr *) makeBoolConst(true, false);

	values = timeline_values(timeline, spans_coarsen(buckets, MAX_RANGES));
	for (int i = 0; i < values.count; i++)
	{
		Span span = values.spans[i];
		List *edges = NIL;

		if (span.low != PG_INT64_MIN)
			edges =
				lappend(edges, compare_column(timeline, BTGreaterEqualStrategyNumber, span.low));
		if (span.high != PG_INT64_MAX)
			edges = lappend(edges, compare_column(timeline, BTLessEqualStrategyNumber, span.high));
		ranges = lappend(ranges, make_ands_explicit(edges));
	}
	if (spans_contain(buckets, POSITION_OF_NULL))
		ranges = lappend(ranges, null_test((Expr *) timeline->column, IS_NULL));
	return any_of(ranges);
}

static Expr *
equals_any(Expr *expr, Oid operator, Oid type, Datum *values, int count)
{
	ScalarArrayOpExpr *test = makeNode(ScalarArrayOpExpr);
	TypeCacheEntry *element = lookup_type_cache(type, 0);
	ArrayType *array =
		construct_array(values, count, type, element->typlen, element->typbyval, element->typalign);

	test->opno = operator;
	test->useOr = true;
	test->inputcollid = exprCollation((Node *) expr);
	test->args = list_make2(expr, constant(PointerGetDatum(array), get_array_type(type)));
	test->location = -1;
	return (Expr *) test;
}

/* The planner orders conditions by cost, but WHERE may be what keeps a key from raising an error.
 */
Expr *
source_guard_key(const ViewPlan *plan, int key, Expr *condition)
{
	Expr *expr = plan->keys[key].expr;

	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	if (plan->filter == NIL || IsA(expr, Var))
		return condition;
	return null_unless(make_ands_explicit(plan->filter), condition);
}

Expr *
source_key_among(const ViewPlan *plan, int key, Datum *values, int count, bool or_null)
{
	const PlanKey *planned = &plan->keys[key];
	Oid type = getBaseType(planned->type);
	Expr *expr = copyObject(planned->expr);
	List *choices = NIL;
	Oid left;
	Oid right;

	if (!OidIsValid(planned->equal_op) || !OidIsValid(get_array_type(type)))
		return (Expr *) makeBoolConst(true, false);

	/* Say it as the parser would, as text for varchar, or no index will match. */
	op_input_types(planned->equal_op, &left, &right);
	if (get_typtype(left) != TYPTYPE_PSEUDO)
		type = left;
	if (type != planned->type)
		expr = (Expr *) makeRelabelType(expr, type, -1, planned->collation, COERCE_IMPLICIT_CAST);

	if (count > 0)
		choices = lappend(choices, equals_any(expr, planned->equal_op, type, values, count));
	if (or_null)
		choices = lappend(choices, null_test(planned->expr, IS_NULL));
	return source_guard_key(plan, key, any_of(choices));
}

Expr *
source_in_tables(List *relids)
{
	Datum *values = palloc(list_length(relids) * sizeof(Datum));
	ListCell *cell;

	foreach (cell, relids)
		values[foreach_current_index(cell)] = ObjectIdGetDatum(lfirst_oid(cell));
	return equals_any((Expr *) makeVar(1, TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0),
					  lookup_type_cache(OIDOID, TYPECACHE_EQ_OPR)->eq_opr, OIDOID, values,
					  list_length(relids));
}

/* A query of the source, whose owner needs the right to read the view's columns. */
static Query *
select_from_source(const ViewPlan *plan, List *conditions)
{
	Query *query = makeNode(Query);
	ParseState *pstate = make_parsestate(NULL);
	Relation source = table_open(plan->source, AccessShareLock);
	RangeTblRef *reference = makeNode(RangeTblRef);
	ParseNamespaceItem *item =
		addRangeTableEntryForRelation(pstate, source, AccessShareLock, NULL, plan->inherit, true);
	int column = -1;

	reference->rtindex = item->p_rtindex;
	compat_permissions(item)->checkAsUser = plan->owner;
	while ((column = bms_next_member(plan->columns, column)) >= 0)
		markVarForSelectPriv(pstate,
							 makeVar(1, (AttrNumber) column, InvalidOid, -1, InvalidOid, 0));
	table_close(source, NoLock);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->rtable = pstate->p_rtable;
	compat_copy_permissions(query, pstate);
	query->jointree =
		makeFromExpr(list_make1(reference), (Node *) make_ands_explicit(copyObject(conditions)));
	return query;
}

static TargetEntry *
add_target(List **targets, const void *expr)
{
	TargetEntry *target = makeTargetEntry(copyObjectImpl(expr),
										  (AttrNumber) (list_length(*targets) + 1), NULL, false);

	*targets = lappend(*targets, target);
	return target;
}

static SortGroupClause *
order_by(TargetEntry *target, List *targets, bool descending)
{
	SortGroupClause *clause = makeNode(SortGroupClause);

	clause->tleSortGroupRef = assignSortGroupRef(target, targets);
	clause->nulls_first = descending;
	get_sort_group_operators(exprType((Node *) target->expr), true, true, descending,
							 descending ? NULL : &clause->sortop, &clause->eqop,
							 descending ? &clause->sortop : NULL, &clause->hashable);
	return clause;
}

/* Which aggregate of ours computes the state, and with what arguments before the state's own. */
static Oid
state_computer(const StateAggregate *agg, List **args)
{
	Oid signature[] = {REGPROCEDUREOID, ANYELEMENTOID};

	if (state_is_bag(agg))
		return internal_function("bag", &signature[1], 1);
	*args = lcons(constant(ObjectIdGetDatum(agg->aggfnoid), REGPROCEDUREOID), *args);

	if (!state_has_encoding(agg))
		return internal_function("partial_value", signature, 2);
	signature[1] = ANYOID;
	return internal_function("partial_state", signature, 2);
}

/* The aggregate whose result is the state, encoded. */
static Aggref *
partial_aggref(const PlanPartial *partial)
{
	const StateAggregate *agg = partial->agg;
	Aggref *aggref = makeNode(Aggref);
	List *args = list_copy(partial->args);
	ListCell *cell;

	aggref->aggfnoid = agg->is_result ? agg->aggfnoid : state_computer(agg, &args);
	aggref->aggfilter = partial->filter;
	foreach (cell, args)
	{
		TargetEntry *arg = add_target(&aggref->args, lfirst(cell));

		aggref->aggargtypes = lappend_oid(aggref->aggargtypes, exprType(lfirst(cell)));
		if (partial->distinct)
			aggref->aggdistinct = lappend(aggref->aggdistinct, order_by(arg, aggref->args, false));
	}

	aggref->aggtype = agg->stored_type;
	aggref->inputcollid = partial->collation;
	aggref->aggcollid = type_is_collatable(agg->stored_type) ? partial->collation : InvalidOid;
	aggref->aggstar = args == NIL;
	aggref->aggkind = AGGKIND_NORMAL;
	aggref->aggsplit = AGGSPLIT_SIMPLE;
	aggref->aggno = aggref->aggtransno = aggref->location = -1;
	return aggref;
}

/*
 * Its columns are the keys, the states, and the aggregates that have no state.  A state that
 * follows from a bag is left NULL.
 */
Query *
source_groups_query(const ViewPlan *plan, List *conditions)
{
	Query *query = select_from_source(plan, list_concat_copy(plan->filter, conditions));

	for (int i = 0; i < plan->nkeys; i++)
	{
		TargetEntry *target = add_target(&query->targetList, plan->keys[i].expr);
		SortGroupClause *grouping = copyObject(plan->keys[i].grouping);

		if (grouping == NULL)
			continue;
		grouping->tleSortGroupRef = assignSortGroupRef(target, query->targetList);
		query->groupClause = lappend(query->groupClause, grouping);
	}
	for (int i = 0; i < plan->npartials; i++)
	{
		const PlanPartial *partial = &plan->partials[i];

		if (partial->bag >= 0)
			add_target(&query->targetList,
					   makeNullConst(partial->agg->stored_type, -1, InvalidOid));
		else
			add_target(&query->targetList, partial_aggref(partial));
	}
	for (int i = 0; i < plan->naggregates; i++)
	{
		if (plan->aggregates[i].reading == READ_SERVER)
			add_target(&query->targetList, plan->aggregates[i].aggref);
	}
	query->hasAggs = true;
	return query;
}

/* The time of the row that is "offset" rows back from "newest". */
Query *
source_nth_newest_query(const ViewPlan *plan, int64 newest, int64 offset)
{
	Query *query = select_from_source(
		plan, list_make1(compare_column(plan->timeline, BTLessEqualStrategyNumber, newest)));
	TargetEntry *time = add_target(&query->targetList, plan->timeline->column);

	query->sortClause = list_make1(order_by(time, query->targetList, true));
	query->limitOffset = (Node *) constant(Int64GetDatum(offset), INT8OID);
	query->limitCount = (Node *) constant(Int64GetDatum(1), INT8OID);
	query->limitOption = LIMIT_OPTION_COUNT;
	compat_set_descending(linitial_node(SortGroupClause, query->sortClause));
	return query;
}
