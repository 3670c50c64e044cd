/*
 * wakeup.c
 *	  Telling a database's worker that there is work, and starting it.
 *
 * A database has at most one worker, and only while there is work.  A worker that leaves with work
 * due later hands the time to the cluster's timer, a process with no database connection.  They
 * meet in a table small enough for the server's spare shared memory, so nothing is preloaded.
 *
 * No result depends on any of this.  Whatever fails is tried again by the next commit or read.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

#include "catalog/wakeup.h"

#define MAX_DATABASES 128

/* A process that has not arrived by then is presumed never to have started. */
#define START_TIMEOUT (5 * USECS_PER_SEC)

/* How soon the timer tries again when the server had no free worker slot. */
#define START_RETRY USECS_PER_SEC

typedef struct Process
{
	Latch *latch;			/* NULL unless it is running */
	TimestampTz started_at; /* nonzero while it is starting */
} Process;

typedef struct Database
{
	Oid oid;
	Process worker;
	WakeupNews news;
	TimestampTz return_at; /* when the timer is to start the worker, or zero */
} Database;

typedef struct Shared
{
	slock_t mutex;
	Process timer;
	Database databases[MAX_DATABASES];
} Shared;

static Shared *shared = NULL;
static Database *my_database = NULL; /* in a worker */
static bool commit_leaves_work = false;
static bool commit_is_urgent = false;

static void
attach(void)
{
	bool found;

	if (shared != NULL)
		return;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = ShmemInitStruct("pg_fold workers", sizeof(Shared), &found);
	if (!found)
	{
		memset(shared, 0, sizeof(Shared));
		SpinLockInit(&shared->mutex);
	}
	LWLockRelease(AddinShmemInitLock);
}

static bool
is_present(const Process *process, TimestampTz now)
{
	return process->latch != NULL ||
		   (process->started_at != 0 && now < process->started_at + START_TIMEOUT);
}

/* The mutex is held.  NULL if the table is full. */
static Database *
find_database(Oid oid, TimestampTz now)
{
	Database *unused = NULL;

	for (int i = 0; i < MAX_DATABASES; i++)
	{
		Database *database = &shared->databases[i];

		if (database->oid == oid)
			return database;
		if (unused == NULL && !is_present(&database->worker, now) && database->return_at == 0)
			unused = database;
	}
	if (unused != NULL)
		*unused = (Database){.oid = oid};
	return unused;
}

/* Start the process unless it is there: a worker, or the timer if there is no database. */
static bool
ensure_started(Process *process, Oid database, TimestampTz now)
{
	const char *name = OidIsValid(database) ? "pg_fold worker" : "pg_fold timer";
	BackgroundWorker worker = {0};
	bool present;

	SpinLockAcquire(&shared->mutex);
	present = is_present(process, now);
	if (!present)
		process->started_at = now;
	SpinLockRelease(&shared->mutex);
	if (present)
		return true;

	worker.bgw_flags = BGWORKER_SHMEM_ACCESS;
	if (OidIsValid(database))
		worker.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
	worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
	worker.bgw_restart_time = BGW_NEVER_RESTART;
	worker.bgw_main_arg = ObjectIdGetDatum(database);
	strlcpy(worker.bgw_name, name, BGW_MAXLEN);
	strlcpy(worker.bgw_type, name, BGW_MAXLEN);
	strlcpy(worker.bgw_library_name, "pg_fold", BGW_MAXLEN);
	strlcpy(worker.bgw_function_name, OidIsValid(database) ? "fold_worker_main" : "fold_timer_main",
			BGW_MAXLEN);
	if (RegisterDynamicBackgroundWorker(&worker, NULL))
		return true;

	SpinLockAcquire(&shared->mutex);
	process->started_at = 0;
	SpinLockRelease(&shared->mutex);
	return false;
}

/* This runs after a commit, so it must not raise. */
static void
tell_worker(bool at_once, int hurry_log, bool unless_scheduled)
{
	TimestampTz now = GetCurrentTimestamp();
	Database *database;
	Latch *latch = NULL;

	if (!IsUnderPostmaster || IsBinaryUpgrade || RecoveryInProgress())
		return;

	SpinLockAcquire(&shared->mutex);
	database = find_database(MyDatabaseId, now);
	if (database != NULL && unless_scheduled &&
		(database->worker.latch != NULL ||
		 (database->return_at != 0 && is_present(&shared->timer, now))))
		database = NULL;
	if (database != NULL)
	{
		database->news.work = true;
		if (hurry_log != 0)
			database->news.hurry_log = hurry_log;
		latch = database->worker.latch;
	}
	SpinLockRelease(&shared->mutex);

	/* A running worker looks often enough for its deadlines, so commits need not signal it. */
	if (database != NULL && latch == NULL)
		ensure_started(&database->worker, MyDatabaseId, now);
	else if (latch != NULL && at_once)
		SetLatch(latch);
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	bool leaves_work = event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE;

	if (leaves_work && commit_leaves_work)
		tell_worker(commit_is_urgent, 0, false);
	if (leaves_work || event == XACT_EVENT_ABORT)
		commit_leaves_work = commit_is_urgent = false;
}

