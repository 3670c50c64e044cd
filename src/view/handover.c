/*
 * handover.c
 *	  Handing a view's history over to its new query.
 *
 * The view and each of its stages can have a history, and each needs an heir among the new view and
 * its stages.  The table is then altered in place.  No row is written, so that a snapshot from
 * before the change finds the same history as a later one.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/datarel.h"
#include "catalog/family.h"
#include "catalog/role.h"
#include "catalog/trust.h"
#include "fold/history.h"
#include "view/handover.h"
#include "view/likeness.h"
#include "view/marks.h"
#include "view/view.h"

typedef struct Handover
{
	const View *old;
	int place; /* of the old view or stage, and then of its heir, in view_with_stages */
	const ViewPlan *heir;
	PlanMatch match;
} Handover;

List *
handovers_begin(int view)
{
	List *handovers = NIL;
	ListCell *cell;

	foreach (cell, view_with_stages(view))
	{
		Handover *handover;

		if (!history_exists(lfirst_int(cell)))
			continue;
		handover = palloc(sizeof(Handover));
		*handover = (Handover){view_open(lfirst_int(cell)), foreach_current_index(cell)};
		handovers = lappend(handovers, handover);
	}
	return handovers;
}

/* In the order that view_with_stages will have. */
static List *
plan_with_stages(const ViewPlan *plan)
{
	List *plans = list_make1(unconstify(ViewPlan *, plan));

	for (int i = 0; i < list_length(plans); i++)
	{
		ListCell *cell;

		foreach (cell, ((ViewPlan *) list_nth(plans, i))->stages)
			plans = lappend(plans, ((Source *) lfirst(cell))->draft);
	}
	return plans;
}

static void
refuse(int view, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("continuous view \"%s\" would lose the history of its retired rows",
					get_rel_name(view_relid(view))),
			 errdetail("%s", detail),
			 errhint("Create another view for the new query, on the table or on this view.")));
}

static char *
print_aggregate(const ViewPlan *plan, const PlanAggregate *aggregate)
{
	return plan_print(plan, plan_over_input(plan, aggregate->written), false);
}

static void
refuse_unlike(int view, const Handover *handover)
{
	static const char *const details[] = {
		[UNLIKE_INPUT] = "The new query does not group the same tables, joined in the same way.",
		[UNLIKE_FILTER] = "The new query has other conditions on its rows.",
		[UNLIKE_KEYS] = "The new query has a key or grouping set that the old one has not.",
		[UNLIKE_STATES] = "The new query has no states that can be merged.",
	};
	const ViewPlan *plan = handover->heir;

	for (int i = 0; handover->match.likeness == UNLIKE_STATES && i < plan->naggregates; i++)
	{
		if (plan->aggregates[i].recomputed)
			refuse(view, psprintf("Aggregate %s has no state that can be merged.",
								  print_aggregate(plan, &plan->aggregates[i])));
	}
	refuse(view, details[handover->match.likeness]);
}

/* Each history goes to the plan that can use the most of it. */
static void
choose_heirs(List *handovers, int view, List *plans)
{
	Bitmapset *taken = NULL;
	ListCell *cell;

	foreach (cell, handovers)
	{
		Handover *handover = lfirst(cell);
		PlanMatch *best = &handover->match;
		ListCell *plan;

		*best = (PlanMatch){UNLIKE_INPUT};
		foreach (plan, plans)
		{
			PlanMatch match = likeness_match(handover->old->plan, lfirst(plan));

			if (bms_is_member(foreach_current_index(plan), taken) ||
				(match.likeness <= best->likeness && match.count <= best->count))
				continue;
			*best = match;
			handover->heir = lfirst(plan);
			handover->place = foreach_current_index(plan);
		}
		if (best->likeness != ALIKE)
		{
			refuse_unlike(view, handover);
			pg_unreachable();
		}
		taken = bms_add_member(taken, handover->place);
	}
}

/* A mark that the history does not have.  It is the same however often we are asked. */
static int
fresh_mark(const Handover *handover)
{
	return mark_last(handover->old->plan) + 1;
}

