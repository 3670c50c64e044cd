/*
 * pass.c
 *	  One fold of a source's log into all of its views.
 *
 * A pass takes the source's fold lock, then one snapshot, and consumes every entry that it sees.
 * For each view, the trusted buckets then equal the query in that snapshot.  Leaving some entries,
 * or looking at the source in another snapshot, would count rows twice or not at all.
 *
 * A view that fails gives up trust where the entries were, so that the others can go on.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "capture/buffer.h"
#include "capture/log.h"
#include "catalog/attempt.h"
#include "catalog/objects.h"
#include "catalog/role.h"
#include "catalog/wakeup.h"
#include "compat.h"
#include "fold/build.h"
#include "fold/delta.h"
#include "fold/merge.h"
#include "fold/pass.h"

typedef struct ViewPass
{
	Pass *pass;
	int id;
	Snapshot snapshot;
	const View *view; /* NULL if it could not be opened */
	Trust trust;
	SpanSet trusted;
	ViewStatus status;
	Outlets outlets;
	bool folded;
	bool built;
	bool touched; /* is the status to be written? */
} ViewPass;

static bool
take_lock(const LOCKTAG *tag, LOCKMODE mode, bool wait)
{
	return LockAcquire(tag, mode, false, !wait) != LOCKACQUIRE_NOT_AVAIL;
}

/*
 * Take the fold lock, until the end of the transaction, and a weak lock on the source.  False if we
 * would have had to wait, or if the log is gone.
 *
 * Dropping views takes both, in no fixed order over a transaction, so never wait for one while
 * holding the other.  The fold lock is not a lock on the log itself, which autovacuum would hold
 * up.
 */
bool
pass_lock(int log, bool wait)
{
	Oid relid = part_relid(PART_LOG, log);
	Oid source = log_source(log);
	LOCKTAG tags[2];
	const LOCKMODE modes[2] = {AccessShareLock, ExclusiveLock};

	if (!OidIsValid(source))
		return false;
	SET_LOCKTAG_RELATION(tags[0], MyDatabaseId, source);
	SET_LOCKTAG_OBJECT(tags[1], MyDatabaseId, RelationRelationId, relid, 0);

	for (int first = 0;; first = 1 - first)
	{
		if (!take_lock(&tags[first], modes[first], wait))
			return false;
		if (take_lock(&tags[1 - first], modes[1 - first], false))
			break;
		LockRelease(&tags[first], modes[first], false);
		if (!wait)
			return false;
	}
	AcceptInvalidationMessages();
	return part_relid(PART_LOG, log) == relid;
}

/* False if we would have had to wait.  A part that does not exist needs no lock. */
static bool
lock_part(Part part, int id, LOCKMODE mode, bool wait)
{
	Oid relid = part_relid(part, id);

	if (OidIsValid(relid) && !wait)
		return ConditionalLockRelationOid(relid, mode);
	if (OidIsValid(relid))
		LockRelationOid(relid, mode);
	return true;
}

/* All locks come before the snapshot, since REFRESH MATERIALIZED VIEW shows through older ones. */
static bool
lock_parts(int log, List *views, bool wait)
{
	bool locked = lock_part(PART_LOG, log, RowExclusiveLock, wait);
	ListCell *cell;

	foreach (cell, views)
	{
		int view = lfirst_int(cell);

		locked = locked && lock_part(PART_DEFINITION, view, AccessShareLock, wait) &&
				 lock_part(PART_STORE, view, RowExclusiveLock, wait) &&
				 lock_part(PART_SPILL, view, RowExclusiveLock, wait) &&
				 lock_part(PART_TRUST, view, RowExclusiveLock, wait) &&
				 lock_part(PART_STATUS, view, RowExclusiveLock, wait);
	}
	return locked;
}

static void
refuse_mid_statement(int log)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("cannot fold while a statement is changing table \"%s\"",
						   get_rel_name(log_source(log))),
					errhint("Call fold.refresh after the statement, not from its triggers.")));
}

