/*
 * locks.c
 *	  The locks under which a family is folded.
 *
 * Each log has a fold lock, and a pass holds those of its whole family, so holding any one keeps
 * passes out.  It is not a lock on the log itself, which autovacuum would hold up.
 *
 * Each view has a build lock, for writing its untrusted buckets.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/inval.h"

#include "catalog/objects.h"
#include "fold/locks.h"

/* The sub-ID of the object that is locked.  A fold lock has 0. */
#define BUILD_LOCK 1

typedef struct Wanted
{
	LOCKTAG tag;
	LOCKMODE mode;
} Wanted;

static bool
take_lock(const Wanted *lock, bool wait)
{
	return LockAcquire(&lock->tag, lock->mode, false, !wait) != LOCKACQUIRE_NOT_AVAIL;
}

/* Dropping views takes these too, in no fixed order, so never wait for one holding another. */
static bool
take_all(const Wanted *locks, int count, bool wait)
{
	int first = 0;

	while (take_lock(&locks[first], wait))
	{
		int taken = 1;

		while (taken < count && take_lock(&locks[(first + taken) % count], false))
			taken++;
		if (taken == count)
			return true;

		for (int i = 0; i < taken; i++)
			LockRelease(&locks[(first + i) % count].tag, locks[(first + i) % count].mode, false);
		first = (first + taken) % count;
	}
	return false;
}

/*
 * Take the fold locks, until the end of the transaction, and weak locks on the tables.  False if we
 * would have had to wait, or if a log is gone.
 */
bool
lock_logs(List *logs, bool wait)
{
	Wanted *locks = palloc(2 * sizeof(Wanted) * list_length(logs));
	List *relids = NIL;
	int count = 0;
	ListCell *cell;

	foreach (cell, logs)
	{
		Oid source = log_source(lfirst_int(cell));

		if (!OidIsValid(source))
			return false;
		relids = lappend_oid(relids, part_relid(PART_LOG, lfirst_int(cell)));
		SET_LOCKTAG_RELATION(locks[count].tag, MyDatabaseId, source);
		locks[count++].mode = AccessShareLock;
		SET_LOCKTAG_OBJECT(locks[count].tag, MyDatabaseId, RelationRelationId, llast_oid(relids),
						   0);
		locks[count++].mode = ExclusiveLock;
	}
	if (logs == NIL || !take_all(locks, count, wait))
		return false;

	AcceptInvalidationMessages();
	foreach (cell, logs)
	{
		if (part_relid(PART_LOG, lfirst_int(cell)) !=
			list_nth_oid(relids, foreach_current_index(cell)))
			return false;
	}
	return true;
}

/* Wait for any pass over the view, and keep others out.  False if it has lost its logs. */
bool
lock_out_passes(int view)
{
	return lock_logs(list_truncate(family_below(view).logs, 1), true);
}

/* False if we would have had to wait.  A part that does not exist needs no lock. */
static bool
lock_part(Part part, int id, LOCKMODE mode, bool wait)
{
	Oid relid = part_relid(part, id);

	if (OidIsValid(relid) && !wait)
		return ConditionalLockRelationOid(relid, mode);
	if (OidIsValid(relid))
		LockRelationOid(relid, mode);
	return true;
}

static bool
lock_parts(const Family *family, bool wait)
{
	bool locked = true;
	ListCell *cell;

	foreach (cell, family->logs)
		locked = locked && lock_part(PART_LOG, lfirst_int(cell), RowExclusiveLock, wait);
	foreach (cell, family->views)
	{
		int view = lfirst_int(cell);

		locked = locked && lock_part(PART_DEFINITION, view, AccessShareLock, wait) &&
				 lock_part(PART_STORE, view, RowExclusiveLock, wait) &&
				 lock_part(PART_SPILL, view, RowExclusiveLock, wait) &&
				 lock_part(PART_TRUST, view, RowExclusiveLock, wait) &&
				 lock_part(PART_STATUS, view, RowExclusiveLock, wait);
	}
	return locked;
}

/*
 * All that a pass needs.  It comes before the snapshot, since REFRESH MATERIALIZED VIEW shows
 * through older ones.  False as for lock_logs.
 */
bool
lock_family(int log, bool wait, Family *family)
{
	List *locked = NIL;

	/* Whoever had the locks before us may have changed the family. */
	while (*family = family_of_log(log), list_difference_int(family->logs, locked) != NIL)
	{
		if (lock_logs(family->logs, wait))
			locked = family->logs;
		else if (!wait || !OidIsValid(log_source(log)))
			return false;
		CHECK_FOR_INTERRUPTS();
	}
	return lock_parts(family, wait);
}

/* Until the end of the transaction.  A worker gives it up if anybody waits. */
bool
lock_build(int view, bool wait)
{
	Wanted lock = {.mode = ExclusiveLock};

	SET_LOCKTAG_OBJECT(lock.tag, MyDatabaseId, RelationRelationId, part_relid(PART_TRUST, view),
					   BUILD_LOCK);
	return take_lock(&lock, wait);
}

bool
lock_is_for_build(const LOCKTAG *tag)
{
	return tag->locktag_type == LOCKTAG_OBJECT && tag->locktag_field2 == RelationRelationId &&
		   tag->locktag_field4 == BUILD_LOCK;
}

static bool
try_lock_partitions(Oid table)
{
	ListCell *cell;

	if (!OidIsValid(table) || !ConditionalLockRelationOid(table, AccessShareLock))
		return false;
	foreach (cell, find_inheritance_children(table, NoLock))
	{
		if (!try_lock_partitions(lfirst_oid(cell)))
			return false;
	}
	return true;
}

/*
 * All that a build needs before its snapshot, if it is to do without the fold lock.  False if we
 * would have had to wait, or if the view is gone.
 */
bool
lock_for_aside(int view)
{
	Family own = family_below(view);
	ListCell *cell;

	foreach (cell, own.logs)
	{
		if (!try_lock_partitions(log_source(lfirst_int(cell))))
			return false;
	}
	if (!lock_parts(&own, false) || !lock_build(view, false))
		return false;

	AcceptInvalidationMessages();
	return own.logs != NIL && equal(family_below(view).logs, own.logs);
}

static bool
holds_fold_lock(const LockData *locks, int pid)
{
	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];

		if (lock->pid == pid && lock->holdMask != 0 &&
			lock->locktag.locktag_type == LOCKTAG_OBJECT &&
			lock->locktag.locktag_field2 == RelationRelationId &&
			part_id(PART_LOG, lock->locktag.locktag_field3) != 0)
			return true;
	}
	return false;
}

/* Does anybody who has a fold lock wait for this transaction to end? */
bool
lock_holder_awaits_us(void)
{
	LockData *locks = GetLockStatusData();
	bool awaited = false;
	VirtualTransactionId own;
	LOCKTAG tag;

	GET_VXID_FROM_PGPROC(own, *MyProc);
	SET_LOCKTAG_VIRTUALTRANSACTION(tag, own);
	for (int i = 0; i < locks->nelements && !awaited; i++)
		awaited = locks->locks[i].waitLockMode != NoLock &&
				  memcmp(&locks->locks[i].locktag, &tag, sizeof(tag)) == 0 &&
				  holds_fold_lock(locks, locks->locks[i].pid);
	pfree(locks->locks);
	pfree(locks);
	return awaited;
}
