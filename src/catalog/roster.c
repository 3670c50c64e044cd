/*
 * roster.c
 *	  The table in shared memory where sessions, workers and the timer meet.
 *
 * It is small enough for the server's spare shared memory, so preloading is optional.  A worker is
 * tied to one database, and has one of fold.max_workers seats.  No result depends on any of this:
 * whatever fails is tried again by the next commit or read.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/shmem.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "catalog/roster.h"

#define ROSTER_NAME "pg_fold workers"

/* A process that has not arrived by then is presumed never to have started. */
#define START_TIMEOUT (5 * USECS_PER_SEC)

/* Work that is this late goes first whatever its rank, so that nothing starves. */
#define STARVATION USECS_PER_MINUTE

Roster *roster = NULL;
Seat *my_seat = NULL;
int fold_max_workers = 4;
bool timer_is_permanent = false;

static Seat *reserved_seat = NULL;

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

void
roster_init(void)
{
	DefineCustomIntVariable("fold.max_workers",
							"Sets how many workers may fold at once, in all databases together.",
							"Each takes a slot of max_worker_processes.", &fold_max_workers,
							fold_max_workers, 1, ROSTER_SEATS, PGC_SIGHUP, 0, NULL, NULL, NULL);

	if (process_shared_preload_libraries_in_progress && !IsBinaryUpgrade)
	{
		BackgroundWorker timer = describe_process(InvalidOid);

		timer.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
		timer.bgw_restart_time = 1;
		timer.bgw_main_arg = BoolGetDatum(true);
		RegisterBackgroundWorker(&timer);
		timer_is_permanent = true;
	}
}

static void
attach(void)
{
	Roster *shared;
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = ShmemInitStruct(ROSTER_NAME, sizeof(Roster), &found);
	if (!found)
	{
		memset(shared, 0, sizeof(Roster));
		LWLockInitialize(&shared->lock, LWLockNewTrancheId());
	}
	LWLockRelease(AddinShmemInitLock);
	LWLockRegisterTranche(shared->lock.tranche, ROSTER_NAME);
	roster = shared;
}

/* Returns the time.  Only a process's first call can raise. */
TimestampTz
roster_lock(LWLockMode mode)
{
	TimestampTz now = GetCurrentTimestamp();

	if (roster == NULL)
		attach();
	LWLockAcquire(&roster->lock, mode);
	return now;
}

/* This also starts the worker for which roster_summon has reserved a seat. */
void
roster_unlock(void)
{
	Seat *seat = reserved_seat;
	Oid database = seat != NULL ? seat->database->oid : InvalidOid;
	BackgroundWorker worker;

	reserved_seat = NULL;
	LWLockRelease(&roster->lock);
	if (seat == NULL)
		return;

	worker = describe_process(database);
	if (RegisterDynamicBackgroundWorker(&worker, NULL))
		return;

	LWLockAcquire(&roster->lock, LW_EXCLUSIVE);
	roster->refused_at = GetCurrentTimestamp();
	seat->process.started_at = 0;
	LWLockRelease(&roster->lock);
}

/* Have the timer look at the roster.  False if there is no timer to be had. */
bool
roster_start_timer(void)
{
	TimestampTz now = roster_lock(LW_EXCLUSIVE);
	bool present = timer_is_permanent || process_is_present(&roster->timer, now);
	BackgroundWorker timer = describe_process(InvalidOid);

	if (roster->timer.latch != NULL)
		SetLatch(roster->timer.latch);
	if (!present)
		roster->timer.started_at = now;
	roster_unlock();

	if (present || RegisterDynamicBackgroundWorker(&timer, NULL))
		return true;

	roster_lock(LW_EXCLUSIVE);
	roster->timer.started_at = 0;
	roster_unlock();
	return false;
}

/* How many rows a build of this database's view has read that it has not yet committed. */
int64
roster_rows_read(int view)
{
	int64 rows = 0;

	roster_lock(LW_SHARED);
	for (int i = 0; i < ROSTER_SEATS; i++)
	{
		const Seat *seat = &roster->seats[i];

		if (seat->activity == SEAT_BUSY && seat->task.view == view &&
			seat->database->oid == MyDatabaseId)
			rows = seat->rows_read;
	}
	roster_unlock();
	return rows;
}

bool
urgency_precedes(Urgency a, Urgency b, TimestampTz now)
{
	if (a.rank != b.rank && Min(a.due, b.due) > now - STARVATION)
		return a.rank > b.rank;
	return a.due < b.due;
}

bool
process_is_present(const Process *process, TimestampTz now)
{
	return process->latch != NULL ||
		   (process->started_at != 0 && now < process->started_at + START_TIMEOUT);
}

