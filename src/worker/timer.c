/*
 * timer.c
 *	  The databases that the timer visits after a restart, if the library is preloaded.
 *
 * A restart forgets when each database's buckets are to close.  Only its worker can tell, so the
 * timer sends one to each.  It then stays, since the server restarts only such a process after a
 * crash.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "postmaster/bgworker.h"

#include "compat.h"
#include "worker/timer.h"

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
