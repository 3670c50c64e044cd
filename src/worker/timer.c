/*
 * timer.c
 *	  Starting workers for work that is due later.
 *
 * The timer holds no database open, so it can wait for as long as need be.
 *
 * A restart forgets when each database's buckets are to close.  Only a worker can tell, so if the
 * library is preloaded the timer sends one to each.  It then stays, since the server restarts only
 * such a process after a crash.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"

#include "catalog/roster.h"
#include "compat.h"
#include "worker/timer.h"

/* How soon it looks again at a database that is due, and has no worker yet. */
#define START_RETRY (USECS_PER_SEC / 4)

static void
vacate(int code, Datum arg)
{
	roster_lock(LW_EXCLUSIVE);
	if (roster->timer.latch == MyLatch)
		roster->timer.latch = NULL;
	roster_unlock();
}

/* False if another process has the place. */
bool
timer_arrive(void)
{
	bool vacant;

	roster_lock(LW_EXCLUSIVE);
	if ((vacant = roster->timer.latch == NULL))
		roster->timer = (Process){.latch = MyLatch};
	roster_unlock();

	before_shmem_exit(vacate, 0);
	return vacant;
}

/*
 * Start the workers that are due, and return when to ring again.  With DT_NOEND, the timer has
 * given up its place, unless it is permanent.
 */
TimestampTz
timer_ring(void)
{
	TimestampTz next = DT_NOEND;
	TimestampTz now;

	for (int i = 0; i < fold_max_workers; i++)
	{
		roster_fill(roster_lock(LW_EXCLUSIVE));
		roster_unlock();
	}

	now = roster_lock(LW_EXCLUSIVE);
	for (int i = 0; i < ROSTER_DATABASES; i++)
	{
		TimestampTz due = roster->databases[i].wanted.due;

		if (due != 0)
			next = Min(next, due > now ? due : now + START_RETRY);
	}
	if (next == DT_NOEND && !timer_is_permanent)
		roster->timer.latch = NULL;
	roster_unlock();
	return next;
}

/* Have a worker look at a database at the next ring.  False if others are still waiting for one. */
bool
timer_visit(Oid oid)
{
	TimestampTz now = roster_lock(LW_EXCLUSIVE);
	bool waiting = false;

	for (int i = 0; i < ROSTER_DATABASES; i++)
		waiting |= roster->databases[i].wanted.due != 0 && roster->databases[i].wanted.due <= now;
	if (!waiting)
	{
		Database *database = roster_enter(oid, now);

		roster_want(database, (Urgency){database->top_rank, now});
	}
	roster_unlock();
	return !waiting;
}

/* Those that users can be connected to. */
List *
timer_list_databases(void)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (database->datallowconn && !database->datistemplate &&
			!database_is_invalid_form(database))
			databases = lappend_oid(databases, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}
