/*
 * worker.c
 *	  The processes: the workers, and the cluster's timer.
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

#include "worker/pool.h"
#include "worker/schedule.h"
#include "worker/timer.h"
#include "worker/yield.h"

#define IDLE_TIME (3 * USECS_PER_SEC)

/* The timer is asked to ring this long before the work is due, since starting takes a moment. */
#define START_TIME (USECS_PER_SEC / 2)

/* A wait does not notice a step of the clock. */
#define MAX_TIMER_SLEEP USECS_PER_MINUTE

#define VISIT_POLL (USECS_PER_SEC / 50)

#define NOTHING ((Urgency){RANK_LEAST, DT_NOEND})

typedef struct Worker
{
	MemoryContext memory; /* of the agenda */
	Agenda agenda;
	News news;	 /* that the agenda does not reflect */
	bool served; /* has it run any task? */
	bool queued;
	TimestampTz busy_at;
	TimestampTz wake_at;
} Worker;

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

static void
update_agenda(Worker *worker, TimestampTz now)
{
	Agenda *agenda = &worker->agenda;

	if (!worker->news.work && !agenda->expecting &&
		now < schedule_next(agenda, worker->queued ? agenda->made_at : DT_NOBEGIN).due)
		return;

	/* With many families, a survey before each task would cost more than the tasks. */
	if (now < agenda->fresh_until && schedule_choose(agenda, now, RANK_LEAST) != NULL)
		return;

	MemoryContextReset(worker->memory);
	schedule_survey(agenda, &worker->news);
	if (worker->news.since != 0)
		worker->busy_at = now;
	worker->news = (News){0};
	pgstat_report_stat(false);
}

static bool
try_job(Worker *worker, Job *job)
{
	job->ready = false;
	if (!pool_begin(&job->task, schedule_has_others(&worker->agenda, job),
					schedule_next(&worker->agenda, DT_NOBEGIN)))
	{
		job->ready = true;
		return false;
	}

	if (task_run(job))
		worker->busy_at = GetCurrentTimestamp();
	pool_end();
	pgstat_report_activity(STATE_IDLE, NULL);
	worker->news.work = worker->served = true;
	worker->wake_at = DT_NOBEGIN;
	return true;
}

static bool
try_to_leave(Worker *worker, TimestampTz now)
{
	Urgency next = schedule_next(&worker->agenda, DT_NOBEGIN);
	ListCell *cell;

	if (worker->agenda.expecting || next.due < now + 2 * START_TIME ||
		(worker->agenda.jobs != NIL && now < worker->busy_at + IDLE_TIME))
		return false;

	foreach (cell, worker->agenda.jobs)
	{
		if (((Job *) lfirst(cell))->ready)
			task_wind_down(lfirst(cell));
	}
	if (next.due != DT_NOEND)
		next.due -= START_TIME;
	return pool_leave(next);
}

/* One round of the database's watcher.  False if it is to exit. */
static bool
watch(Worker *worker, bool crowded)
{
	const Agenda *agenda = &worker->agenda;
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz next;
	Job *job;

	update_agenda(worker, now);
	now = GetCurrentTimestamp();

	/* A worker that others are waiting to replace makes its visit worth the while. */
	job = schedule_choose(agenda, crowded && !worker->served ? now + 2 * START_TIME : now,
						  RANK_LEAST);
	if ((job == NULL || worker->served || worker->queued) &&
		pool_give_way(job != NULL ? &job->task : NULL, schedule_next(agenda, DT_NOBEGIN)))
		return false;

	next = schedule_next(agenda, now).due;
	worker->wake_at = Min(worker->wake_at, Min(next, now + agenda->tick));
	worker->queued = job != NULL && !try_job(worker, job);

	/* What came first only for having starved must not hold up the rest while it queues. */
	if (worker->queued && (job = schedule_choose(agenda, now, job->task.urgency.rank + 1)) != NULL)
		worker->queued = !try_job(worker, job);
	else if (!worker->queued && job == NULL)
	{
		pool_begin(NULL, false, NOTHING);
		return worker->news.work || !try_to_leave(worker, now);
	}
	return true;
}

/* One round of a worker that is ready to take over the watch.  False if it is to exit. */
static bool
stand_by(Worker *worker)
{
	worker->news = (News){.work = true};
	return !pool_give_way(NULL, NOTHING) &&
		   (GetCurrentTimestamp() < worker->busy_at + IDLE_TIME || !pool_leave(NOTHING));
}

static bool
may_have_work(const Worker *worker)
{
	return worker->agenda.made_at == 0 || worker->news.since != 0 ||
		   schedule_next(&worker->agenda, DT_NOBEGIN).due != DT_NOEND;
}

void
fold_worker_main(Datum database)
{
	Worker worker = {
		AllocSetContextCreate(TopMemoryContext, "pg_fold worker", ALLOCSET_DEFAULT_SIZES),
		.agenda.look_at = DT_NOEND, .news.work = true, .busy_at = GetCurrentTimestamp()};

	handle_signals();
	if (!pool_arrive(DatumGetObjectId(database)))
		return;
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);
	override_settings();
	yield_init();

	while (!yield_database_is_wanted())
	{
		bool crowded;
		TimestampTz wanted = pool_next_wanted(&crowded);
		TimestampTz now = GetCurrentTimestamp();

		MemoryContextSwitchTo(worker.memory);
		worker.wake_at = Min(wanted, now + MAX_TICK);
		if (!(pool_watch(&worker.news) ? watch(&worker, crowded) : stand_by(&worker)))
			return;
		sleep_until(worker.wake_at);
	}
	pool_withdraw(may_have_work(&worker), GetCurrentTimestamp() + IDLE_TIME);
}

void
fold_timer_main(Datum permanent)
{
	TimestampTz next;
	List *unvisited = NIL;

	handle_signals();
	if (!timer_arrive())
		return;

	if (DatumGetBool(permanent))
		unvisited = timer_list_databases();

	for (;;)
	{
		/* One at a time, to leave the server's worker slots to others. */
		if (unvisited != NIL && timer_visit(linitial_oid(unvisited)))
			unvisited = list_delete_first(unvisited);

		next = timer_ring();
		if (unvisited != NIL)
			next = Min(next, GetCurrentTimestamp() + VISIT_POLL);
		if (next == DT_NOEND && !DatumGetBool(permanent))
			return;
		sleep_until(Min(next, GetCurrentTimestamp() + MAX_TIMER_SLEEP));
	}
}
