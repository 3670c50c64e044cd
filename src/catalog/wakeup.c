/*
 * wakeup.c
 *	  Telling a database's workers that there is work, and starting one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"

#include "catalog/roster.h"
#include "catalog/wakeup.h"

static bool commit_leaves_work = false;
static bool commit_is_urgent = false;

static bool
can_have_workers(void)
{
	return IsUnderPostmaster && !IsBinaryUpgrade && !RecoveryInProgress();
}

/* This runs after a commit, so it must not raise. */
static void
tell_workers(bool at_once, int hurry_log)
{
	TimestampTz now = roster_lock(LW_EXCLUSIVE);
	Database *database = roster_enter(MyDatabaseId, now);
	Seat *watcher = database->watcher;

	database->news.work = true;
	if (database->news.since == 0)
		database->news.since = now;
	if (hurry_log != 0)
		database->news.hurry_log = hurry_log;

	/* A worker that knows of no other task goes on watching while it works.  DDL can add one. */
	if (watcher != NULL && watcher != my_seat && watcher->activity == SEAT_BUSY && at_once &&
		hurry_log == 0)
		watcher = database->watcher = NULL;

	/* A watcher looks often enough for its deadlines, so commits need not signal it. */
	if (watcher != NULL && at_once)
		SetLatch(watcher->process.latch);
	else if (watcher == NULL)
	{
		bool summoned = roster_summon(database, now);

		roster_want(database, (Urgency){database->top_rank,
										summoned || at_once ? now : now + database->patience});
	}
	roster_unlock();
}

/* Most commits find that an earlier one has said it all. */
static bool
watcher_has_been_told(void)
{
	const Database *database;
	bool told;

	roster_lock(LW_SHARED);
	database = roster_find(MyDatabaseId);
	told = database != NULL && database->watcher != NULL && database->news.since != 0;
	roster_unlock();
	return told;
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	bool leaves_work = event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE;

	if (leaves_work && commit_leaves_work && can_have_workers() &&
		(commit_is_urgent || !watcher_has_been_told()))
		tell_workers(commit_is_urgent, 0);
	if (leaves_work || event == XACT_EVENT_ABORT)
		commit_leaves_work = commit_is_urgent = false;
}

void
wakeup_init(void)
{
	roster_init();
	RegisterXactCallback(on_transaction_event, NULL);
}

void
wakeup_at_commit(bool at_once)
{
	/* Attaching can fail, so it must come before the commit. */
	if (roster == NULL)
	{
		roster_lock(LW_SHARED);
		roster_unlock();
	}
	commit_leaves_work = true;
	commit_is_urgent |= at_once;
}

static void
tell_unless_attended(bool unless_settled)
{
	TimestampTz now;
	const Database *database;
	bool attended = false;

	if (!can_have_workers())
		return;

	now = roster_lock(LW_SHARED);
	database = roster_find(MyDatabaseId);
	if (database != NULL && database->wanted.due != 0)
		attended = database->wanted.due > now && process_is_present(&roster->timer, now);
	else if (database != NULL)
		attended = roster_count(database, now) > 0 || (unless_settled && database->settled);
	roster_unlock();

	if (!attended)
		tell_workers(false, 0);
}

/* For those who come across work that may have been forgotten, as after a restart. */
void
wakeup_if_absent(void)
{
	tell_unless_attended(false);
}

/*
 * A restart forgets when buckets are to close, so any use of a view has a worker look, once.  This
 * reads no table and needs no transaction.
 */
void
wakeup_on_first_use(void)
{
	tell_unless_attended(true);
}

void
wakeup_hurry(int log)
{
	if (can_have_workers())
		tell_workers(true, log);
}
