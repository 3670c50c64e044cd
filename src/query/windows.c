/*
 * windows.c
 *	  Splitting a query that has window functions.
 *
 * What all of its windows are partitioned by become the narrowing keys, so a change has just
 * its own partition recomputed.  The result must not depend on the order in which stored rows are
 * read, so ties in a window's order are broken by the rows' keys wherever that is allowed.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parse_clause.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "query/calls.h"
#include "query/select.h"
#include "query/split.h"

typedef struct WindowSplit
{
	Splitter *splitter;
	int nrow_keys; /* the first keys, which are unique without the others */
	bool saw_order_dependent;
} WindowSplit;

static bool
list_calls(Node *node, List **calls)
{
	if (node != NULL && IsA(node, WindowFunc))
		*calls = lappend(*calls, node);
	return expression_tree_walker(node, list_calls, calls);
}

static WindowClause *
window_of(List *windows, const WindowFunc *call)
{
	ListCell *cell;

	foreach (cell, windows)
	{
		if (lfirst_node(WindowClause, cell)->winref == call->winref)
			return lfirst(cell);
	}
	return NULL;
}

static void
take_window(Splitter *splitter, const WindowFunc *call)
{
	ViewPlan *plan = splitter->plan;
	WindowClause *window = copyObject(window_of(splitter->query->windowClause, call));
	ListCell *cell;

	window->startOffset = split_take(splitter, window->startOffset, "a window's frame");
	window->endOffset = split_take(splitter, window->endOffset, "a window's frame");
	foreach (cell, list_concat_copy(window->partitionClause, window->orderClause))
	{
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		Node *expr = split_take(
			splitter, get_sortgroupclause_expr(clause, splitter->query->targetList), "OVER");
		TargetEntry *target = tlist_member((Expr *) expr, plan->window_targets);

		if (target == NULL)
			target = select_target(&plan->window_targets, expr);
		clause->tleSortGroupRef = assignSortGroupRef(target, plan->window_targets);
	}
	plan->windows = lappend(plan->windows, window);
}

static bool
has_clause_on(const ViewPlan *plan, List *clauses, const Expr *expr)
{
	return list_member(get_sortgrouplist_exprs(clauses, plan->window_targets), expr);
}

static void
add_partition_keys(Splitter *splitter)
{
	ViewPlan *plan = splitter->plan;
	ListCell *cell;

	foreach (cell, splitter->keys)
		((PlanKey *) lfirst(cell))->narrows = false;

	foreach (cell, linitial_node(WindowClause, plan->windows)->partitionClause)
	{
		Expr *expr = (Expr *) get_sortgroupclause_expr(lfirst(cell), plan->window_targets);
		bool common = true;
		ListCell *other;

		foreach (other, plan->windows)
			common &= has_clause_on(plan, lfirst_node(WindowClause, other)->partitionClause, expr);
		if (common)
			split_add_key(splitter, copyObject(expr), lfirst(cell))->narrows = true;
	}
}

/* The keys by which rows that the window takes for peers can differ. */
static List *
tied_keys(const WindowSplit *split, const WindowClause *window)
{
	List *clauses = list_concat_copy(window->partitionClause, window->orderClause);
	List *keys = NIL;

	for (int i = 0; i < split->nrow_keys; i++)
	{
		PlanKey *key = list_nth(split->splitter->keys, i);

		if (key->grouping != NULL && !has_clause_on(split->splitter->plan, clauses, key->expr))
			keys = lappend(keys, key);
	}
	return keys;
}

static bool
is_ranking(Oid function)
{
	return function == F_RANK_ || function == F_DENSE_RANK_ || function == F_PERCENT_RANK_ ||
		   function == F_CUME_DIST_;
}

