/*
 * plan.c
 *	  A view's query, split into keys, states and finishing expressions.
 *
 * The store's layout follows from the plan, so a query must split the same way every time, after a
 * dump too.  That is why expressions are compared as written, before any simplification.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "query/check.h"
#include "query/plan.h"

typedef struct Splitter
{
	ViewPlan *plan;
	Query *query;
	Relation source;
	bool prefer_server;
	List *keys;
	List *partials;
	List *aggregates;
	bool saw_order_dependent;
} Splitter;

/* Recomputed aggregates that are known not to depend on the order of their input. */
static const Oid order_free_aggregates[] = {
	F_BIT_AND_INT2,
	F_BIT_AND_INT4,
	F_BIT_AND_INT8,
	F_BIT_AND_BIT,
	F_BIT_OR_INT2,
	F_BIT_OR_INT4,
	F_BIT_OR_INT8,
	F_BIT_OR_BIT,
	F_BIT_XOR_INT2,
	F_BIT_XOR_INT4,
	F_BIT_XOR_INT8,
	F_BIT_XOR_BIT,
	F_RANGE_AGG_ANYRANGE,
	F_RANGE_AGG_ANYMULTIRANGE,
	F_RANGE_INTERSECT_AGG_ANYRANGE,
	F_RANGE_INTERSECT_AGG_ANYMULTIRANGE,
};

/* An expression of the query in our terms, with the columns that it uses noted. */
static Node *
take(Splitter *splitter, Node *expr)
{
	Bitmapset *used = NULL;
	int member = -1;

	expr = query_flatten(splitter->query, expr);
	expr = expand_generated_columns_in_expr(expr, splitter->source, 1);
	pull_varattnos(expr, 1, &used);
	while ((member = bms_next_member(used, member)) >= 0)
		splitter->plan->columns =
			bms_add_member(splitter->plan->columns, member + FirstLowInvalidHeapAttributeNumber);
	return expr;
}

static int
find_key(const Splitter *splitter, const Node *expr)
{
	ListCell *cell;

	foreach (cell, splitter->keys)
	{
		if (equal(((PlanKey *) lfirst(cell))->expr, expr))
			return foreach_current_index(cell);
	}
	return -1;
}

static void
add_key(Splitter *splitter, Node *expr, SortGroupClause *grouping)
{
	PlanKey *key = palloc0(sizeof(PlanKey));

	if (find_key(splitter, expr) >= 0)
		return;

	key->expr = (Expr *) expr;
	key->type = exprType(expr);
	key->collation = exprCollation(expr);
	get_typlenbyval(key->type, &key->typlen, &key->typbyval);
	if (grouping != NULL)
	{
		key->grouping = copyObject(grouping);
		key->equal_op = grouping->eqop;
		key->less_op = grouping->sortop;
	}
	splitter->keys = lappend(splitter->keys, key);
}

/* Grouping by a primary key lets a query show the table's other columns.  They are keys to us. */
static bool
add_dependent_keys(Node *node, Splitter *splitter)
{
	if (node == NULL || IsA(node, Aggref) || find_key(splitter, node) >= 0)
		return false;
	if (IsA(node, Var))
		add_key(splitter, node, NULL);
	return expression_tree_walker(node, add_dependent_keys, splitter);
}

/* Find or make a state for the aggregate, sharing one where that is possible. */
static int
add_partial(Splitter *splitter, StateAggregate *agg, List *args, Oid collation, bool distinct)
{
	PlanPartial *partial;
	ListCell *cell;

	foreach (cell, splitter->partials)
	{
		partial = lfirst(cell);
		if (partial->distinct != distinct || !equal(partial->args, args))
			continue;
		if (!state_serves(partial->agg, agg) && state_serves(agg, partial->agg))
			partial->agg = agg;
		if (state_serves(partial->agg, agg))
			return foreach_current_index(cell);
	}

	partial = palloc(sizeof(PlanPartial));
	*partial = (PlanPartial){agg, args, collation, distinct};
	splitter->partials = lappend(splitter->partials, partial);
	return list_length(splitter->partials) - 1;
}