void
wakeup_init(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
}

void
wakeup_at_commit(bool at_once)
{
	attach();
	commit_leaves_work = true;
	commit_is_urgent |= at_once;
}

/* For those who come across work that may have been forgotten, as after a restart. */
void
wakeup_if_absent(void)
{
	attach();
	tell_worker(false, 0, true);
}

void
wakeup_hurry(int log)
{
	attach();
	tell_worker(true, log, false);
}

static void
vacate(int code, Datum arg)
{
	Process *process = (Process *) DatumGetPointer(arg);

	SpinLockAcquire(&shared->mutex);
	if (process->latch == MyLatch)
		process->latch = NULL;
	SpinLockRelease(&shared->mutex);
}

/* The mutex is held, and is released.  False if another process has the place. */
static bool
arrive(Process *process)
{
	bool vacant = process->latch == NULL;

	if (vacant)
		*process = (Process){.latch = MyLatch};
	SpinLockRelease(&shared->mutex);

	if (vacant)
		before_shmem_exit(vacate, PointerGetDatum(process));
	return vacant;
}

bool
wakeup_worker_arrive(Oid database)
{
	TimestampTz now = GetCurrentTimestamp();

	attach();
	SpinLockAcquire(&shared->mutex);
	my_database = find_database(database, now);
	if (my_database == NULL)
	{
		SpinLockRelease(&shared->mutex);
		return false;
	}
	my_database->return_at = 0;
	return arrive(&my_database->worker);
}

WakeupNews
wakeup_worker_news(void)
{
	WakeupNews news;

	SpinLockAcquire(&shared->mutex);
	news = my_database->news;
	my_database->news = (WakeupNews){0};
	SpinLockRelease(&shared->mutex);
	return news;
}

/*
 * Give up the worker's place, to come back at "return_at" unless that is DT_NOEND.  False if the
 * worker has to stay: there is news, or no timer to be had.
 */
bool
wakeup_worker_leave(TimestampTz return_at, bool regardless)
{
	bool returning = return_at != DT_NOEND;
	bool leaving = true;
	Latch *timer;

	/* The time goes in first, or a running timer might find nothing to do and exit. */
	SpinLockAcquire(&shared->mutex);
	my_database->return_at = returning ? return_at : 0;
	SpinLockRelease(&shared->mutex);
	if (returning)
		leaving = ensure_started(&shared->timer, InvalidOid, GetCurrentTimestamp());

	SpinLockAcquire(&shared->mutex);
	leaving = regardless || (leaving && !my_database->news.work);
	if (leaving)
		my_database->worker.latch = NULL;
	else
		my_database->return_at = 0;
	timer = shared->timer.latch;
	SpinLockRelease(&shared->mutex);

	if (timer != NULL)
		SetLatch(timer);
	return leaving;
}

bool
wakeup_timer_arrive(void)
{
	attach();
	SpinLockAcquire(&shared->mutex);
	return arrive(&shared->timer);
}

/*
 * Start the workers that are due, and return when to ring again.  With DT_NOEND, the timer has
 * given up its place.
 */
TimestampTz
wakeup_timer_ring(void)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz next = DT_NOEND;

	for (int i = 0; i < MAX_DATABASES; i++)
	{
		Database *database = &shared->databases[i];
		Oid due = InvalidOid;

		/* The worker clears the time when it arrives. */
		SpinLockAcquire(&shared->mutex);
		if (database->return_at != 0 && database->return_at <= now)
		{
			due = database->oid;
			database->return_at = now + START_RETRY;
		}
		SpinLockRelease(&shared->mutex);

		if (OidIsValid(due))
			ensure_started(&database->worker, due, now);
	}

	SpinLockAcquire(&shared->mutex);
	for (int i = 0; i < MAX_DATABASES; i++)
	{
		if (shared->databases[i].return_at != 0)
			next = Min(next, shared->databases[i].return_at);
	}
	if (next == DT_NOEND)
		shared->timer.latch = NULL;
	SpinLockRelease(&shared->mutex);
	return next;
}
