/*
 * from.c
 *	  Turning a query's FROM and WHERE into an Input.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/objects.h"
#include "compat.h"
#include "query/check.h"
#include "query/exprs.h"
#include "query/from.h"
#include "query/joins.h"
#include "query/levels.h"
#include "query/plan.h"

typedef struct ScopeItem
{
	List *columns;	/* what each column of a range table entry is, over the input */
	Source *source; /* if it is a relation */
	List *stored;	/* of a table, what each column is over those that it stores */
} ScopeItem;

/* Inputs that are inner-joined, in any order. */
typedef struct Product
{
	List *factors;
	List *conditions;
} Product;

static Input *build_item(Scope *scope, int rtindex);
static void collect_product(Scope *scope, Node *node, Product *product);

static int
new_varno(FromBuilder *builder, const char *name, List *column_names)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);

	entry->rtekind = RTE_NAMEDTUPLESTORE;
	entry->eref = makeAlias(name, column_names);
	builder->names = lappend(builder->names, entry);
	return list_length(builder->names);
}

static void
note_mention(const ScopeItem *item, AttrNumber column)
{
	Source *source = item->source;
	ListCell *cell;

	if (!source_is_table(source))
		source->mentioned = bms_add_member(source->mentioned, column);
	else
	{
		foreach (cell, pull_var_clause(list_nth(item->stored, column - 1), 0))
			source->mentioned = bms_add_member(source->mentioned, lfirst_node(Var, cell)->varattno);
	}
}

static Node *
over_input(Node *node, Scope *scope)
{
	Var *var = (Var *) node;
	RangeTblEntry *entry;
	ScopeItem *item;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, over_input, scope);

	entry = rt_fetch(var->varno, scope->query->rtable);
	if (entry->rtekind == RTE_JOIN)
		return over_input(list_nth(entry->joinaliasvars, var->varattno - 1), scope);

	item = &scope->items[var->varno];
	if (item->source != NULL)
		note_mention(item, var->varattno);
	return copyObject(list_nth(item->columns, var->varattno - 1));
}

/* A copy of an expression in one of the level's clauses, over the level's input. */
Node *
from_translate(Scope *scope, Node *expr, const char *clause)
{
	Written *written = palloc(sizeof(Written));

	*written = (Written){clause, over_input(flatten_group_exprs(NULL, scope->query, expr), scope)};
	scope->builder->written = lappend(scope->builder->written, written);
	return copyObject(written->expr);
}

/* The bucket that a column is in every arm, if it is one, with the arms' own columns in "inner". */
static Expr *
common_bucket(List *arms, int column, List **inner)
{
	Expr *function = NULL;
	ListCell *cell;

	foreach (cell, arms)
	{
		Timeline *timeline =
			timeline_of_key(list_nth(((InputArm *) lfirst(cell))->targets, column), 0, false);

		if (timeline == NULL || (function != NULL && !equal(function, timeline->function)))
			return NULL;
		function = timeline->function;
		*inner = lappend(*inner, timeline->column);
	}
	return function;
}

/*
 * Sets *columns to the union's columns.  A bucket is lifted out of the arms, so that the view knows
 * it for one.  Being strict, it means the same above an outer join.
 */
static Input *
make_union(FromBuilder *builder, const Alias *alias, List *arms, List **columns)
{
	int varno = new_varno(builder, alias->aliasname, copyObject(alias->colnames));
	Alias *names = llast_node(RangeTblEntry, builder->names)->eref;
	Input *input = input_create(INPUT_UNION, bms_make_singleton(varno));
	InputArm *first = linitial(arms);
	int count = list_length(first->targets);

	input->arms = arms;
	*columns = NIL;
	for (int i = 0; i < count; i++)
	{
		List *inner = NIL;
		Expr *bucket = common_bucket(arms, i, &inner);
		ListCell *cell;

		if (bucket == NULL)
		{
			*columns = lappend(*columns, var_like(varno, i + 1, list_nth(first->targets, i)));
			continue;
		}
		foreach (cell, arms)
		{
			InputArm *arm = lfirst(cell);

			arm->targets = lappend(arm->targets, list_nth(inner, foreach_current_index(cell)));
		}
		names->colnames = lappend(names->colnames, makeString("time"));
		*columns = lappend(
			*columns, timeline_apply(bucket, (Expr *) var_like(varno, list_length(first->targets),
															   linitial(inner))));
	}
	return input;
}

static InputArm *
make_arm(Input *input, List *targets)
{
	InputArm *arm = palloc(sizeof(InputArm));

	*arm = (InputArm){input, targets};
	return arm;
}