static Expr *
null_unless(Expr *condition, Expr *value)
{
	CaseWhen *when = makeNode(CaseWhen);
	CaseExpr *choice = makeNode(CaseExpr);

	when->expr = condition;
	when->result = value;
	when->location = choice->location = -1;
	choice->casetype = exprType((Node *) value);
	choice->casecollid = exprCollation((Node *) value);
	choice->args = list_make1(when);
	choice->defresult =
		(Expr *) makeNullConst(choice->casetype, exprTypmod((Node *) value), choice->casecollid);
	return (Expr *) choice;
}

/* Give the aggregate a state, if there is one for it. */
static void
choose_state(Splitter *splitter, PlanAggregate *aggregate)
{
	Aggref *aggref = aggregate->aggref;
	Oid aggfnoid = aggref->aggfnoid;
	List *args = NIL;
	StateAggregate *agg;
	bool distinct;
	ListCell *cell;

	foreach (cell, aggref->args)
	{
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			args = lappend(args, lfirst_node(TargetEntry, cell)->expr);
	}
	if (aggfnoid == F_COUNT_ && aggref->aggfilter != NULL)
	{
		aggfnoid = F_COUNT_ANY;
		args = list_make1(makeBoolConst(true, false));
	}
	if (aggref->aggfilter != NULL)
	{
		foreach (cell, args)
			lfirst(cell) = null_unless(aggref->aggfilter, lfirst(cell));
	}

	agg = aggref->aggkind != AGGKIND_NORMAL
			  ? NULL
			  : state_aggregate(aggfnoid, args != NIL ? exprType(linitial(args)) : InvalidOid,
								aggref->inputcollid);

	/* An extreme is the same with or without its duplicates. */
	distinct = aggref->aggdistinct != NIL && (agg == NULL || state_is_reversible(agg));
	aggregate->recomputed = agg == NULL || distinct;
	aggregate->order_dependent = agg == NULL;

	if (agg != NULL && (agg->inexact || !(distinct || splitter->prefer_server)))
	{
		aggregate->agg = agg;
		aggregate->partial = add_partial(splitter, agg, args, aggref->inputcollid, distinct);
	}
}

