/*
 * aside.c
 *	  Building a view of large tables without the fold lock.
 *
 * One transaction reads untrusted buckets in a snapshot of its own and stores them, while passes go
 * on.  Those leave untrusted buckets alone, and the view's build lock keeps them from building.
 *
 * The passes consume entries that the new buckets need.  But our snapshot keeps those from being
 * vacuumed, and they are exactly the entries of the writers that it does not see.  Folding them
 * brings the buckets up to any later snapshot, by the same code as an ordinary fold.  Last comes a
 * pass, which does so for its own snapshot and grants trust.  What could not be logged meanwhile
 * has left withdrawals, which outlive their deletion in the same way.  So do the old rows of the
 * views that it reads: see below.c.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "capture/log.h"
#include "catalog/attempt.h"
#include "catalog/objects.h"
#include "catalog/role.h"
#include "compat.h"
#include "fold/aside.h"
#include "fold/below.h"
#include "fold/build.h"
#include "fold/locks.h"
#include "fold/poll.h"
#include "fold/published.h"
#include "query/reach.h"

/* Tables this small are read in less time than a pass may take. */
#define SMALL_PAGES 512

static int64
count_pages(Oid relid, int64 pages)
{
	Relation table;
	ListCell *cell;

	/* Whoever is to wait for this table had better not hold the fold lock. */
	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return SMALL_PAGES + 1;

	if ((table = try_table_open(relid, NoLock)) != NULL)
	{
		if (RELKIND_HAS_STORAGE(table->rd_rel->relkind))
			pages += RelationGetNumberOfBlocks(table);
		table_close(table, NoLock);
	}
	foreach (cell, find_inheritance_children(relid, NoLock))
	{
		if (pages <= SMALL_PAGES)
			pages = count_pages(lfirst_oid(cell), pages);
	}
	UnlockRelationOid(relid, AccessShareLock);
	return pages;
}

bool
aside_suits(int view)
{
	int64 pages = 0;
	ListCell *cell;

	if (compat_snapshots_expire())
		return false;
	foreach (cell, view_logs(view))
		pages = count_pages(log_source(lfirst_int(cell)), pages);
	foreach (cell, view_lowers(view))
		pages = count_pages(part_relid(PART_STORE, lfirst_int(cell)), pages);
	return pages > SMALL_PAGES;
}

static void
find_changes_below(Turn *turn)
{
	Changes *changes = &turn->changes;
	RoleSwitch saved;
	ListCell *cell;

	if (turn->trusted.count == 0)
		return;
	role_enter(turn->view->owner, &saved);
	foreach (cell, turn->lowers)
		changes->views = lappend(changes->views, below_changes(turn->view->plan, turn->trusted,
															   ((Turn *) lfirst(cell))->id,
															   changes->since, changes->snapshot));
	role_leave(&saved);
}

/* Bring the buckets that have been built up to a later snapshot, which sees our own writes. */
void
aside_catch_up(Aside *aside, Snapshot snapshot)
{
	Turn *turn = &aside->turn;
	Changes *changes = &turn->changes;
	Trust trust = {turn->trusted, trust_read(turn->id, aside->first).withdrawals,
				   .first_kept = turn->outlets.expiry.shown.low};
	ErrorData *error;
	ListCell *cell;

	changes->since = changes->snapshot;
	changes->snapshot = RegisterSnapshot(snapshot);
	changes->logs = NIL;
	foreach (cell, view_logs(turn->id))
	{
		LogScan *scan = log_scan_since(lfirst_int(cell), changes->since, changes->snapshot);
		LogEntry entry;

		if (log_scan_next(scan, &entry))
			changes->logs = lappend_int(changes->logs, lfirst_int(cell));
		log_scan_end(scan);
	}

	find_changes_below(turn);

	if ((error = turn_follow(turn, &trust)) != NULL)
		aside->error = error;
	foreach (cell, changes->views)
		rows_destroy(((ViewChanges *) lfirst(cell))->rows);
	changes->views = NIL;
	UnregisterSnapshot(changes->since);
}

/* Whether or not it comes to be trusted, what has been written is in the store. */
void
aside_account(const Aside *aside, ViewStatus *status)
{
	const ViewStatus *own = &aside->turn.status;

	status->stored_groups += own->stored_groups - aside->before.stored_groups;
	status->groups_recomputed += own->groups_recomputed - aside->before.groups_recomputed;
	status->rows_built = own->rows_built;
	status->step_rows = own->step_rows;
	status->fold_time += aside->turn.pass->time - aside->started;
	if (aside->turn.built && OidIsValid(part_relid(PART_PUBLISHED, aside->turn.id)))
		published_note_stray(aside->turn.id);
}

