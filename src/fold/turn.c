/*
 * turn.c
 *	  One view's part in a pass: folding its changes, building what it can, and closing buckets.
 *
 * A view that fails gives up trust where the changes were, so that the others can go on.  A view of
 * other views is kept equal to its query over their stores.  It trusts no bucket that their
 * untrusted ones reach, so it need not follow their builds row by row.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/attempt.h"
#include "catalog/objects.h"
#include "catalog/role.h"
#include "catalog/wakeup.h"
#include "fold/aside.h"
#include "fold/build.h"
#include "fold/delta.h"
#include "fold/draft.h"
#include "fold/locks.h"
#include "fold/merge.h"
#include "fold/turn.h"
#include "query/reach.h"

/* Of each view below, either what it trusts now or what it has followed. */
static SpanSet
narrow_to_lowers(const Turn *turn, const ViewPlan *plan, SpanSet buckets, bool followed)
{
	ListCell *cell;

	foreach (cell, turn->lowers)
	{
		const Turn *lower = lfirst(cell);
		ListCell *source;

		foreach (source, plan->sources)
		{
			if (((Source *) lfirst(source))->view == lower->id)
				buckets = reach_trusted_below(plan, lfirst(source), buckets,
											  followed ? lower->followed : lower->trusted);
		}
	}
	return buckets;
}

static void
open_view(void *arg)
{
	Turn *turn = arg;
	const View *view = view_open(turn->id);
	RoleSwitch saved;

	plan_check_privileges(view->plan);
	role_enter(view->owner, &saved);
	closing_begin(&turn->outlets.closing, view, &turn->status, turn->pass->time);
	turn->buildable = narrow_to_lowers(turn, view->plan, spans_of(SPAN_ALL), false);
	turn->trusted =
		narrow_to_lowers(turn, view->plan, reach_trusted(view->plan, &turn->trust), true);
	turn->outlets.expiry = expiry_begin(view, &turn->trust, turn->pass->time, &turn->trusted);
	role_leave(&saved);
	turn->view = view;
}

static void
store_change(TupleTableSlot *stored, const Row *row, void *arg)
{
	Turn *turn = arg;

	if (turn->passed_on != NULL)
		changes_note_row(turn->passed_on, stored, row);
	store_put(turn->store, stored, row);
}

static void
fold_changes(void *arg)
{
	Turn *turn = arg;
	const View *view = turn->view;
	Merge merge = {.snapshot = turn->changes.snapshot,
				   .access = &turn->changes.access,
				   .buckets = spans_clip(turn->trusted, turn->outlets.expiry.held),
				   .receive = store_change,
				   .arg = turn};
	DeltaTotals totals;
	RoleSwitch saved;

	role_enter(view->owner, &saved);
	merge.changes = groups_create(view->plan, maintenance_work_mem, false);
	totals = delta_collect(&turn->changes, merge.changes);

	turn->store = merge.store =
		store_open_to_write(view, turn->changes.snapshot, &turn->outlets, false);
	merge.finisher = finisher_create(view->plan, store_spill(merge.store), true);
	merge_changes(&merge);
	groups_destroy(merge.changes);

	turn->status.stored_groups += store_close(merge.store);
	turn->status.rows_folded += totals.rows;
	turn->status.groups_recomputed += merge.recomputed;
	turn->folded = true;
	role_leave(&saved);
}

static void
keep_spare_buckets(void *arg)
{
	Turn *turn = arg;

	turn->trusted = delta_spare_buckets(&turn->changes, turn->view->plan, turn->trusted);
}

SpanSet
turn_unbuilt(const Turn *turn)
{
	SpanSet buckets = turn->buildable;

	for (int i = 0; i < turn->trusted.count; i++)
		buckets = spans_remove(buckets, turn->trusted.spans[i]);
	return buckets;
}

static void
build(void *arg)
{
	Turn *turn = arg;
	ViewStatus status = turn->status;
	RoleSwitch saved;

	role_enter(turn->view->owner, &saved);
	turn->trusted = build_view(turn->view, turn->changes.snapshot, turn->trusted,
							   turn_unbuilt(turn), turn->step_time, &turn->outlets, &status);
	role_leave(&saved);

	turn->status = status;
	turn->status.last_error = NULL;
	turn->status.failures = 0;
	turn->pass->progress = turn->touched = turn->built = true;
}