/* Mark the aggregates whose states the history does not have as they are wanted. */
static Query *
mark_aggregates(const Handover *handover, Query *query, List **lacking)
{
	const ViewPlan *old = handover->old->plan;
	const ViewPlan *new = handover->heir;

	for (int i = 0; i < new->naggregates; i++)
	{
		const PlanAggregate *aggregate = &new->aggregates[i];
		const PlanPartial *partial = &new->partials[aggregate->partial];
		int location = aggregate->written->location;
		int found = likeness_find_state(old, new, aggregate);
		int mark = found >= 0 ? mark_of_partial(old, found) : fresh_mark(handover);

		if (mark_of_aggregate(aggregate->written) == 0 && mark != 0)
		{
			query = mark_aggregate(query, location, mark);
			if (found < 0)
				*lacking =
					list_append_unique(*lacking, makeString(print_aggregate(new, aggregate)));
		}
		else if (found >= 0 && partial->bag < 0 &&
				 !state_serves(partial->agg, old->partials[found].agg))
			query = mark_wider_state(query, location, old->partials[found].agg->aggfnoid);
	}
	return query;
}

static void
check_states(const Handover *handover, int view)
{
	const ViewPlan *plan = handover->heir;

	for (int i = 0; i < plan->npartials; i++)
	{
		if (handover->match.partials[i] < 0 && plan->partials[i].bag < 0 &&
			abs(mark_of_partial(plan, i)) != fresh_mark(handover))
			refuse(view, "The new query needs a state that the old one has not.");
	}
}

/* The logs of the tables whose retired rows the view counts, and the plans would not. */
static List *
logs_with_history(int view, List *plans)
{
	List *still_read = NIL;
	List *logs = NIL;
	ListCell *cell;

	foreach (cell, plans)
	{
		ListCell *source;

		foreach (source, ((ViewPlan *) lfirst(cell))->sources)
		{
			if (((Source *) lfirst(source))->view != 0)
				still_read =
					list_concat(still_read, family_below(((Source *) lfirst(source))->view).views);
		}
	}
	foreach (cell, list_difference_int(family_below(view).views, still_read))
	{
		if (history_exists(lfirst_int(cell)))
			logs = list_concat(logs, view_logs(lfirst_int(cell)));
	}

	/* But not those that it has been reading without history all along. */
	foreach (cell, view_with_stages(view))
	{
		if (!history_exists(lfirst_int(cell)))
			logs = list_difference_int(logs, view_logs(lfirst_int(cell)));
	}
	return logs;
}

/* What is no heir would read a table as if it had never had its retired rows. */
static void
check_others(List *handovers, int view, List *plans)
{
	List *logs = logs_with_history(view, plans);
	ListCell *cell;

	foreach (cell, handovers)
		plans = list_delete_ptr(plans, unconstify(ViewPlan *, ((Handover *) lfirst(cell))->heir));
	foreach (cell, plans)
	{
		ListCell *item;

		foreach (item, ((ViewPlan *) lfirst(cell))->sources)
		{
			Source *source = lfirst(item);

			if (source_is_table(source) && list_member_int(logs, log_find(source->relid)))
				refuse(view,
					   psprintf("The new query reads table \"%s\" in a way that has no history.",
								get_rel_name(source->relid)));
		}
	}
}

/*
 * A plan has an aggregate once, however often the query does, and marking one aggregate can leave
 * another with a narrower state.  So go round until nothing changes.
 */
void
handovers_adapt(List *handovers, int old, Query **query, ViewPlan **plan)
{
	List *lacking = NIL;
	ListCell *cell;

	for (;;)
	{
		Query *marked = *query;

		choose_heirs(handovers, old, plan_with_stages(*plan));
		foreach (cell, handovers)
			marked = mark_aggregates(lfirst(cell), marked, &lacking);
		if (equal(marked, *query))
			break;
		*query = marked;
		*plan = view_plan_for_user(marked);
	}

	foreach (cell, handovers)
		check_states(lfirst(cell), old);
	check_others(handovers, old, plan_with_stages(*plan));
	foreach (cell, lacking)
		ereport(NOTICE,
				(errmsg("%s is null in the groups that have retired rows", strVal(lfirst(cell))),
				 errdetail("The view's history has no state that it can be computed from.")));
}