static Input *
make_source(FromBuilder *builder, const RangeTblEntry *entry, Source *source, List *column_names)
{
	Input *input;

	source->varno = new_varno(builder, entry->eref->aliasname, column_names);
	builder->sources = lappend(builder->sources, source);
	input = input_create(INPUT_SOURCE, bms_make_singleton(source->varno));
	input->source = source;
	return input;
}

static bool
has_outer_join(const Query *query)
{
	ListCell *cell;

	foreach (cell, query->rtable)
	{
		if (lfirst_node(RangeTblEntry, cell)->jointype != JOIN_INNER)
			return true;
	}
	return false;
}

static Input *
build_table(Scope *scope, const RangeTblEntry *entry, ScopeItem *item)
{
	Relation table = table_open(entry->relid, AccessShareLock);
	TupleDesc desc = RelationGetDescr(table);
	List *names = NIL;
	bool computed = false;
	Input *input;

	for (int i = 0; i < desc->natts; i++)
		names = lappend(names, makeString(pstrdup(NameStr(TupleDescAttr(desc, i)->attname))));
	input = make_source(scope->builder, entry, item->source, names);

	for (int i = 0; i < desc->natts; i++)
	{
		Node *column = (Node *) column_var(item->source->varno, desc, i);

		if (TupleDescAttr(desc, i)->attisdropped)
			column = (Node *) makeBoolConst(false, true);
		else if (compat_is_virtual(TupleDescAttr(desc, i)))
		{
			column = expand_generated_columns_in_expr(column, table, item->source->varno);
			computed = true;
		}
		item->columns = lappend(item->columns, column);
	}
	item->stored = list_copy(item->columns);
	table_close(table, NoLock);

	/* Virtual columns have to be computed below an outer join. */
	if (computed && has_outer_join(scope->query))
		input = make_union(scope->builder, makeAlias(entry->eref->aliasname, names),
						   list_make1(make_arm(input, item->columns)), &item->columns);
	return input;
}

static Input *
build_view(FromBuilder *builder, const RangeTblEntry *entry, Source *source, List **columns)
{
	const ViewPlan *plan = source_plan(source);
	List *names = NIL;
	Input *input;

	for (int i = 0; i < plan->nresults; i++)
	{
		char *name = "key";

		for (int output = 0; output < plan->noutputs; output++)
		{
			if (plan->outputs[output].column == i)
				name = pstrdup(strVal(list_nth(entry->eref->colnames, output)));
		}
		names = lappend(names, makeString(name));
	}
	input = make_source(builder, entry, source, names);

	for (int i = 0; i < plan->noutputs; i++)
		*columns =
			lappend(*columns, column_var(source->varno, plan->store_desc, plan->outputs[i].column));
	return input;
}

/* A WITH query that is mentioned twice is one stage. */
static Source *
stage_source(FromBuilder *builder, Query *query)
{
	Source *source = palloc0(sizeof(Source));
	int count = list_length(builder->stages);
	ListCell *cell;

	foreach (cell, builder->stages)
	{
		if (query_is_copy(((Source *) lfirst(cell))->stage, query))
			return memcpy(source, lfirst(cell), sizeof(Source));
	}

	source->stage = query;
	if (builder->stage_views == NIL)
		source->draft = plan_build(query, NIL, false);
	else if (count < list_length(builder->stage_views))
		source->view = list_nth_int(builder->stage_views, count);
	else
		elog(ERROR, "continuous view has more subqueries than stages");
	builder->stages = lappend(builder->stages, source);
	return source;
}

static Expr *
coerce_column(Expr *expr, Oid type, int32 typmod, Oid collation)
{
	Oid from = exprType((Node *) expr);
	Node *stand_in = (Node *) var_like(1, 1, expr);

	if (contain_mutable_functions(coerce_to_common_type(NULL, stand_in, type, "UNION")))
		query_refuse(
			psprintf("UNION ALL of types %s and %s", format_type_be(from), format_type_be(type)),
			"The conversion can differ from session to session.",
			"Give the column one type in every SELECT.");
	return (Expr *) applyRelabelType(coerce_to_common_type(NULL, (Node *) expr, type, "UNION"),
									 type, typmod, collation, COERCE_IMPLICIT_CAST, -1, false);
}