/* Break the ties of an aggregate's ORDER BY by its arguments.  False if order can still show. */
static bool
settle_order(Aggref *aggref)
{
	bool settled = true;
	ListCell *cell;

	if (aggref->aggkind != AGGKIND_NORMAL || aggref->aggdistinct != NIL)
		return true;
	for (size_t i = 0; i < lengthof(order_free_aggregates); i++)
	{
		if (aggref->aggfnoid == order_free_aggregates[i])
			return true;
	}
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

static int
add_aggregate(Splitter *splitter, Aggref *aggref)
{
	PlanAggregate *aggregate = palloc0(sizeof(PlanAggregate));
	ListCell *cell;

	aggregate->written = aggref;
	aggregate->aggref = copyObject(aggref);
	choose_state(splitter, aggregate);
	if (aggregate->order_dependent)
		aggregate->order_dependent = !settle_order(aggregate->aggref);
	splitter->saw_order_dependent |= aggregate->order_dependent;
	splitter->plan->recomputed |= aggregate->recomputed;

	foreach (cell, splitter->aggregates)
	{
		if (equal(((PlanAggregate *) lfirst(cell))->aggref, aggregate->aggref))
			return foreach_current_index(cell);
	}
	splitter->aggregates = lappend(splitter->aggregates, aggregate);
	return list_length(splitter->aggregates) - 1;
}

/* Restate an expression over the row of a group's keys and aggregates. */
static Node *
over_group(Node *node, Splitter *splitter)
{
	int position;

	if (node == NULL)
		return NULL;

	position = find_key(splitter, node);
	if (position < 0 && IsA(node, Aggref))
		position = list_length(splitter->keys) + add_aggregate(splitter, (Aggref *) node);
	if (position < 0)
		return expression_tree_mutator(node, over_group, splitter);

	return (Node *) makeVar(1, (AttrNumber) (position + 1), exprType(node), exprTypmod(node),
							exprCollation(node), 0);
}

/* As the planner does, apply the conditions that need no aggregate to rows.  Returns the rest. */
static List *
lower_having(Splitter *splitter, List *conditions)
{
	List *rest = NIL;
	ListCell *cell;

	foreach (cell, conditions)
	{
		if (splitter->query->groupClause == NIL || contain_agg_clause(lfirst(cell)))
			rest = lappend(rest, lfirst(cell));
		else
			splitter->plan->filter = lappend(splitter->plan->filter, lfirst(cell));
	}
	return rest;
}

static void
split_results(Splitter *splitter, List *targets, List *having)
{
	ViewPlan *plan = splitter->plan;
	ListCell *cell;

	plan->outputs = palloc0(list_length(targets) * sizeof(PlanOutput));
	foreach (cell, targets)
	{
		TargetEntry *target = lfirst_node(TargetEntry, cell);
		PlanOutput *output = &plan->outputs[plan->noutputs++];

		splitter->saw_order_dependent = false;
		output->name = pstrdup(target->resname);
		output->expr = (Expr *) over_group((Node *) target->expr, splitter);
		output->order_dependent = splitter->saw_order_dependent;
	}

	splitter->saw_order_dependent = false;
	if (having != NIL)
		plan->having = (Expr *) over_group((Node *) make_ands_explicit(having), splitter);
	plan->having_order_dependent = splitter->saw_order_dependent;
}

static void *
to_array(List *items, Size size, int *count)
{
	char *array = palloc(list_length(items) * size);
	ListCell *cell;

	foreach (cell, items)
		memcpy(array + foreach_current_index(cell) * size, lfirst(cell), size);
	*count = list_length(items);
	return array;
}

static int
add_column(List **columns, const char *name, void *like)
{
	*columns = lappend(*columns, makeTargetEntry(like, (AttrNumber) (list_length(*columns) + 1),
												 pstrdup(name), false));
	return list_length(*columns) - 1;
}

/* True if the chosen keys can be too long for an index entry. */
static bool
choose_index_keys(ViewPlan *plan)
{
	int bucket = plan->timeline != NULL ? plan->timeline->key : -1;
	bool unbounded = false;

	if (bucket >= 0)
		plan->index_keys = list_make1_int(bucket);
	for (int i = 0; i < plan->nkeys && list_length(plan->index_keys) < INDEX_MAX_KEYS; i++)
	{
		if (i == bucket || !OidIsValid(plan->keys[i].less_op))
			continue;
		plan->index_keys = lappend_int(plan->index_keys, i);
		unbounded |= plan->keys[i].typlen < 0;
	}
	return unbounded || (plan->nkeys > 0 && plan->index_keys == NIL);
}

static void
lay_out_store(ViewPlan *plan)
{
	List *columns = NIL;

	for (int i = 0; i < plan->nkeys; i++)
		add_column(&columns, psprintf("key_%d", i + 1), plan->keys[i].expr);
	for (int i = 0; i < plan->noutputs; i++)
	{
		PlanOutput *output = &plan->outputs[i];

		if (IsA(output->expr, Var) && ((Var *) output->expr)->varattno <= plan->nkeys)
			output->column = ((Var *) output->expr)->varattno - 1;
		else
			output->column = add_column(&columns, psprintf("result_%d", i + 1), output->expr);
	}
	plan->nresults = list_length(columns);

	plan->visible_column = plan->overflow_column = plan->state_column = -1;
	if (plan->having != NULL)
		plan->visible_column = add_column(&columns, "visible", plan->having);
	if (choose_index_keys(plan))
		plan->overflow_column =
			add_column(&columns, "overflow", makeNullConst(INT4OID, -1, InvalidOid));

	if (!plan->recomputed)
		plan->state_column = list_length(columns);
	for (int i = 0; i < plan->npartials && !plan->recomputed; i++)
	{
		Oid type = plan->partials[i].agg->stored_type;

		add_column(&columns, psprintf("state_%d", i + 1),
				   makeNullConst(type, -1, get_typcollation(type)));
	}
	plan->store_desc = ExecTypeFromTL(columns);
}

static List *
simplify_each(List *exprs)
{
	return (List *) expression_planner((Expr *) exprs);
}

/* Make the expressions ready for the executor. */
static void
simplify(ViewPlan *plan)
{
	plan->filter = simplify_each(plan->filter);
	plan->having = expression_planner(plan->having);
	for (int i = 0; i < plan->nkeys; i++)
		plan->keys[i].expr = expression_planner(plan->keys[i].expr);
	for (int i = 0; i < plan->npartials; i++)
		plan->partials[i].args = simplify_each(plan->partials[i].args);
	for (int i = 0; i < plan->noutputs; i++)
		plan->outputs[i].expr = expression_planner(plan->outputs[i].expr);
}

/*
 * Split a query that query_parse has accepted.  With prefer_server, only the aggregates that the
 * server gets wrong have states: such a plan is a second opinion, and cannot be folded.
 */
ViewPlan *
plan_build(Query *query, bool prefer_server)
{
	ViewPlan *plan = palloc0(sizeof(ViewPlan));
	Splitter splitter = {plan, query, NULL, prefer_server};
	int index;
	RangeTblEntry *source = query_source(query, &index);
	List *targets = NIL;
	List *having;
	ListCell *cell;

	plan->source = source->relid;
	plan->inherit = source->inh;
	splitter.source = table_open(source->relid, AccessShareLock);

	foreach (cell, query->groupClause)
		add_key(&splitter,
				take(&splitter, get_sortgroupclause_expr(lfirst(cell), query->targetList)),
				lfirst(cell));
	foreach (cell, query->targetList)
	{
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			targets = lappend(targets, take(&splitter, lfirst(cell)));
	}
	plan->filter = make_ands_implicit((Expr *) take(&splitter, query->jointree->quals));
	having =
		lower_having(&splitter, make_ands_implicit((Expr *) take(&splitter, query->havingQual)));
	table_close(splitter.source, NoLock);

	add_dependent_keys((Node *) list_make2(targets, having), &splitter);
	add_partial(&splitter, state_aggregate(F_COUNT_, InvalidOid, InvalidOid), NIL, InvalidOid,
				false);
	split_results(&splitter, targets, having);

	plan->keys = to_array(splitter.keys, sizeof(PlanKey), &plan->nkeys);
	plan->partials = to_array(splitter.partials, sizeof(PlanPartial), &plan->npartials);
	plan->aggregates = to_array(splitter.aggregates, sizeof(PlanAggregate), &plan->naggregates);
	plan->recomputed |= prefer_server;
	if (plan->nkeys > PLAN_MAX_KEYS)
		query_refuse(psprintf("%d group keys", plan->nkeys), NULL,
					 psprintf("Use at most %d, or combine some in an array.", PLAN_MAX_KEYS));

	/* A key that buckets is better than one that is a bare time. */
	for (int bare = 0; bare <= 1; bare++)
	{
		for (int i = 0; i < plan->nkeys && plan->timeline == NULL; i++)
		{
			if (plan->keys[i].grouping != NULL)
				plan->timeline = timeline_of_key(plan->keys[i].expr, i, bare);
		}
	}

	lay_out_store(plan);
	simplify(plan);
	return plan;
}

const char *
plan_column_name(const ViewPlan *plan, int column)
{
	return NameStr(TupleDescAttr(plan->store_desc, column)->attname);
}

/* We read and write values by position, so the relation must have the store's first columns. */
void
plan_check_columns(const ViewPlan *plan, Relation rel, int count)
{
	TupleDesc desc = RelationGetDescr(rel);
	bool same = desc->natts == count;

	for (int i = 0; i < count && same; i++)
		same = TupleDescAttr(desc, i)->atttypid == TupleDescAttr(plan->store_desc, i)->atttypid;
	if (!same)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("columns of \"%s\" do not match the definition of its view",
							   RelationGetRelationName(rel)),
						errhint("Drop the continuous view, and create it again.")));
}