/* For a view whose query stays the same. */
void
handovers_keep(List *handovers, int old, const ViewPlan *plan)
{
	ListCell *cell;

	foreach (cell, handovers)
	{
		Handover *handover = lfirst(cell);

		handover->heir = list_nth(plan_with_stages(plan), handover->place);
		handover->match = likeness_assume(handover->old->plan, handover->heir);
		if (handover->match.likeness != ALIKE)
			refuse_unlike(old, handover);
	}
}

/* The old column that becomes this one, if any.  Of a partial's two, the names tell which. */
static HistoryColumn *
column_before(const Handover *handover, List *old_columns, const HistoryColumn *column)
{
	ListCell *cell;

	foreach (cell, old_columns)
	{
		HistoryColumn *old = lfirst(cell);

		if (strncmp(old->name, column->name, strcspn(column->name, "_")) == 0 &&
			(column->key >= 0 ? old->key == handover->match.keys[column->key]
							  : old->partial == handover->match.partials[column->partial]))
			return old;
	}
	return NULL;
}

/* A default goes for the rows that are there, in every snapshot, without their being written. */
static void
add_column(const Handover *handover, const char *table, const HistoryColumn *column)
{
	bool counts = mark_of_partial(handover->heir, column->partial) < 0;
	RoleSwitch saved;

	role_enter_admin(&saved);
	admin_execute("ALTER TABLE %s ADD new_%s %s%s", table, column->name,
				  datarel_column_type(column->type, -1, column->collation),
				  counts ? " DEFAULT 1" : "");
	role_leave(&saved);
	if (counts)
		admin_execute("ALTER TABLE %s ALTER new_%s DROP DEFAULT", table, column->name);
}

/* Names can pass from one column to another, so each has a passing one in between. */
static void
change_columns(const Handover *handover, const char *table)
{
	List *unused = history_columns(handover->old->plan);
	List *columns = history_columns(handover->heir);
	List *renamed = NIL;
	ListCell *cell;

	foreach (cell, columns)
	{
		HistoryColumn *column = lfirst(cell);
		HistoryColumn *old = column_before(handover, unused, column);

		unused = list_delete_ptr(unused, old);
		if (old != NULL && strcmp(old->name, column->name) == 0)
			continue;
		if (old != NULL)
			admin_execute("ALTER TABLE %s RENAME %s TO new_%s", table, old->name, column->name);
		else
			add_column(handover, table, column);
		renamed = lappend(renamed, column->name);
	}
	foreach (cell, unused)
		admin_execute("ALTER TABLE %s DROP %s", table, ((HistoryColumn *) lfirst(cell))->name);
	foreach (cell, renamed)
		admin_execute("ALTER TABLE %s RENAME new_%s TO %s", table, (char *) lfirst(cell),
					  (char *) lfirst(cell));
}

static void
hand_over(const Handover *handover, int heir)
{
	int old = handover->old->id;
	const Timeline *was = handover->old->plan->timeline;
	const Timeline *now = handover->heir->timeline;
	char *index = part_qualified_name(PART_HISTORY_INDEX, old);
	bool keeps_index = was != NULL && now != NULL && handover->match.keys[now->key] == was->key &&
					   OidIsValid(part_relid(PART_HISTORY_INDEX, old));

	admin_execute("ALTER TABLE %s RENAME TO %s", part_qualified_name(PART_HISTORY, old),
				  part_name(PART_HISTORY, heir));
	if (keeps_index)
		admin_execute("ALTER INDEX %s RENAME TO %s", index, part_name(PART_HISTORY_INDEX, heir));
	else
		admin_execute("DROP INDEX IF EXISTS %s", index);

	change_columns(handover, part_qualified_name(PART_HISTORY, heir));
	if (!keeps_index)
		history_create_index(heir, handover->heir);
	trust_pass_on_retirements(old, heir);
}

void
handovers_finish(List *handovers, int new)
{
	ListCell *cell;

	foreach (cell, handovers)
		hand_over(lfirst(cell),
				  list_nth_int(view_with_stages(new), ((Handover *) lfirst(cell))->place));
}