static void
close_buckets(void *arg)
{
	Turn *turn = arg;
	TimestampTz next_end = turn->status.next_end;
	RoleSwitch saved;

	role_enter(turn->view->owner, &saved);
	turn->touched |=
		closing_finish(&turn->outlets.closing, turn->trusted, turn->built, &turn->status);
	turn->touched |=
		expiry_finish(turn->view, &turn->outlets, turn->pass->time, turn->trusted, &turn->status);
	role_leave(&saved);

	if (turn->pass->refreshed_view != 0 &&
		(turn->status.next_end < next_end || turn->status.kept_for != 0))
		wakeup_at_commit(false);
}

static void
note_failure(Turn *turn, char *message, TimestampTz started)
{
	ViewStatus *status = &turn->status;
	char *name = get_rel_name(view_relid(view_shown_as(turn->id)));

	/* Retries that fail alike are not worth a line each. */
	if (name != NULL && (status->last_error == NULL || strcmp(status->last_error, message) != 0))
		ereport(LOG, (errmsg("continuous view \"%s\" could not be folded: %s", name, message)));

	status->last_error = message;
	status->failures++;
	status->failed_at = GetCurrentTimestamp();
	status->failed_after = status->failed_at - started;
	turn->touched = true;
}

/* Fail along with a view below, so as to wait for it.  Its error may be another owner's secret. */
static void
follow_failures(Turn *turn, TimestampTz started)
{
	ListCell *cell;

	foreach (cell, turn->lowers)
	{
		const Turn *lower = lfirst(cell);
		char *name = get_rel_name(view_relid(lower->id));

		if (lower->status.last_error == NULL)
			continue;
		if (name == NULL)
			turn->status.last_error = lower->status.last_error;
		note_failure(turn,
					 name == NULL ? lower->status.last_error
								  : psprintf("continuous view \"%s\" has failed", name),
					 started);
		return;
	}
}

ErrorData *
turn_build(Turn *turn, int64 step_time)
{
	turn->step_time = step_time;
	return turn_unbuilt(turn).count > 0 ? attempt(build, turn) : NULL;
}

/* False if it is left to a build aside. */
static bool
try_build(Turn *turn)
{
	TimestampTz started = GetCurrentTimestamp();
	Obstacle obstacle;
	ErrorData *error;

	if (spans_are_all(turn->trusted))
		return true;

	if (build_obstacle(turn->view, &obstacle))
	{
		note_failure(turn, psprintf("cannot use %s", obstacle.what), started);
		if (turn->refreshing)
			obstacle_warn(&obstacle, view_relid(view_shown_as(turn->id)));
	}
	else if (turn_unbuilt(turn).count == 0)
		follow_failures(turn, started);
	else if ((!turn->refreshing && aside_suits(turn->id)) ||
			 !lock_build(turn->id, turn->refreshing))
		return false;
	else if (turn->refreshing)
		build(turn);
	else if ((error = turn_build(turn, turn->pass->step_time)) != NULL)
		note_failure(turn, error->message, started);
	return true;
}

static void
adopt(Turn *turn, Aside *aside)
{
	/* The views below may have lost trust since it began. */
	for (int i = 0; i < aside->turn.trusted.count; i++)
	{
		SpanSet sound = spans_clip(turn->buildable, aside->turn.trusted.spans[i]);

		for (int j = 0; j < sound.count; j++)
			turn->trusted = spans_add(turn->trusted, sound.spans[j]);
	}
	turn->built = aside->turn.built;

	/* Buckets have gone on expiring, and its own have yet to. */
	if (aside->turn.trusted.count > 0 &&
		aside->turn.outlets.expiry.shown.low < turn->outlets.expiry.shown.low)
		turn->outlets.expiry = aside->turn.outlets.expiry;

	if (aside->error != NULL && !spans_are_all(turn->trusted))
		note_failure(turn, aside->error->message, aside->started);
	else if (turn->built)
	{
		turn->status.last_error = NULL;
		turn->status.failures = 0;
	}
}

