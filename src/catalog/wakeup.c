/*
 * wakeup.c
 *	  Telling a database's worker that there is work, and starting it.
 *
 * A database has at most one worker, and only while there is work.  A worker that leaves with work
 * due later hands the time to the cluster's timer, a process with no database connection.  They
 * meet in a table small enough for the server's spare shared memory, so preloading is optional.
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
	bool settled;		   /* the last worker left with nothing to do until then */
} Database;

typedef struct Shared
{
	slock_t mutex;
	Process timer;
	Database databases[MAX_DATABASES];
} Shared;

static Shared *shared = NULL;
static Database *my_database = NULL; /* in a worker */
static bool timer_is_permanent = false;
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

/* The entry that is needed later, if at all.  A dropped database's can be years away. */
static bool
is_less_needed(const Database *a, const Database *b)
{
	if (a->return_at != 0 && b->return_at != 0)
		return a->return_at > b->return_at;
	if (a->return_at != 0 || b->return_at != 0)
		return a->return_at == 0;
	return b->settled && !a->settled;
}

/* The mutex is held.  NULL if every entry has a worker. */
static Database *
find_database(Oid oid, TimestampTz now)
{
	Database *unused = NULL;

	for (int i = 0; i < MAX_DATABASES; i++)
	{
		Database *database = &shared->databases[i];

		if (database->oid == oid)
			return database;
		if (!is_present(&database->worker, now) &&
			(unused == NULL || is_less_needed(database, unused)))
			unused = database;
	}
	if (unused != NULL)
		*unused = (Database){.oid = oid};
	return unused;
}

/* A worker, or the timer if there is no database. */
static BackgroundWorker
describe_process(Oid database)
{
	const char *name = OidIsValid(database) ? "pg_fold worker" : "pg_fold timer";
	BackgroundWorker worker = {0};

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
	return worker;
}

/* Start the process unless it is there. */
static bool
ensure_started(Process *process, Oid database, TimestampTz now)
{
	BackgroundWorker worker;
	bool present;

	SpinLockAcquire(&shared->mutex);
	present = is_present(process, now) || (process == &shared->timer && timer_is_permanent);
	if (!present)
		process->started_at = now;
	SpinLockRelease(&shared->mutex);
	if (present)
		return true;

	worker = describe_process(database);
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

	if (process_shared_preload_libraries_in_progress && !IsBinaryUpgrade)
	{
		BackgroundWorker timer = describe_process(InvalidOid);

		timer.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
		timer.bgw_restart_time = START_RETRY / USECS_PER_SEC;
		timer.bgw_main_arg = BoolGetDatum(true);
		RegisterBackgroundWorker(&timer);
		timer_is_permanent = true;
	}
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

/*
 * A restart forgets when buckets are to close, so any use of a view has the worker look, once.
 * This reads no table and needs no transaction.
 */
void
wakeup_on_first_use(void)
{
	TimestampTz now = GetCurrentTimestamp();
	Database *database;
	bool idle;

	attach();
	SpinLockAcquire(&shared->mutex);
	database = find_database(MyDatabaseId, now);
	idle = database != NULL && database->settled && database->return_at == 0;
	SpinLockRelease(&shared->mutex);
	if (!idle)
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
	my_database->settled = false;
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
	my_database->settled = leaving;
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

/* Have a database's worker look for work at the next ring.  False if another is still starting. */
bool
wakeup_timer_visit(Oid oid)
{
	TimestampTz now = GetCurrentTimestamp();
	Database *database = NULL;
	bool starting = false;

	SpinLockAcquire(&shared->mutex);
	for (int i = 0; i < MAX_DATABASES; i++)
	{
		Process *worker = &shared->databases[i].worker;

		starting |= worker->latch == NULL && is_present(worker, now);
	}
	if (!starting)
		database = find_database(oid, now);
	if (database != NULL && database->worker.latch == NULL)
		database->return_at = now;
	SpinLockRelease(&shared->mutex);
	return database != NULL;
}

/*
 * Start the workers that are due, and return when to ring again.  With DT_NOEND, the timer has
 * given up its place, unless it is permanent.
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
	if (next == DT_NOEND && !timer_is_permanent)
		shared->timer.latch = NULL;
	SpinLockRelease(&shared->mutex);
	return next;
}