static bool
ignores_frame(Oid function)
{
	switch (function)
	{
		case F_ROW_NUMBER:
		case F_NTILE:
		case F_LAG_ANYELEMENT:
		case F_LAG_ANYELEMENT_INT4:
		case F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE:
		case F_LEAD_ANYELEMENT:
		case F_LEAD_ANYELEMENT_INT4:
		case F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE:
			return true;
		default:
			return get_func_prokind(function) == PROKIND_WINDOW &&
				   get_func_namespace(function) == get_namespace_oid("fold", false);
	}
}

/* Would the call mean something else if its peers were put in order? */
static bool
needs_peers(const WindowFunc *call, int frame)
{
	if (ignores_frame(call->winfnoid))
		return false;
	if (frame & (FRAMEOPTION_EXCLUDE_GROUP | FRAMEOPTION_EXCLUDE_TIES))
		return true;
	if (frame & FRAMEOPTION_ROWS)
		return false;
	if (!(frame & FRAMEOPTION_START_UNBOUNDED_PRECEDING))
		return true;
	return !(frame & FRAMEOPTION_END_UNBOUNDED_FOLLOWING) &&
		   (call->winfnoid != F_FIRST_VALUE || frame != FRAMEOPTION_DEFAULTS);
}

/* Give the call a window of its own, with the keys added to its order.  False if one has none. */
static bool
break_ties(ViewPlan *plan, WindowFunc *call, List *keys)
{
	WindowClause *window = copyObject(window_of(plan->windows, call));
	bool settled = true;
	ListCell *cell;

	if (ignores_frame(call->winfnoid))
	{
		window->frameOptions = FRAMEOPTION_DEFAULTS;
		window->startOffset = window->endOffset = NULL;
	}
	foreach (cell, keys)
	{
		PlanKey *key = lfirst(cell);
		TargetEntry *target = tlist_member(key->expr, plan->window_targets);

		if (!OidIsValid(key->less_op))
		{
			settled = false;
			continue;
		}
		if (target == NULL)
			target = select_target(&plan->window_targets, key->expr);
		window->orderClause =
			lappend(window->orderClause, select_order(target, plan->window_targets, false));
	}

	foreach (cell, plan->windows)
		window->winref = Max(window->winref, lfirst_node(WindowClause, cell)->winref + 1);
	call->winref = window->winref;
	plan->windows = lappend(plan->windows, window);
	return settled;
}

static Node *
settle_calls(Node *node, WindowSplit *split)
{
	ViewPlan *plan = split->splitter->plan;
	WindowFunc *call;
	WindowClause *window;
	StateAggregate *agg = NULL;
	List *keys;

	if (node == NULL || !IsA(node, WindowFunc))
		return expression_tree_mutator(node, settle_calls, split);

	call = copyObject((WindowFunc *) node);
	window = window_of(plan->windows, call);
	keys = is_ranking(call->winfnoid) ? NIL : tied_keys(split, window);
	if (call->winagg)
		agg = states_for_window(call);

	if (keys != NIL && !needs_peers(call, window->frameOptions))
		split->saw_order_dependent |= !break_ties(plan, call, keys);
	else if (keys != NIL)
		split->saw_order_dependent |= agg == NULL;
	return call->winagg ? (Node *) call_exactly((Expr *) call) : (Node *) call;
}

/* The rows' keys have been added.  The outputs are left over the input's row. */
void
split_windows(Splitter *splitter, List *outputs)
{
	WindowSplit split = {splitter, list_length(splitter->keys)};
	List *calls = NIL;
	ListCell *cell;

	splitter->plan->kind = PLAN_WINDOWS;
	foreach (cell, outputs)
		list_calls((Node *) ((PlanOutput *) lfirst(cell))->expr, &calls);
	foreach (cell, calls)
	{
		if (window_of(splitter->plan->windows, lfirst(cell)) == NULL)
			take_window(splitter, lfirst(cell));
	}
	add_partition_keys(splitter);

	foreach (cell, outputs)
	{
		PlanOutput *output = lfirst(cell);

		split.saw_order_dependent = false;
		output->expr = (Expr *) settle_calls((Node *) output->expr, &split);
		output->order_dependent = split.saw_order_dependent;
	}
}
