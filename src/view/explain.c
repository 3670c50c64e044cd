/*
 * explain.c
 *	  fold.explain and fold.check.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "catalog/attempt.h"
#include "catalog/objects.h"
#include "query/bounds.h"
#include "query/cache.h"
#include "query/check.h"
#include "view/view.h"

#define RECOMPUTE "recompute the group"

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

/* The column by which the rows of a group are best found, if any. */
static AttrNumber
finding_column(const ViewPlan *plan)
{
	AttrNumber first = InvalidAttrNumber;

	if (plan->timeline != NULL)
		return plan->timeline->column->varattno;

	for (int i = 0; i < plan->nkeys; i++)
	{
		Var *key = (Var *) plan->keys[i].expr;

		if (!IsA(key, Var) || !OidIsValid(plan->keys[i].less_op))
			continue;
		if (source_is_indexed(plan->source, key->varattno))
			return key->varattno;
		if (first == InvalidAttrNumber)
			first = key->varattno;
	}
	return first;
}

static char *
wanted_index(const ViewPlan *plan)
{
	AttrNumber column = finding_column(plan);

	if (column == InvalidAttrNumber || source_is_indexed(plan->source, column))
		return NULL;
	return psprintf("CREATE INDEX ON %s (%s)", relation_qualified_name(plan->source),
					quote_identifier(get_attname(plan->source, column, false)));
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
	if (reads_source && finding_column(plan) == InvalidAttrNumber)
		return "recomputing reads the whole table; a time bucket among the keys would narrow it";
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
		texts[COLUMN_PART] = deparse_expression(
			(Node *) aggregate->written,
			deparse_context_for(get_rel_name(plan->source), plan->source), false, false);
	if (recomputed || mergeable)
		texts[COLUMN_TIER] = recomputed ? "recomputed" : "mergeable";

	if (plan->recomputed)
		texts[COLUMN_ON_INSERT] = texts[COLUMN_ON_DELETE] = RECOMPUTE;
	else if (mergeable)
		texts[COLUMN_ON_DELETE] = OidIsValid(aggregate->agg->sortop)
									  ? RECOMPUTE " if the row held its result"
									  : RECOMPUTE " if the row could matter";

	if (recomputed || mergeable)
		texts[COLUMN_WANTED_INDEX] = wanted_index(plan);
	texts[COLUMN_NOTE] = note_on(plan, aggregate, recomputed || mergeable);
	put_row(fcinfo, texts);
}

static void
explain_plan(FunctionCallInfo fcinfo, const ViewPlan *plan)
{
	if (plan->naggregates == 0)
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
