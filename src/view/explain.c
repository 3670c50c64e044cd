/*
 * explain.c
 *	  fold.explain and fold.check.
 */
#include "postgres.h"

#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/attempt.h"
#include "catalog/objects.h"
#include "query/bounds.h"
#include "query/cache.h"
#include "query/check.h"
#include "query/lineage.h"
#include "view/view.h"

#define RECOMPUTE "recompute the group"
#define RECOMPUTE_ROW "recompute the row from stored groups"
#define RECOMPUTE_PARTITION "recompute the partition from stored groups"
#define JOIN_CHANGES "join the changed rows to the other side"

enum
{
	COLUMN_PART,
	COLUMN_TIER,
	COLUMN_ON_INSERT,
	COLUMN_ON_DELETE,
	COLUMN_WANTED_INDEX,
	COLUMN_NOTE,
	NUM_COLUMNS
};

typedef struct Check
{
	char *sql;
	ViewPlan *plan;
} Check;

PG_FUNCTION_INFO_V1(fold_explain);
PG_FUNCTION_INFO_V1(fold_check);

static void
put_row(FunctionCallInfo fcinfo, const char *const *texts)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Datum values[NUM_COLUMNS] = {0};
	bool nulls[NUM_COLUMNS];

	for (int i = 0; i < NUM_COLUMNS; i++)
	{
		if (!(nulls[i] = texts[i] == NULL))
			values[i] = CStringGetTextDatum(texts[i]);
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* A command for each table that has an index on none of these Origins, or NULL. */
static char *
wanted_indexes(List *origins)
{
	List *done = NIL;
	char *commands = NULL;
	ListCell *cell;

	foreach (cell, origins)
	{
		Origin *first = lfirst(cell);
		Oid table = first->source->relid;
		bool indexed = !source_is_table(first->source) || list_member_ptr(done, first->source);
		char *command;
		ListCell *other;

		done = lappend(done, first->source);
		foreach (other, origins)
			indexed = indexed || (((Origin *) lfirst(other))->source == first->source &&
								  source_is_indexed(table, ((Origin *) lfirst(other))->column));
		if (indexed)
			continue;

		command = psprintf("CREATE INDEX ON %s (%s)", relation_qualified_name(table),
						   quote_identifier(get_attname(table, first->column, false)));
		if (commands == NULL || strstr(commands, command) == NULL)
			commands = commands == NULL ? command : psprintf("%s; %s", commands, command);
	}
	return commands;
}

/* The Origins by which the rows of a group are best found. */
static List *
finding_columns(const ViewPlan *plan)
{
	List *origins = NIL;

	if (plan->timeline != NULL)
		return lineage_origins(plan->input, (Expr *) plan_over_input(plan, plan->timeline->column));

	for (int i = 0; i < plan->nkeys; i++)
	{
		if (plan->keys[i].narrows && plan->keys[i].grouping != NULL &&
			OidIsValid(plan->keys[i].less_op))
			origins = list_concat(
				origins,
				lineage_origins(plan->input, (Expr *) plan_over_input(plan, plan->keys[i].expr)));
	}
	return origins;
}

static const char *
note_on(const ViewPlan *plan, const PlanAggregate *aggregate, bool reads_source)
{
	if (aggregate != NULL && aggregate->order_dependent)
		return aggregate->recomputed
				   ? "may depend on the order of rows, so fold.verify skips it; add ORDER BY to the call"
				   : "may depend on the order of rows, so fold.verify skips it";
	if (plan->recomputed && (aggregate == NULL || !aggregate->recomputed))
		return "recomputed along with another aggregate; a view of its own would spare it that";
	if (reads_source && finding_columns(plan) == NIL)
		return plan->sets != NIL
				   ? "recomputing a total reads all of its rows"
				   : "recomputing reads the whole table; a time bucket among the keys would narrow it";
	if (aggregate != NULL && aggregate->reading == READ_DISTINCT)
		return "run again over the group's stored distinct values at each change";
	if (aggregate != NULL && aggregate->agg != NULL && aggregate->agg->inexact)
		return "evaluated exactly and rounded once";
	return NULL;
}

/* With no aggregate, describes the groups themselves. */
static void
explain_part(FunctionCallInfo fcinfo, const ViewPlan *plan, const PlanAggregate *aggregate)
{
	bool recomputed = aggregate != NULL && aggregate->recomputed;
	bool mergeable = aggregate != NULL && !recomputed && aggregate->reading == READ_STATE &&
					 !state_is_reversible(aggregate->agg) && aggregate->agg->kind->subtract == NULL;
	const char *texts[NUM_COLUMNS] = {"GROUP BY", "reversible", "merge", "subtract"};

	if (aggregate != NULL)
		texts[COLUMN_PART] = plan_print(plan, plan_over_input(plan, aggregate->written), false);
	if (recomputed || mergeable)
		texts[COLUMN_TIER] = recomputed ? "recomputed" : "mergeable";

	if (plan->recomputed)
		texts[COLUMN_ON_INSERT] = texts[COLUMN_ON_DELETE] = RECOMPUTE;
	else if (mergeable)
		texts[COLUMN_ON_DELETE] = OidIsValid(aggregate->agg->sortop)
									  ? RECOMPUTE " if the row held its result"
									  : RECOMPUTE " if the row could matter";

	if (recomputed || mergeable)
		texts[COLUMN_WANTED_INDEX] = wanted_indexes(finding_columns(plan));
	texts[COLUMN_NOTE] = note_on(plan, aggregate, recomputed || mergeable);
	put_row(fcinfo, texts);
}

static void
explain_join(FunctionCallInfo fcinfo, const ViewPlan *plan, const Input *join)
{
	const char *texts[NUM_COLUMNS] = {NULL, "reversible", JOIN_CHANGES, JOIN_CHANGES};
	List *origins = NIL;
	bool has_equality = false;
	ListCell *cell;

	foreach (cell, pull_var_clause((Node *) join->on, 0))
	{
		if (lineage_compared(join, lfirst(cell)) == NULL)
			continue;
		has_equality = true;
		origins = list_concat(origins, lineage_columns(join, lfirst(cell)));
	}

	texts[COLUMN_PART] = psprintf("%s ON %s", join->kind == INPUT_JOIN ? "JOIN" : "LEFT JOIN",
								  plan_print(plan, (Node *) make_ands_explicit(join->on), false));
	texts[COLUMN_WANTED_INDEX] = wanted_indexes(origins);
	if (!has_equality)
		texts[COLUMN_NOTE] =
			"no column is joined by equality, so a change may read all of the other side";
	else if (texts[COLUMN_WANTED_INDEX] != NULL)
		texts[COLUMN_NOTE] =
			"without the index, a change on the other side reads all of that table";
	put_row(fcinfo, texts);
}

static void
explain_joins(FunctionCallInfo fcinfo, const ViewPlan *plan, const Input *input)
{
	ListCell *cell;

	foreach (cell, input->arms)
		explain_joins(fcinfo, plan, ((InputArm *) lfirst(cell))->input);
	if (input->left == NULL)
		return;
	explain_joins(fcinfo, plan, input->left);
	explain_joins(fcinfo, plan, input->right);
	explain_join(fcinfo, plan, input);
}

static void
explain_windows(FunctionCallInfo fcinfo, const ViewPlan *plan)
{
	const char *texts[NUM_COLUMNS] = {NULL, "recomputed", RECOMPUTE_PARTITION, RECOMPUTE_PARTITION};
	bool partitioned = false;

	for (int i = 0; i < plan->nkeys; i++)
		partitioned |= plan->keys[i].narrows;

	for (int i = 0; i < plan->noutputs; i++)
	{
		int computed = ((Var *) plan->outputs[i].expr)->varattno - 1 - plan->nkeys;

		if (computed < 0 || !contain_window_function(list_nth(plan->computed, computed)))
			continue;
		texts[COLUMN_PART] =
			psprintf("window of column %s", quote_identifier(plan->outputs[i].name));
		texts[COLUMN_NOTE] =
			plan->outputs[i].order_dependent
				? "may depend on the order of ties, so fold.verify skips it; add the keys to ORDER BY"
			: partitioned
				? NULL
				: "the windows share no PARTITION BY, so any change recomputes the whole view";
		put_row(fcinfo, texts);
	}
}

static void
explain_plan(FunctionCallInfo fcinfo, const ViewPlan *plan)
{
	const char *copies[NUM_COLUMNS] = {"rows", "reversible", "add the row", "remove the row"};
	const char *rows[NUM_COLUMNS] = {"rows", "recomputed", RECOMPUTE_ROW, RECOMPUTE_ROW};
	ListCell *cell;

	foreach (cell, plan->stages)
		explain_plan(fcinfo, source_plan(lfirst(cell)));
	explain_joins(fcinfo, plan, plan->input);

	if (plan->kind == PLAN_WINDOWS)
		explain_windows(fcinfo, plan);
	else if (plan->kind != PLAN_GROUPS)
		put_row(fcinfo, plan->kind == PLAN_COPIES ? copies : rows);
	else if (plan->naggregates == 0)
		explain_part(fcinfo, plan, NULL);
	for (int i = 0; i < plan->naggregates; i++)
		explain_part(fcinfo, plan, &plan->aggregates[i]);
}

Datum
fold_explain(PG_FUNCTION_ARGS)
{
	const View *view = view_open(argument_view(fcinfo, ACL_SELECT));

	InitMaterializedSRF(fcinfo, 0);
	explain_plan(fcinfo, view->plan);
	PG_RETURN_VOID();
}

static void
plan_query(void *arg)
{
	Check *check = arg;

	check->plan = view_plan_for_user(query_parse(check->sql));
}

Datum
fold_check(PG_FUNCTION_ARGS)
{
	Check check = {0};
	ErrorData *error;

	argument_required(fcinfo, 0, "query");
	check.sql = text_to_cstring(PG_GETARG_TEXT_PP(0));
	error = attempt(plan_query, &check);
	if (error != NULL && error->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED)
		ReThrowError(error);

	InitMaterializedSRF(fcinfo, 0);
	if (error == NULL)
		explain_plan(fcinfo, check.plan);
	else
	{
		const char *texts[NUM_COLUMNS] = {"query", "refused"};

		texts[COLUMN_NOTE] =
			error->hint != NULL ? psprintf("%s. %s", error->message, error->hint) : error->message;
		put_row(fcinfo, texts);
	}
	PG_RETURN_VOID();
}
