/*
 * ledger.c
 *	  What the workers have learnt of each task.
 *
 * It is shared, so that it outlasts them.  It is only a cache: with no record, a family is folded
 * somewhat earlier than it need be.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/shmem.h"

#include "catalog/roster.h"
#include "worker/ledger.h"

#define SETS 16
#define WAYS 16

/* Under the roster's lock. */
static Record *records = NULL;

static Record *
set_of(const Record *key)
{
	bool found;

	if (records == NULL)
	{
		LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
		records = ShmemInitStruct("pg_fold ledger", sizeof(Record[SETS * WAYS]), &found);
		if (!found)
			memset(records, 0, sizeof(Record[SETS * WAYS]));
		LWLockRelease(AddinShmemInitLock);
	}
	return &records[(size_t) (hash_bytes((const unsigned char *) key, offsetof(Record, hurried)) %
							  SETS) *
					WAYS];
}

static bool
same_task(const Record *a, const Record *b)
{
	return a->database == b->database && a->log == b->log && a->view == b->view;
}

Record
ledger_get(int log, int view)
{
	Record record = {MyDatabaseId, log, view};
	const Record *set = set_of(&record);

	roster_lock(LW_SHARED);
	for (int i = 0; i < WAYS; i++)
	{
		if (same_task(&set[i], &record))
			record = set[i];
	}
	roster_unlock();
	return record;
}

static TimestampTz
last_use(const Record *record)
{
	return Max(Max(record->clear_at, record->due_since), Max(record->ended_at, record->not_before));
}

void
ledger_put(const Record *record)
{
	Record *set = set_of(record);
	Record *place = set;

	roster_lock(LW_EXCLUSIVE);
	for (int i = 1; i < WAYS && !same_task(place, record); i++)
	{
		if (same_task(&set[i], record) || last_use(&set[i]) < last_use(place))
			place = &set[i];
	}
	*place = *record;
	roster_unlock();
}