static List *
build_arms(Scope *scope, Node *node)
{
	SetOperationStmt *both = (SetOperationStmt *) node;
	List *arms;
	ListCell *cell;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
	{
		int rtindex = ((RangeTblRef *) node)->rtindex;
		Input *input = build_item(scope, rtindex);

		return list_make1(make_arm(input, list_copy(scope->items[rtindex].columns)));
	}

	arms = build_arms(scope, both->larg);
	arms = list_concat(arms, build_arms(scope, both->rarg));
	foreach (cell, arms)
	{
		ListCell *target;

		foreach (target, ((InputArm *) lfirst(cell))->targets)
		{
			int i = foreach_current_index(target);

			lfirst(target) = coerce_column(lfirst(target), list_nth_oid(both->colTypes, i),
										   list_nth_int(both->colTypmods, i),
										   list_nth_oid(both->colCollations, i));
		}
	}
	return arms;
}

static Scope *
make_scope(FromBuilder *builder, Query *query)
{
	Scope *scope = palloc(sizeof(Scope));

	*scope = (Scope){builder, query, palloc0((list_length(query->rtable) + 1) * sizeof(ScopeItem))};
	return scope;
}

static List *
subquery_arms(FromBuilder *builder, Query *query)
{
	Scope *scope;
	List *targets = NIL;
	ListCell *cell;

	if (query->setOperations != NULL)
		return build_arms(make_scope(builder, query), query->setOperations);

	scope = from_build(builder, query);
	foreach (cell, query->targetList)
	{
		TargetEntry *target = lfirst_node(TargetEntry, cell);

		if (!target->resjunk)
			targets = lappend(targets, from_translate(scope, (Node *) target->expr, "SELECT"));
	}
	return list_make1(make_arm(scope->input, targets));
}

static Input *
build_item(Scope *scope, int rtindex)
{
	FromBuilder *builder = scope->builder;
	RangeTblEntry *entry = rt_fetch(rtindex, scope->query->rtable);
	ScopeItem *item = &scope->items[rtindex];

	if (entry->rtekind == RTE_SUBQUERY && query_is_stage(entry->subquery))
		return build_view(builder, entry, stage_source(builder, entry->subquery), &item->columns);
	if (entry->rtekind == RTE_SUBQUERY)
		return make_union(builder, entry->eref, subquery_arms(builder, entry->subquery),
						  &item->columns);

	item->source = palloc0(sizeof(Source));
	item->source->relid = entry->relid;
	item->source->inherit = entry->inh;
	if (entry->relkind != RELKIND_VIEW)
		return build_table(scope, entry, item);

	LockRelationOid(entry->relid, AccessShareLock);
	if ((item->source->view = view_find(entry->relid)) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 errmsg("continuous view \"%s\" is not yet restored", get_rel_name(entry->relid)),
				 errhint("Finish restoring the database.")));
	return build_view(builder, entry, item->source, &item->columns);
}

static Input *
build_product(Scope *scope, Node *node)
{
	Product product = {0};

	collect_product(scope, node, &product);
	return joins_inner(product.factors, product.conditions);
}

static List *
conditions_of(Scope *scope, Node *node)
{
	return make_ands_implicit((
		Expr *) (IsA(node, JoinExpr) ? from_translate(scope, ((JoinExpr *) node)->quals, "ON")
									 : from_translate(scope, ((FromExpr *) node)->quals, "WHERE")));
}

static Input *
build_outer_join(Scope *scope, JoinExpr *join)
{
	Input *first = build_product(scope, join->larg);
	Input *second = build_product(scope, join->rarg);
	List *on = conditions_of(scope, (Node *) join);

	return join->jointype == JOIN_LEFT ? joins_left(first, second, on)
									   : joins_left(second, first, on);
}

static void
collect_product(Scope *scope, Node *node, Product *product)
{
	JoinExpr *join = (JoinExpr *) node;
	ListCell *cell;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		product->factors =
			lappend(product->factors, build_item(scope, ((RangeTblRef *) node)->rtindex));
	else if (IsA(node, JoinExpr) && join->jointype != JOIN_INNER)
		product->factors = lappend(product->factors, build_outer_join(scope, join));
	else
	{
		foreach (cell, IsA(node, JoinExpr) ? list_make2(join->larg, join->rarg)
										   : ((FromExpr *) node)->fromlist)
			collect_product(scope, lfirst(cell), product);
		product->conditions = list_concat(product->conditions, conditions_of(scope, node));
	}
}

/* The query has been checked, and has no WITH and no set operation of its own. */
Scope *
from_build(FromBuilder *builder, Query *query)
{
	Scope *scope = make_scope(builder, query);

	scope->input = build_product(scope, (Node *) query->jointree);
	return scope;
}
