/*
 * slot.c
 *	  The replication slot that a stream reads.
 *
 * A slot's snapshot dies with its connection, so a history that was cut short cannot be resumed,
 * and the slot by itself would pass for one whose history is complete.  A second slot, the marker,
 * therefore exists from before a durable slot is made until all history is acknowledged.  It is a
 * physical slot that is never read, which holds nothing back; it survives a crash, and is seen
 * from whatever machine the subscriber next runs on.
 */
#include <stdio.h>
#include <string.h>

#include "client/diagnose.h"
#include "client/slot.h"

#define MARKER_PREFIX "pg_fold_history_"

/* The server may not have noticed yet that the last reader was killed. */
#define PATIENCE 3000

static void
set_names(Slot *slot)
{
	const char *name = slot->control->options->slot;

	slot->durable = name != NULL;
	if (name == NULL)
	{
		snprintf(slot->name, NAME_SIZE, "pg_fold_temporary_%d",
				 PQbackendPID(slot->replication->pg));
		return;
	}
	snprintf(slot->name, NAME_SIZE, "%s", name);
	if (snprintf(slot->marker, NAME_SIZE, MARKER_PREFIX "%s", name) >= NAME_SIZE)
		snprintf(slot->marker, NAME_SIZE, MARKER_PREFIX "%.38s_%08x", name, hash_string(name));
}

static void
refuse_foreign(const Slot *slot, const char *plugin, const char *database)
{
	if (strcmp(plugin, "pg_fold") != 0)
		log_error("replication slot \"%s\" does not use the output plugin pg_fold", slot->name);
	else if (strcmp(database, PQdb(slot->control->pg)) != 0)
		log_error("replication slot \"%s\" belongs to database \"%s\"", slot->name, database);
	else
		return;
	log_hint("Choose another name with --slot.");
	attempt_abandon(OUTCOME_FAILED);
}

/* Returns false if somebody is reading the slot. */
static bool
look_up(Slot *slot)
{
	/* Through JSON, since the later columns are not in every release. */
	PGresult *result = RUN_SQL(
		slot->control,
		"SELECT slot_name = $1, plugin, database, active, confirmed_flush_lsn,"
		" wal_status = 'lost' OR (j ->> 'conflicting')::boolean OR j ->> 'invalidation_reason' <> ''"
		" FROM pg_catalog.pg_replication_slots s, pg_catalog.to_jsonb(s) j"
		" WHERE slot_name IN ($1, $2)",
		slot->name, slot->marker);
	bool active = false;

	slot->history_unfinished = slot->exists = false;
	for (int row = 0; row < PQntuples(result); row++)
	{
		if (!result_is_true(result, row, 0))
		{
			slot->history_unfinished = true;
			continue;
		}
		refuse_foreign(slot, PQgetvalue(result, row, 1), PQgetvalue(result, row, 2));
		slot->exists = true;
		active = result_is_true(result, row, 3);
		slot->confirmed = lsn_parse(PQgetvalue(result, row, 4));
		slot->invalidated = result_is_true(result, row, 5);
	}
	return !active;
}

/* The server guards a slot only while it is being decoded, which leaves out history. */
static bool
lock(Slot *slot)
{
	const char *sql = connection_format(slot->replication,
										"SELECT pg_catalog.pg_try_advisory_lock(" LOCK_SLOT ", %d)",
										(int) (hash_string(slot->name) >> 1));

	return result_is_true(RUN_SQL(slot->replication, sql), 0, 0);
}

/* Make the name ours, and learn the slot's state.  If it is taken, fail "for_good" or for now. */
void
slot_acquire(Slot *slot, bool for_good)
{
	Milliseconds until = clock_now() + PATIENCE;

	set_names(slot);
	slot->exists = false;
	while (slot->durable && !(lock(slot) && look_up(slot)))
	{
		if (clock_now() < until)
		{
			attempt_sleep(50);
			continue;
		}
		if (!for_good)
			attempt_disconnected("replication slot \"%s\" is still in use", slot->name);
		log_error("replication slot \"%s\" is in use by another subscriber", slot->name);
		log_hint("Each subscriber needs a slot of its own.");
		attempt_abandon(OUTCOME_FAILED);
	}
}

static void
run_command(Slot *slot, const char *command)
{
	if (!TRY_SQL(slot->replication, command))
		diagnose_slot_error(slot->control, slot->replication);
}

/* "with_snapshot" leaves the connection in a transaction that sees all before the slot's start. */
void
slot_create(Slot *slot, bool with_snapshot)
{
	Connection *replication = slot->replication;

	if (slot->exists)
		slot_drop(slot);
	log_progress("creating slot \"%s\"", slot->name);
	if (with_snapshot)
		RUN_SQL(replication, "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ");
	replication->if_slow = "waiting for the server's open transactions to end, as a new slot must";
	run_command(
		slot, connection_format(replication,
								"CREATE_REPLICATION_SLOT \"%s\"%s LOGICAL pg_fold (SNAPSHOT '%s')",
								slot->name, slot->durable ? "" : " TEMPORARY",
								with_snapshot ? "use" : "nothing"));
	slot->exists = true;
	slot->invalidated = false;
	slot->confirmed = lsn_parse(PQgetvalue(replication->result, 0, 1));
}

void
slot_drop(Slot *slot)
{
	run_command(slot,
				connection_format(slot->replication, "DROP_REPLICATION_SLOT \"%s\"", slot->name));
	slot->exists = false;
}

void
slot_set_history_unfinished(Slot *slot, bool unfinished)
{
	if (!slot->durable || slot->history_unfinished == unfinished)
		return;
	run_command(slot, connection_format(slot->replication,
										unfinished ? "CREATE_REPLICATION_SLOT \"%s\" PHYSICAL"
												   : "DROP_REPLICATION_SLOT \"%s\"",
										slot->marker));
	slot->history_unfinished = unfinished;
}