/* A published table has to be compared with the whole store afterwards, so do that only once. */
static bool
has_readers_to_tell(int view, Snapshot snapshot)
{
	return OidIsValid(published_table(view)) && published_read(view, snapshot).seeded;
}

/* We follow every change of their stores, but build only where they are trusted. */
static List *
turns_below(int view, Snapshot snapshot)
{
	List *turns = NIL;
	ListCell *cell;

	foreach (cell, view_lowers(view))
	{
		Turn *lower = palloc(sizeof(Turn));
		Trust trust = trust_read(lfirst_int(cell), snapshot);

		*lower = (Turn){.id = lfirst_int(cell),
						.trusted = trust.withdrawals == NIL ? trust.granted : SPANS_NONE,
						.followed = spans_of(SPAN_ALL)};
		turns = lappend(turns, lower);
	}
	return turns;
}

/* False if there is nothing that a pass cannot do or find out for itself. */
static bool
read_tables(Aside *aside)
{
	Turn *turn = &aside->turn;
	Obstacle obstacle;
	SpanSet others;

	turn->lowers = turns_below(turn->id, aside->first);
	turn->trust = trust_read(turn->id, aside->first);
	status_read(turn->id, aside->first, &turn->status);
	aside->before = turn->status;
	if (turn->trust.withdrawals != NIL || trust_is_complete(&turn->trust) ||
		turn_open(turn) != NULL || build_obstacle(turn->view, &obstacle))
		return false;

	/* Passes may write whatever has been granted. */
	others = turn->trust.granted;
	if (!spans_equal(turn->trusted, others) || turn_unbuilt(turn).count == 0)
		return false;

	aside->error =
		turn_build(turn, has_readers_to_tell(turn->id, aside->first) ? 0 : turn->pass->step_time);
	for (int i = 0; i < others.count; i++)
		turn->trusted = spans_remove(turn->trusted, others.spans[i]);
	return true;
}

static void
wait_for_family(void *arg)
{
	Family family;

	lock_family(((Pass *) arg)->log, true, &family);
}

/* Only by joining the queue can we be sure of a turn between passes.  lock_timeout is short. */
static bool
try_lock_family(Pass *pass)
{
	ErrorData *error;

	/* That would be a deadlock, and the server would find it on the user's side, or never. */
	if (lock_holder_awaits_us())
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
						errmsg("giving up a build, since a transaction waits for it to end")));

	error = attempt_any(wait_for_family, pass);
	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	if (error != NULL)
		FreeErrorData(error);
	return error == NULL;
}

/* Catch up until little is left, or we no longer gain on the writers, and then take the lock. */
static void
rejoin_family(Aside *aside)
{
	Pass *pass = aside->turn.pass;
	TimestampTz since = aside->started;
	int64 behind = PG_INT64_MAX;

	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();
		int64 was_behind = behind;

		behind = now - since;
		if ((behind < pass->step_time || behind >= was_behind) && try_lock_family(pass))
			return;

		fold_poll();
		if (behind < pass->step_time)
			continue;
		since = now;
		CommandCounterIncrement();
		PushActiveSnapshot(GetLatestSnapshot());
		aside_catch_up(aside, GetActiveSnapshot());
		PopActiveSnapshot();
	}
}

/* Build a step of the view, and end with the worker's pass.  False as for pass_run. */
bool
aside_build(int view, Pass *pass)
{
	Aside aside = {{pass, view, .outlets.aside = true, .changes.access.stored = true}};
	bool has_read;

	if (!lock_for_aside(view))
		return false;

	aside.started = pass->time = GetCurrentTimestamp();
	aside.first = RegisterSnapshot(GetLatestSnapshot());
	aside.turn.changes.snapshot = RegisterSnapshot(aside.first);
	AcceptInvalidationMessages();
	PushCopiedSnapshot(aside.first);
	has_read = read_tables(&aside);
	PopActiveSnapshot();

	if (has_read)
	{
		rejoin_family(&aside);
		pass->aside = &aside;
	}
	if (!pass_run(pass))
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
						errmsg("giving up a build, since its table cannot be folded now")));
	pass->aside = NULL;

	UnregisterSnapshot(aside.turn.changes.snapshot);
	UnregisterSnapshot(aside.first);
	return true;
}