/* The workers of a database, or of all if it is NULL. */
int
roster_count(const Database *database, TimestampTz now)
{
	int count = 0;

	for (int i = 0; i < ROSTER_SEATS; i++)
		count += (database == NULL || roster->seats[i].database == database) &&
				 process_is_present(&roster->seats[i].process, now);
	return count;
}

Database *
roster_find(Oid oid)
{
	for (int i = 0; i < ROSTER_DATABASES; i++)
	{
		if (roster->databases[i].oid == oid)
			return &roster->databases[i];
	}
	return NULL;
}

/* The entry that is needed later, if at all.  A dropped database's can be years away. */
static bool
is_less_needed(const Database *a, const Database *b)
{
	if (a->wanted.due != 0 && b->wanted.due != 0)
		return a->wanted.due > b->wanted.due;
	if (a->wanted.due != 0 || b->wanted.due != 0)
		return a->wanted.due == 0;
	return a->surveyed_at < b->surveyed_at;
}

Database *
roster_enter(Oid oid, TimestampTz now)
{
	Database *entry = roster_find(oid);

	StaticAssertStmt(ROSTER_DATABASES > ROSTER_SEATS, "some entry must have no worker");
	if (entry != NULL)
		return entry;

	for (int i = 0; i < ROSTER_DATABASES; i++)
	{
		Database *database = &roster->databases[i];

		if ((entry == NULL || is_less_needed(database, entry)) && roster_count(database, now) == 0)
			entry = database;
	}
	Assert(entry != NULL);
	*entry = (Database){.oid = oid, .top_rank = RANK_UNKNOWN};
	return entry;
}

/* NULL if the pool is full. */
Seat *
roster_free_seat(TimestampTz now)
{
	if (roster_count(NULL, now) >= fold_max_workers)
		return NULL;
	for (int i = 0; i < ROSTER_SEATS; i++)
	{
		if (!process_is_present(&roster->seats[i].process, now))
			return &roster->seats[i];
	}
	return NULL;
}

/* One that is free to watch the database, or will be once it has started. */
static Seat *
find_idle_worker(const Database *database, TimestampTz now)
{
	for (int i = 0; i < ROSTER_SEATS; i++)
	{
		Seat *seat = &roster->seats[i];

		if (seat->database == database && seat->activity != SEAT_BUSY &&
			process_is_present(&seat->process, now))
			return seat;
	}
	return NULL;
}

/* The first in line of the databases that need a worker now, or NULL. */
Database *
roster_neediest(TimestampTz now)
{
	Database *first = NULL;

	for (int i = 0; i < ROSTER_DATABASES; i++)
	{
		Database *database = &roster->databases[i];

		if (database->wanted.due != 0 && database->wanted.due <= now && database->watcher == NULL &&
			(first == NULL || urgency_precedes(database->wanted, first->wanted, now)) &&
			find_idle_worker(database, now) == NULL)
			first = database;
	}
	return first;
}

/* Put the database in line, and tell those who may have to make room for it. */
void
roster_want(Database *database, Urgency urgency)
{
	Urgency *wanted = &database->wanted;

	if (urgency.due == DT_NOEND)
		return;
	wanted->rank = wanted->due == 0 ? urgency.rank : Max(wanted->rank, urgency.rank);
	if (wanted->due != 0 && wanted->due <= urgency.due)
		return;
	wanted->due = Max(urgency.due, 1);
	if (roster_free_seat(GetCurrentTimestamp()) != NULL)
		return;

	for (int i = 0; i < ROSTER_SEATS; i++)
	{
		Seat *seat = &roster->seats[i];

		if (seat != my_seat && seat->process.latch != NULL && seat->activity != SEAT_BUSY)
			SetLatch(seat->process.latch);
	}
}

/*
 * Wake an idle worker of the database, or have roster_unlock start one.  False if the pool is full.
 * Call it at most once under one lock.
 */
bool
roster_summon(Database *database, TimestampTz now)
{
	Seat *seat = find_idle_worker(database, now);

	Assert(reserved_seat == NULL);
	if (seat != NULL && seat->process.latch != NULL)
		SetLatch(seat->process.latch);
	if (seat != NULL)
		return true;

	if ((reserved_seat = roster_free_seat(now)) == NULL)
		return false;
	*reserved_seat = (Seat){.process.started_at = now, .database = database};
	return true;
}

/* Give a free seat, if there is one, to the database that is first in line. */
void
roster_fill(TimestampTz now)
{
	Database *database = roster_neediest(now);

	if (database != NULL)
		roster_summon(database, now);
}
