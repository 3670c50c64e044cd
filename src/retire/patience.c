/*
 * patience.c
 *	  Taking a retirement's locks so that no other transaction is made a deadlock's victim.
 *
 * The server picks a victim at two moments:
 *
 * - At once, whoever asks for a lock on a table where each of two holders would wait for the other.
 *	 So we never queue for a table that we have locked already.  If a lock is not to be had, it
 *	 becomes a claim, and the work starts again by queueing for its claims.
 *
 * - Once only, whoever has waited for deadlock_timeout.  So our waits are much shorter than that,
 *	 and we begin none during which somebody's time would come.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/attempt.h"
#include "retire/patience.h"

/* A lock is waited for during this fraction of deadlock_timeout. */
#define DEADLOCK_SHARE 5

/* Of the modes that we use, each conflicts with all that a lower one does. */
typedef struct Claim
{
	Oid table;
	LOCKMODE mode;
} Claim;

typedef struct Round
{
	void (*work)(void *arg);
	void *arg;
} Round;

static Patience *current = NULL;

static void
set_milliseconds(const char *name, int value)
{
	(void) set_config_option(name, psprintf("%d", Max(value, 1)), PGC_SUSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
}

/* Raises an error if it is not safe to wait for a lock now. */
void
patience_allow_wait(void)
{
	TimestampTz now = GetCurrentTimestamp();

	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		PGPROC *proc = &ProcGlobal->allProcs[i];
		TimestampTz check = TimestampTzPlusMilliseconds(
			(TimestampTz) pg_atomic_read_u64(&proc->waitStart), current->deadlock_timeout);

		/* Either of us may be woken late. */
		if (proc->databaseId == MyDatabaseId && proc->waitStatus == PROC_WAIT_STATUS_WAITING &&
			check > TimestampTzPlusMilliseconds(now, -LockTimeout) &&
			check < TimestampTzPlusMilliseconds(now, 2 * LockTimeout))
			ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
							errmsg("giving way to process %d, which waits for a lock", proc->pid)));
	}
}

/*
 * There is no telling when a command will wait for a row.  Have it look for a deadlock as soon as
 * it does, ahead of anybody else, until the returned nesting level of settings ends.
 */
int
patience_take_blame(void)
{
	int level = NewGUCNestLevel();

	set_milliseconds("deadlock_timeout", 1);
	return level;
}

/* Wait for those who now hold conflicting locks, without holding up any newcomer. */
void
patience_await_users(Oid table, LOCKMODE mode)
{
	LOCKTAG tag;
	VirtualTransactionId *users;
	int count;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
	users = GetLockConflicts(&tag, mode, &count);
	for (int i = 0; i < count; i++)
	{
		if (VirtualXactLock(users[i], false))
			continue;
		patience_allow_wait();
		VirtualXactLock(users[i], true);
	}
	pfree(users);
}

static Claim *
find_claim(Oid table)
{
	ListCell *cell;

	foreach (cell, current->claims)
	{
		if (((Claim *) lfirst(cell))->table == table)
			return lfirst(cell);
	}
	return NULL;
}

static void
add_claim(Oid table, LOCKMODE mode)
{
	MemoryContext caller = MemoryContextSwitchTo(current->context);
	Claim *claim = find_claim(table);

	if (claim == NULL)
		current->claims = lappend(current->claims, claim = palloc0(sizeof(Claim)));
	*claim = (Claim){table, Max(claim->mode, mode)};
	current->has_learned = true;
	MemoryContextSwitchTo(caller);
}

static bool
lock_without_queueing(Oid table, LOCKMODE mode, int grace_ms)
{
	Claim *claim = find_claim(table);

	/* All who wait are waiting for us, so we go ahead of them. */
	if (claim != NULL && claim->mode >= mode)
	{
		LockRelationOid(table, mode);
		return true;
	}
	for (int waited = 0; !ConditionalLockRelationOid(table, mode); waited++)
	{
		if (waited >= grace_ms)
			return false;
		pg_usleep(1000);
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

/* Keeps trying for about "grace_ms" a table, before it has the work start again. */
void
patience_lock(List *tables, LOCKMODE mode, int grace_ms)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		ListCell *other;

		if (lock_without_queueing(lfirst_oid(cell), mode, grace_ms))
			continue;

		/* The busy one comes first, and the work is not to start again for each of the rest. */
		add_claim(lfirst_oid(cell), mode);
		foreach (other, tables)
			add_claim(lfirst_oid(other), mode);
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
						errmsg("could not obtain lock on relation \"%s\"",
							   get_rel_name(lfirst_oid(cell)))));
	}
}

static void
take_claims(void)
{
	List *claims = list_copy(current->claims);
	ListCell *cell;

	foreach (cell, claims)
		patience_await_users(((Claim *) lfirst(cell))->table, ((Claim *) lfirst(cell))->mode);
	foreach (cell, claims)
	{
		Claim *claim = lfirst(cell);

		if (ConditionalLockRelationOid(claim->table, claim->mode))
			continue;

		/* If this fails, it may be that writers take the tables in another order. */
		current->claims = lcons(claim, list_delete_ptr(current->claims, claim));
		patience_allow_wait();
		LockRelationOid(claim->table, claim->mode);
	}

	/* The work begins with weak locks, for which it queues as anybody does. */
	if (claims != NIL)
		patience_allow_wait();
}

static void
run_round(void *arg)
{
	Round *round = arg;
	int level = NewGUCNestLevel();
	int wait_ms = current->deadlock_timeout / DEADLOCK_SHARE;

	set_milliseconds("lock_timeout", LockTimeout > 0 ? Min(LockTimeout, wait_ms) : wait_ms);
	if (current->overdue)
		set_milliseconds("deadlock_timeout", LockTimeout / 2);
	take_claims();
	round->work(round->arg);
	AtEOXact_GUC(true, level);
}

/*
 * As attempt_any.  After an error for want of a lock, or of a deadlock, the caller should let some
 * time pass and come again.
 */
ErrorData *
patience_attempt(Patience *patience, void (*work)(void *arg), void *arg)
{
	Patience *outer = current;
	Round round = {work, arg};
	ErrorData *volatile error = NULL;

	patience->context = CurrentMemoryContext;
	patience->deadlock_timeout = outer != NULL ? outer->deadlock_timeout : DeadlockTimeout;
	current = patience;
	PG_TRY();
	{
		do
		{
			patience->has_learned = false;
			error = attempt_any(run_round, &round);
		} while (error != NULL && patience->has_learned &&
				 error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE);
	}
	PG_FINALLY();
	{
		current = outer;
	}
	PG_END_TRY();
	return error;
}