static void
open_view(void *arg)
{
	ViewPass *work = arg;
	const View *view = view_open(work->id);
	RoleSwitch saved;

	view_check_privileges(view);
	role_enter(view->owner, &saved);
	closing_begin(&work->outlets.closing, view, &work->status, work->pass->time);
	role_leave(&saved);
	work->trusted = view_trusted_buckets(view, &work->trust);
	work->view = view;
}

static void
store_change(TupleTableSlot *stored, const Row *row, void *store)
{
	store_put(store, stored, row);
}

static void
fold_changes(void *arg)
{
	ViewPass *work = arg;
	const View *view = work->view;
	Merge merge = {.snapshot = work->snapshot, .buckets = work->trusted, .receive = store_change};
	DeltaTotals totals;
	RoleSwitch saved;

	role_enter(view->owner, &saved);
	merge.changes = groups_create(view->plan, maintenance_work_mem, false);
	totals = delta_collect(view, work->snapshot, merge.changes);

	merge.arg = merge.store = store_open_to_write(view, work->snapshot, &work->outlets, false);
	merge.finisher = finisher_create(view->plan, store_spill(merge.store), true);
	merge_changes(&merge);
	groups_destroy(merge.changes);

	work->status.stored_groups += store_close(merge.store);
	work->status.rows_folded += totals.rows;
	work->status.groups_recomputed += merge.recomputed;
	work->folded = true;
	role_leave(&saved);
}

static void
keep_spare_buckets(void *arg)
{
	ViewPass *work = arg;

	work->trusted = delta_spare_buckets(work->view, work->snapshot, work->trusted);
}

static void
build(void *arg)
{
	ViewPass *work = arg;
	ViewStatus status = work->status;
	RoleSwitch saved;

	role_enter(work->view->owner, &saved);
	work->trusted = build_view(work->view, work->snapshot, work->trusted,
							   work->pass->refreshed_view == 0, &work->outlets, &status);
	role_leave(&saved);

	work->status = status;
	work->status.last_error = NULL;
	work->status.failures = 0;
	work->pass->progress = work->touched = work->built = true;
}

static void
close_buckets(void *arg)
{
	ViewPass *work = arg;
	TimestampTz next_end = work->status.next_end;
	RoleSwitch saved;

	role_enter(work->view->owner, &saved);
	work->touched |=
		closing_finish(&work->outlets.closing, work->trusted, work->built, &work->status);
	role_leave(&saved);

	if (work->pass->refreshed_view != 0 && work->status.next_end < next_end)
		wakeup_at_commit(false);
}

static void
note_failure(ViewPass *work, char *message, TimestampTz started)
{
	ViewStatus *status = &work->status;
	char *name = get_rel_name(view_relid(work->id));

	/* Retries that fail alike are not worth a line each. */
	if (name != NULL && (status->last_error == NULL || strcmp(status->last_error, message) != 0))
		ereport(LOG, (errmsg("continuous view \"%s\" could not be folded: %s", name, message)));

	status->last_error = message;
	status->failures++;
	status->failed_at = GetCurrentTimestamp();
	status->failed_after = status->failed_at - started;
	work->touched = true;
}

static void
try_build(ViewPass *work)
{
	TimestampTz started = GetCurrentTimestamp();
	bool refreshing = work->id == work->pass->refreshed_view;
	Obstacle obstacle;
	ErrorData *error;

	if (spans_are_all(work->trusted))
		return;

	if (build_obstacle(work->view, &obstacle))
	{
		note_failure(work, psprintf("cannot use %s", obstacle.what), started);
		if (refreshing)
			obstacle_warn(&obstacle, view_relid(work->id));
	}
	else if (refreshing)
		build(work);
	else if ((error = attempt(build, work)) != NULL)
		note_failure(work, error->message, started);
}

