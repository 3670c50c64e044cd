/*
 * exclusion.c
 *	  Shutting readers, writers and passes out of a view, without a deadlock.
 *
 * Some transactions write a table and then read its view, and others do the reverse, so no order of
 * locks is safe.  We wait as long as it takes for one lock, and only briefly for the rest.  Failing
 * that, we let go of all before anybody looks for a deadlock, and begin with the one that we
 * lacked.  Not waiting at all would never get them on a busy system.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "catalog/attempt.h"
#include "fold/locks.h"
#include "view/exclusion.h"
#include "view/view.h"

/* Each holds up others, so we do not go on for ever. */
#define MAX_ROUNDS 20

typedef struct Exclusion
{
	List *relations;
	List *tables;
	int folded_view;

	/* Locks are numbered in the order of the above. */
	int first;
	int current;
} Exclusion;

static void
take_one(Exclusion *exclusion, int number)
{
	int table = number - list_length(exclusion->relations);

	exclusion->current = number;
	if (table < 0)
		LockRelationOid(list_nth_oid(exclusion->relations, number), AccessExclusiveLock);
	else if (table < list_length(exclusion->tables))
		source_lock_out_writers(list_nth_oid(exclusion->tables, table), ShareRowExclusiveLock);
	else if (exclusion->folded_view != 0)
		lock_out_passes(exclusion->folded_view);
}

static void
take_all(void *arg)
{
	Exclusion *exclusion = arg;
	int count = list_length(exclusion->relations) + list_length(exclusion->tables) + 1;
	int patience = LockTimeout > 0 ? Min(LockTimeout, DeadlockTimeout / 2) : DeadlockTimeout / 2;
	int level = NewGUCNestLevel();
	TimestampTz deadline;

	take_one(exclusion, exclusion->first);
	deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), patience);
	for (int i = 0; i < count; i++)
	{
		long left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		(void) set_config_option("lock_timeout", psprintf("%ld", Max(left, 1)), PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
		take_one(exclusion, i);
	}
	AtEOXact_GUC(false, level);
}

void
exclusion_take(List *relations, List *tables, int folded_view)
{
	Exclusion exclusion = {relations, tables, folded_view};
	TimestampTz start = GetCurrentTimestamp();
	ErrorData *error;

	for (int round = 1; (error = attempt_any(take_all, &exclusion)) != NULL; round++)
	{
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE ||
			(LockTimeout > 0 &&
			 TimestampDifferenceExceeds(start, GetCurrentTimestamp(), LockTimeout)))
			ReThrowError(error);
		if (round == MAX_ROUNDS)
			ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
							errmsg("could not lock a continuous view and its tables at once"),
							errhint("Try again when fewer transactions use both.")));
		exclusion.first = exclusion.current;
	}
}
