/*
 * control.c
 *	  fold.refresh, wait, pause and resume.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "capture/log.h"
#include "capture/triggers.h"
#include "catalog/objects.h"
#include "catalog/trust.h"
#include "catalog/wakeup.h"
#include "fold/pass.h"
#include "view/view.h"

#define MAX_POLL_MS 50

PG_FUNCTION_INFO_V1(fold_refresh);
PG_FUNCTION_INFO_V1(fold_wait);
PG_FUNCTION_INFO_V1(fold_pause);
PG_FUNCTION_INFO_V1(fold_resume);

/* Triggers that were disabled are the user's to enable, but no command puts back dropped ones. */
static void
restore_dropped_triggers(int view, int log)
{
	Trust trust = trust_read(view, GetActiveSnapshot());

	if (trust_is_complete(&trust) || !triggers_are_missing(log, log_source(log)) ||
		pg_class_aclcheck(log_source(log), GetUserId(), ACL_TRIGGER) != ACLCHECK_OK)
		return;
	source_lock_out_writers(log_source(log), ShareRowExclusiveLock);
	source_sync_capture(log);
}

Datum
fold_refresh(PG_FUNCTION_ARGS)
{
	int view = argument_view(fcinfo, ACL_NO_RIGHTS);
	Pass pass = {view_log(view), view};

	PreventCommandIfReadOnly("fold.refresh()");

	/* A pass has its own, newer snapshot.  Ours would see its changes mixed with older ones. */
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, (errcode(ERRCODE_INVALID_TRANSACTION_STATE),
						errmsg("fold.refresh cannot run at isolation level %s",
							   IsolationIsSerializable() ? "SERIALIZABLE" : "REPEATABLE READ"),
						errhint("Call it at READ COMMITTED. Reads are exact without it.")));

	restore_dropped_triggers(view, pass.log);
	if (!pass_run(&pass))
		elog(ERROR, "continuous view %d has no log", view);
	PG_RETURN_VOID();
}

/* Is the view built, and all folded that "goal" saw committed? */
static bool
has_caught_up(int view, int log, Snapshot goal)
{
	Snapshot now = RegisterSnapshot(GetLatestSnapshot());
	Trust trust = trust_read(view, now);
	bool caught_up = trust_is_complete(&trust);

	if (caught_up)
	{
		LogScan *scan = log_scan_begin(log, now);
		LogEntry entry;

		while (caught_up && log_scan_next(scan, &entry))
		{
			TransactionId writer = (TransactionId) entry.writer;

			caught_up =
				TransactionIdIsCurrentTransactionId(writer) || XidInMVCCSnapshot(writer, goal);
		}
		log_scan_end(scan);
	}
	UnregisterSnapshot(now);
	return caught_up;
}

static void
refuse_uncommitted(Oid relid)
{
	Relation view = relation_open(relid, NoLock);

	if (view->rd_createSubid != InvalidSubTransactionId)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("the worker cannot see continuous view \"%s\" yet",
						RelationGetRelationName(view)),
				 errhint("Commit the transaction that created it first, or use fold.refresh.")));
	relation_close(view, NoLock);
}

Datum
fold_wait(PG_FUNCTION_ARGS)
{
	int view = argument_view(fcinfo, ACL_SELECT);
	int log = view_log(view);
	TimestampTz deadline = GetCurrentTimestamp() + argument_duration(fcinfo, 1, "timeout", 0);
	Snapshot goal = RegisterSnapshot(GetLatestSnapshot());
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold wait", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	long nap = 1;
	bool caught_up;

	while (!(caught_up = has_caught_up(view, log, goal)) && GetCurrentTimestamp() < deadline)
	{
		refuse_uncommitted(PG_GETARG_OID(0));
		wakeup_hurry(log);
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 Min(nap, TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline)),
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		nap = Min(2 * nap, MAX_POLL_MS);
		MemoryContextReset(scratch);
	}

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	UnregisterSnapshot(goal);
	PG_RETURN_BOOL(caught_up);
}

/* Taking the fold lock means that no pass is still under way when a pause returns. */
static void
set_paused(FunctionCallInfo fcinfo, bool paused)
{
	int view = argument_view(fcinfo, ACL_NO_RIGHTS);
	int log = view_log(view);
	Snapshot snapshot;

	PreventCommandIfReadOnly(paused ? "fold.pause()" : "fold.resume()");
	if (!pass_lock(log, true))
		elog(ERROR, "continuous view %d has no log", view);

	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	log_set_paused(log, snapshot, paused);
	UnregisterSnapshot(snapshot);
	CommandCounterIncrement();

	if (!paused)
		wakeup_at_commit(true);
}

Datum
fold_pause(PG_FUNCTION_ARGS)
{
	set_paused(fcinfo, true);
	PG_RETURN_VOID();
}

Datum
fold_resume(PG_FUNCTION_ARGS)
{
	set_paused(fcinfo, false);
	PG_RETURN_VOID();
}