static void
fold_view(ViewPass *work, bool has_entries)
{
	TimestampTz started = GetCurrentTimestamp();
	int refreshed_view = work->pass->refreshed_view;
	ErrorData *error;

	/* TRUNCATE withdraws trust before it empties the table, and other triggers run in between. */
	if (trust_await_withdrawals(work->id, work->snapshot) &&
		DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) > 0)
		refuse_mid_statement(work->pass->log);
	work->trust = trust_read(work->id, work->snapshot);
	status_read(work->id, work->snapshot, &work->status);
	work->outlets.publisher = publisher_begin(work->id, work->snapshot, work->id == refreshed_view);
	work->pass->publishers = lappend(work->pass->publishers, work->outlets.publisher);

	/* Whatever has changed may be what a failing view was waiting for. */
	if (has_entries || work->trust.withdrawals != NIL)
	{
		work->status.failures = 0;
		work->touched = true;
	}

	if ((error = attempt(open_view, work)) != NULL)
	{
		if (work->id == refreshed_view)
			ReThrowError(error);
		note_failure(work, error->message, started);
		return;
	}

	if (has_entries && work->trusted.count > 0)
		error = attempt(fold_changes, work);
	if (error != NULL && attempt(keep_spare_buckets, work) != NULL)
		work->trusted = SPANS_NONE;

	/* The error may be of a row that is gone again.  If it is not, a build will meet it too. */
	if (refreshed_view != 0 ? refreshed_view == work->id
							: started >= status_retry_time(&work->status))
		try_build(work);
	else if (error != NULL && !spans_are_all(work->trusted))
	{
		note_failure(work, error->message, started);
		wakeup_at_commit(true);
	}

	if (work->view->plan->closing != NULL && (error = attempt(close_buckets, work)) != NULL)
	{
		note_failure(work, error->message, started);
		work->trusted = SPANS_NONE;
	}
	work->status.fold_time += GetCurrentTimestamp() - started;
}

static void
record_view(ViewPass *work)
{
	TimestampTz since = work->pass->pending_since;

	if (work->trust.withdrawals != NIL || !spans_equal(work->trusted, work->trust.granted))
		trust_write(work->id, work->snapshot, work->trusted);

	if (work->folded && since != 0)
	{
		FoldOptions options;

		view_options(work->id, &options);
		work->status.missed_deadlines += GetCurrentTimestamp() - since > options.max_lag;
	}
	if (work->touched)
		status_write(work->id, &work->status);
}

static void
fold_views(Pass *pass, List *views, Snapshot snapshot, bool has_entries)
{
	ViewPass *work = palloc0(list_length(views) * sizeof(ViewPass));
	ListCell *cell;

	foreach (cell, views)
	{
		ViewPass *next = &work[foreach_current_index(cell)];

		*next = (ViewPass){pass, lfirst_int(cell), snapshot};
		fold_view(next, has_entries);
	}
	for (int i = 0; i < list_length(views); i++)
		record_view(&work[i]);
}

/* False if nothing was done, for want of a lock or because the source is paused or gone. */
bool
pass_run(Pass *pass)
{
	bool wait = pass->refreshed_view != 0;
	List *views;
	Snapshot snapshot;
	LogHead head;

	if (!pass_lock(pass->log, wait) || !lock_parts(pass->log, views = log_views(pass->log), wait))
		return false;

	CommandCounterIncrement();
	pass->time = GetCurrentTimestamp();
	snapshot = RegisterSnapshot(GetLatestSnapshot());

	if (buffer_hides_rows(pass->log, snapshot))
		refuse_mid_statement(pass->log);

	head = log_head(pass->log, snapshot);
	if (wait || !head.paused)
	{
		PushActiveSnapshot(snapshot);
		fold_views(pass, views, snapshot, head.has_entries);
		pass->consumed = log_consume(pass->log, snapshot, pass->time);
		pass->progress |= pass->consumed > 0;
		PopActiveSnapshot();
	}
	UnregisterSnapshot(snapshot);
	CommandCounterIncrement();

	for (; pass->publishers != NIL; pass->publishers = list_delete_first(pass->publishers))
		publisher_finish(linitial(pass->publishers));
	return wait || !head.paused;
}
