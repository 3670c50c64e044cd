/*
 * buckets.c
 *	  Finding the key that is a view's bucket, through any views below it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/parse_coerce.h"

#include "query/buckets.h"
#include "query/check.h"
#include "query/lineage.h"
#include "query/nesting.h"

/* A key of a view that another reads. */
typedef struct LowerKey
{
	const ViewPlan *plan;
	Timeline *timeline; /* which may be of a bare time */
} LowerKey;

static Expr *
column_in_input(const ViewPlan *plan, const Timeline *timeline)
{
	return (Expr *) plan_over_input(plan, timeline->column);
}

static bool
is_bare(const Timeline *timeline)
{
	return !IsA(timeline->function, FuncExpr);
}

/* A key that buckets is better than one that is a bare time. */
static Timeline *
find_timeline(const ViewPlan *plan, bool must_narrow)
{
	for (int bare = 0; bare <= 1; bare++)
	{
		for (int i = 0; i < plan->nkeys; i++)
		{
			const PlanKey *key = &plan->keys[i];
			Timeline *timeline = key->grouping != NULL && (key->narrows || !must_narrow)
									 ? timeline_of_key(key->expr, i, bare)
									 : NULL;

			if (timeline != NULL && lineage_is_plain(plan->input, column_in_input(plan, timeline)))
				return timeline;
		}
	}
	return NULL;
}

/* The LowerKeys that the timeline's column comes from. */
static List *
keys_below(const ViewPlan *plan, const Timeline *timeline)
{
	List *keys = NIL;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, lineage_columns(plan->input, column_in_input(plan, timeline)))
	{
		Origin *origin = lfirst(cell);
		LowerKey *lower = palloc0(sizeof(LowerKey));
		int key = origin->column - 1;

		if (source_is_table(origin->source))
			continue;
		lower->plan = source_plan(origin->source);
		if (key < lower->plan->nkeys &&
			(lower->timeline = timeline_of_key(lower->plan->keys[key].expr, key, true)) != NULL)
			keys = lappend(keys, lower);
	}
	return keys;
}

/* The key as a function of a table's time column, so that it can be told when a bucket ends. */
static Expr *
key_of_time(const ViewPlan *plan, const Timeline *timeline)
{
	List *below = keys_below(plan, timeline);
	LowerKey *lower = below != NIL ? linitial(below) : NULL;

	return timeline_apply(timeline->function, lower != NULL
												  ? key_of_time(lower->plan, lower->timeline)
												  : (Expr *) timeline->column);
}

/* Without GROUP BY, a bare time is just a column, and closing would write each row twice. */
static Timeline *
closing_of(const ViewPlan *plan, const Timeline *timeline)
{
	Timeline *closing = timeline_of_key(key_of_time(plan, timeline), timeline->key, true);

	if (closing == NULL || TypeCategory(closing->column_type) != TYPCATEGORY_DATETIME ||
		(is_bare(closing) && plan->kind == PLAN_COPIES))
		return NULL;
	return closing;
}

/* Sets the plan's timeline and closing, and its sources' time columns. */
void
buckets_choose(ViewPlan *plan)
{
	Timeline *bucket = plan->timeline = find_timeline(plan, true);
	ListCell *cell;

	if (bucket != NULL)
	{
		foreach (cell, lineage_origins(plan->input, column_in_input(plan, bucket)))
			((Origin *) lfirst(cell))->source->time_column = ((Origin *) lfirst(cell))->column;
	}
	else
		bucket = find_timeline(plan, false);
	plan->closing = bucket != NULL ? closing_of(plan, bucket) : NULL;
}

static char *
print_key(const ViewPlan *plan, int key)
{
	return plan_print(plan, plan_over_input(plan, plan->keys[key].expr), false);
}

static void
check_nested_in(const ViewPlan *top, const Timeline *upper, List *below)
{
	ListCell *cell;

	foreach (cell, below)
	{
		LowerKey *lower = lfirst(cell);
		Expr *function = lower->timeline->function;

		if (is_bare(lower->timeline))
			check_nested_in(top, upper, keys_below(lower->plan, lower->timeline));
		else if (bucketing_of(function) != NULL && bucketing_of(upper->function) != NULL &&
				 !buckets_nest(function, upper->function))
			query_refuse(
				psprintf("%s over buckets that do not nest in it", print_key(top, upper->key)),
				psprintf("Some buckets of %s cross its edges.",
						 print_key(lower->plan, lower->timeline->key)),
				"Roll up from finer buckets, or from ones with the same time zone and origin.");
	}
}

/* A week that is counted whole in the month where it begins would make both months wrong. */
void
buckets_check_nesting(const ViewPlan *plan)
{
	for (int i = 0; i < plan->nkeys && plan->kind == PLAN_GROUPS; i++)
	{
		Timeline *upper = timeline_of_key(plan->keys[i].expr, i, false);

		if (upper != NULL)
			check_nested_in(plan, upper, keys_below(plan, upper));
	}
}
