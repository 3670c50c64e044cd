/*
 * plan.c
 *	  A view's query, split into keys, states and finishing expressions.
 *
 * The store's layout follows from the plan, so a query must split the same way every time, after a
 * dump too.  That is why expressions are compared as written, before any simplification.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "query/check.h"
#include "query/layout.h"
#include "query/states.h"

typedef struct Splitter
{
	ViewPlan *plan;
	Query *query;
	Relation source;
	StateChooser states;
	List *keys;
	List *aggregates;
	bool saw_order_dependent;
} Splitter;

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

static int
add_aggregate(Splitter *splitter, Aggref *aggref)
{
	PlanAggregate *aggregate;
	int index;

	for (index = 0; index < list_length(splitter->aggregates); index++)
	{
		if (equal(((PlanAggregate *) list_nth(splitter->aggregates, index))->written, aggref))
			break;
	}
	if (index == list_length(splitter->aggregates))
		splitter->aggregates =
			lappend(splitter->aggregates, states_for_aggregate(&splitter->states, aggref));

	aggregate = list_nth(splitter->aggregates, index);
	splitter->saw_order_dependent |= aggregate->order_dependent;
	splitter->plan->recomputed |= aggregate->recomputed;
	return index;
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
	{
		plan->partials[i].args = simplify_each(plan->partials[i].args);
		plan->partials[i].filter = expression_planner(plan->partials[i].filter);
	}
	for (int i = 0; i < plan->noutputs; i++)
		plan->outputs[i].expr = expression_planner(plan->outputs[i].expr);
}

/*
 * Split, as its owner, a query that query_parse has accepted.  With prefer_server, only the
 * aggregates that the server gets wrong have states: such a plan is a second opinion, and cannot be
 * folded.
 */
ViewPlan *
plan_build(Query *query, bool prefer_server)
{
	ViewPlan *plan = palloc0(sizeof(ViewPlan));
	Splitter splitter = {plan, query, NULL, {prefer_server}};
	int index;
	RangeTblEntry *source = query_source(query, &index);
	List *targets = NIL;
	List *having;
	ListCell *cell;

	plan->owner = GetUserId();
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
	states_count_rows(&splitter.states);
	foreach (cell, splitter.keys)
		states_for_key(&splitter.states, lfirst(cell));
	split_results(&splitter, targets, having);

	plan->keys = to_array(splitter.keys, sizeof(PlanKey), &plan->nkeys);
	plan->partials = to_array(splitter.states.partials, sizeof(PlanPartial), &plan->npartials);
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

	layout_store(plan);
	simplify(plan);
	return plan;
}

/* Do equal values of the type always have the same bytes? */
bool
equal_means_identical(Oid type, Oid collation)
{
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
	Oid test = get_opfamily_proc(entry->btree_opf, entry->btree_opintype, entry->btree_opintype,
								 BTEQUALIMAGE_PROC);

	/* The server says so of char(n) too, whose trailing spaces it does not count. */
	return entry->btree_opintype != BPCHAROID && OidIsValid(test) &&
		   DatumGetBool(
			   OidFunctionCall1Coll(test, collation, ObjectIdGetDatum(entry->btree_opintype)));
}
