/*
 * worker.c
 *	  The processes: a database's worker, and the cluster's timer.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/wakeup.h"
#include "worker/schedule.h"
#include "worker/timer.h"
#include "worker/yield.h"

#define IDLE_TIME (3 * USECS_PER_SEC)

/* The timer is asked to ring this long before the work is due, since starting takes a moment. */
#define START_TIME (USECS_PER_SEC / 2)

/* A wait does not notice a step of the clock. */
#define MAX_TIMER_SLEEP USECS_PER_MINUTE

#define VISIT_POLL (USECS_PER_SEC / 50)

PGDLLEXPORT void fold_worker_main(Datum database);
PGDLLEXPORT void fold_timer_main(Datum permanent);

static void
handle_signals(void)
{
	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();
}

static void
sleep_until(TimestampTz time)
{
	/* Wait even if it is for no time, so that the postmaster's death is noticed. */
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 TimestampDifferenceMilliseconds(GetCurrentTimestamp(), Max(time, 0)),
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();

	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

/* Whatever the database's or the cluster's settings say. */
static void
override_settings(void)
{
	static const char *const settings[][2] = {
		{"search_path", "pg_catalog, pg_temp"},
		{"default_transaction_isolation", "read committed"},
		{"default_transaction_read_only", "off"},
		{"transaction_timeout", "0"},

		/* A standby that misses a fold still has its log, so there is no need to wait for one. */
		{"synchronous_commit", "local"},
	};

	for (size_t i = 0; i < lengthof(settings); i++)
	{
		if (GetConfigOption(settings[i][0], true, false) != NULL)
			SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
	}
}

static bool
try_to_leave(const Outlook *outlook, TimestampTz now)
{
	if (outlook->expecting || outlook->next_due < now + 2 * START_TIME)
		return false;
	schedule_wind_down();
	return wakeup_worker_leave(
		outlook->next_due == DT_NOEND ? DT_NOEND : outlook->next_due - START_TIME, false);
}

void
fold_worker_main(Datum database)
{
	MemoryContext round =
		AllocSetContextCreate(TopMemoryContext, "pg_fold worker", ALLOCSET_DEFAULT_SIZES);
	Outlook outlook = {.next_due = DT_NOBEGIN};
	TimestampTz busy_at = GetCurrentTimestamp();

	handle_signals();
	if (!wakeup_worker_arrive(DatumGetObjectId(database)))
		return;
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);
	override_settings();
	yield_init();

	for (;;)
	{
		WakeupNews news = wakeup_worker_news();
		TimestampTz now = GetCurrentTimestamp();

		MemoryContextSwitchTo(round);
		if (yield_database_is_wanted())
		{
			wakeup_worker_leave(
				news.work || outlook.next_due != DT_NOEND ? now + IDLE_TIME : DT_NOEND, true);
			return;
		}

		if (news.work || outlook.expecting || now >= outlook.next_due)
		{
			outlook = schedule_run(news.hurry_log);
			if (news.work || outlook.progress)
				busy_at = GetCurrentTimestamp();
			pgstat_report_stat(false);
			pgstat_report_activity(STATE_IDLE, NULL);
		}
		else if (now >= busy_at + IDLE_TIME && try_to_leave(&outlook, now))
			return;
		if (!outlook.has_sources && try_to_leave(&outlook, now))
			return;

		MemoryContextReset(round);
		sleep_until(Min(outlook.next_due, now + outlook.tick));
	}
}

void
fold_timer_main(Datum permanent)
{
	TimestampTz next;
	List *unvisited = NIL;

	handle_signals();
	if (!wakeup_timer_arrive())
		return;

	if (DatumGetBool(permanent))
		unvisited = timer_list_databases();

	for (;;)
	{
		/* One at a time, to leave the server's worker slots to others. */
		if (unvisited != NIL && wakeup_timer_visit(linitial_oid(unvisited)))
			unvisited = list_delete_first(unvisited);

		next = wakeup_timer_ring();
		if (unvisited != NIL)
			next = Min(next, GetCurrentTimestamp() + VISIT_POLL);
		if (next == DT_NOEND && !DatumGetBool(permanent))
			return;
		sleep_until(Min(next, GetCurrentTimestamp() + MAX_TIMER_SLEEP));
	}
}