/* Returns whether anything has happened to the view's sources. */
static bool
gather_news(Turn *turn)
{
	bool news = turn->trust.withdrawals != NIL ||
				list_intersection_int(view_logs(turn->id), turn->changes.logs) != NIL;
	ListCell *cell;

	turn->changes.access.stored = turn->changes.parallel = true;
	foreach (cell, turn->lowers)
	{
		const Turn *lower = lfirst(cell);

		if (lower->passed_on != NULL)
			turn->changes.views = lappend(turn->changes.views, lower->passed_on);
		news |= lower->folded || lower->built;
	}
	return news;
}

static ErrorData *
try_fold(Turn *turn)
{
	ErrorData *error;

	if (turn->trusted.count == 0 || !changes_in_plan(&turn->changes, turn->view->plan))
		return NULL;

	if (turn->has_uppers)
		turn->passed_on = changes_begin_view(turn->id, turn->view->plan);
	if ((error = attempt(fold_changes, turn)) == NULL)
		return NULL;

	if (turn->has_uppers)
		rows_clear(turn->passed_on->rows);
	if (attempt(keep_spare_buckets, turn) != NULL)
		turn->trusted = SPANS_NONE;
	return error;
}

ErrorData *
turn_open(Turn *turn)
{
	return attempt(open_view, turn);
}

/* Fold the turn's changes into what is left of this trust. */
ErrorData *
turn_follow(Turn *turn, const Trust *trust)
{
	ErrorData *error;

	turn->trust = *trust;
	if ((error = turn_open(turn)) == NULL)
		return try_fold(turn);
	turn->trusted = SPANS_NONE;
	return error;
}

static bool
is_time_to_build(const Turn *turn, TimestampTz now)
{
	return turn->pass->refreshed_view != 0 ? turn->refreshing
										   : now >= status_retry_time(&turn->status);
}

void
turn_take(Turn *turn)
{
	Aside *aside = turn->pass->aside != NULL && turn->pass->aside->turn.id == turn->id
					   ? turn->pass->aside
					   : NULL;
	TimestampTz started = GetCurrentTimestamp();
	Snapshot snapshot = turn->changes.snapshot;
	ErrorData *error;

	turn->trust = trust_read(turn->id, snapshot);
	status_read(turn->id, snapshot, &turn->status);
	turn->outlets.publisher =
		publisher_begin(turn->id, snapshot, turn->id == turn->pass->refreshed_view);

	/* Whatever has changed may be what a failing view was waiting for. */
	if (gather_news(turn))
	{
		turn->status.failures = 0;
		turn->touched = true;
	}

	if (aside != NULL)
	{
		aside_catch_up(aside, snapshot);
		aside_account(aside, &turn->status);
		turn->touched = true;
	}

	if ((error = turn_open(turn)) != NULL)
	{
		if (turn->refreshing)
			ReThrowError(error);
		note_failure(turn, error->message, started);
		return;
	}

	error = try_fold(turn);
	turn->followed = turn->trusted;

	/* The error may be of a row that is gone again.  If it is not, a build will meet it too. */
	if (aside != NULL)
		adopt(turn, aside);
	else if (is_time_to_build(turn, started) && try_build(turn))
		error = NULL;
	if (error != NULL && !spans_are_all(turn->trusted))
	{
		note_failure(turn, error->message, started);
		wakeup_at_commit(true);
	}

	if (turn->view->plan->closing != NULL && (error = attempt(close_buckets, turn)) != NULL)
	{
		note_failure(turn, error->message, started);
		turn->trusted = turn->followed = SPANS_NONE;
	}
	turn->status.fold_time += GetCurrentTimestamp() - started;
}

/* Once all views have had their turn. */
void
turn_record(Turn *turn)
{
	TimestampTz since = turn->pass->pending_since;

	if (turn->passed_on != NULL)
		rows_destroy(turn->passed_on->rows);
	if (turn->trust.withdrawals != NIL)
		draft_spoil(turn->id);
	if (turn->trust.withdrawals != NIL || !spans_equal(turn->trusted, turn->trust.granted) ||
		turn->outlets.expiry.shown.low != turn->trust.first_kept)
		trust_write(turn->id, turn->changes.snapshot, turn->trusted,
					turn->outlets.expiry.shown.low);

	if (turn->folded && since != 0)
	{
		FoldOptions options;

		view_options(turn->id, &options);
		turn->status.missed_deadlines += GetCurrentTimestamp() - since > options.max_lag;
	}
	if (turn->trusted.count == 0)
		turn->status.rows_built = 0;
	if (turn->touched)
		status_write(turn->id, &turn->status);
}
