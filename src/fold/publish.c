/*
 * publish.c
 *	  Keeping an ordinary table equal to a view's stored results.
 *
 * Changes are noted as the store is written, and made when the pass is over: the table's triggers
 * may read views, which are exact only once the log has been emptied.  If that fails, the table
 * alone stays behind, and is later compared with the store as a whole.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/attempt.h"
#include "catalog/objects.h"
#include "catalog/role.h"
#include "catalog/trust.h"
#include "compat.h"
#include "fold/image.h"
#include "fold/match.h"
#include "fold/publish.h"
#include "fold/published.h"

struct Publisher
{
	int view;
	Oid table;
	bool refreshing;
	MemoryContext context;
	MemoryContext scratch;

	Tuplestorestate *changes; /* NULL if the table is out of step anyway */
	const ViewPlan *plan;
	EditShape *shape;
	TupleTableSlot *change;

	/* A batch that was never ended has been rolled back. */
	int batch;
	Bitmapset *ended_batches;

	Snapshot snapshot;
	bool in_step;
};

/* The table and its link, in that order.  Invalid if the view is not published. */
static Oid
lock_table(int view)
{
	Oid table = InvalidOid;
	Oid link = InvalidOid;

	while (link != part_relid(PART_PUBLISHED, view))
	{
		link = part_relid(PART_PUBLISHED, view);
		table = published_table(view);
		if (!OidIsValid(table))
			break;
		LockRelationOid(table, RowExclusiveLock);
		LockRelationOid(link, RowExclusiveLock);
	}
	return table;
}

/* Call it under the fold lock, and not in a subtransaction of the pass. */
Publisher *
publisher_begin(int view, Snapshot snapshot, bool refreshing)
{
	Publisher *publisher;
	PublishedState state;
	Oid table;

	if (edits_are_being_made())
		ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
						errmsg("cannot fold from a trigger of a published table"),
						errhint("Leave out fold.refresh: reads of a view are exact without it.")));

	table = lock_table(view);
	if (!OidIsValid(table) || published_is_subscribed(table))
		return NULL;

	publisher = palloc(sizeof(Publisher));
	*publisher = (Publisher){
		view, table, refreshing, CurrentMemoryContext,
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold publish", ALLOCSET_DEFAULT_SIZES)};
	state = published_read(view, snapshot);
	if (published_is_in_step(&state))
		publisher->changes = tuplestore_begin_heap(false, false, work_mem);
	return publisher;
}

void
publisher_begin_batch(Publisher *publisher, const ViewPlan *plan)
{
	if (publisher == NULL)
		return;
	if (publisher->batch++ == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(publisher->context);

		publisher->plan = plan;
		publisher->shape = edit_shape(publisher->view, plan);
		publisher->change = MakeSingleTupleTableSlot(publisher->shape->desc, &TTSOpsVirtual);
		MemoryContextSwitchTo(caller);
	}
}

void
publisher_end_batch(Publisher *publisher)
{
	MemoryContext caller;

	if (publisher == NULL)
		return;
	caller = MemoryContextSwitchTo(publisher->context);
	publisher->ended_batches = bms_add_member(publisher->ended_batches, publisher->batch);
	MemoryContextSwitchTo(caller);
}

/* False if the view's rows are as they were. */
static bool
describe_change(Publisher *publisher, const Row *old, const Row *new)
{
	const EditShape *shape = publisher->shape;
	TupleDesc desc = publisher->plan->store_desc;
	TupleTableSlot *change = edit_clear(publisher->change);

	edit_set(change, EDIT_BATCH, Int32GetDatum(publisher->batch));
	if (old != NULL)
		edit_set_identity(change, desc, shape->stored_identity, shape->stored_all, old->values,
						  old->nulls);
	if (new != NULL)
		edit_set_new(change, shape, new->values, new->nulls);

	if (old == NULL || new == NULL)
		return old != new;
	return !images_equal(change->tts_values[EDIT_IMAGE],
						 image_of(desc, shape->stored_all, new->values, new->nulls));
}

/* As for store_put. */
void
publisher_note(Publisher *publisher, TupleTableSlot *stored, const Row *row)
{
	MemoryContext caller;
	Row old;

	if (publisher == NULL || publisher->changes == NULL)
		return;
	if (stored != NULL)
		old = (Row){stored->tts_values, stored->tts_isnull};

	caller = MemoryContextSwitchTo(publisher->scratch);
	if (describe_change(publisher,
						stored != NULL && row_is_shown(publisher->plan, &old) ? &old : NULL,
						row != NULL && row_is_shown(publisher->plan, row) ? row : NULL))
		tuplestore_puttupleslot(publisher->changes, publisher->change);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(publisher->scratch);
}

/* Whoever owns the table has written its triggers, so it is they who run them. */
static void
write_table(void *arg)
{
	Publisher *publisher = arg;
	Match match = {view_open(publisher->view), .snapshot = publisher->snapshot};
	Edits *edits = NULL;
	RoleSwitch saved;

	match.table = table_open(publisher->table, NoLock);
	role_enter(match.table->rd_rel->relowner, &saved);
	match.shape = edit_shape(publisher->view, match.view->plan);
	match.index = published_open_index(publisher->view, match.view->plan, match.table);

	if (publisher->in_step)
		edits = match_changes(&match, publisher->changes, publisher->ended_batches);
	if (edits == NULL)
		edits = match_store(&match);
	index_close(match.index, NoLock);

	edits_make(edits, match.table);
	edits_destroy(edits);
	role_leave(&saved);
	table_close(match.table, NoLock);
}

static void
note_failure(Publisher *publisher, PublishedState *state, ErrorData *error, TimestampTz started)
{
	char *message = psprintf("table \"%s\" could not be brought up to date: %s",
							 get_rel_name(publisher->table), error->message);

	if (publisher->refreshing || state->last_error == NULL ||
		strcmp(state->last_error, message) != 0)
		ereport(publisher->refreshing ? WARNING : LOG,
				(errcode(error->sqlerrcode), errmsg_internal("%s", message),
				 error->hint != NULL ? errhint("%s", error->hint) : 0));

	state->last_error = message;
	state->failures++;
	state->failed_at = GetCurrentTimestamp();
	state->failed_after = state->failed_at - started;
}

static bool
has_work(Publisher *publisher, const PublishedState *state)
{
	Trust trust;
	TimestampTz due;

	if (publisher->in_step)
		return tuplestore_tuple_count(publisher->changes) > 0;

	trust = trust_read(publisher->view, publisher->snapshot);
	due = published_repair_time(state, trust_is_complete(&trust));
	return due != DT_NOEND && (publisher->refreshing || due <= GetCurrentTimestamp());
}

/* Call it when the pass has emptied the log and recorded trust. */
void
publisher_finish(Publisher *publisher)
{
	TimestampTz started;
	PublishedState state;

	if (publisher == NULL)
		return;

	CommandCounterIncrement();
	started = GetCurrentTimestamp();
	publisher->snapshot = RegisterSnapshot(GetLatestSnapshot());
	PushCopiedSnapshot(publisher->snapshot);
	state = published_read(publisher->view, publisher->snapshot);
	publisher->in_step = publisher->changes != NULL && published_is_in_step(&state);

	if (has_work(publisher, &state))
	{
		ErrorData *error = attempt(write_table, publisher);

		if (error != NULL)
			note_failure(publisher, &state, error, started);
		else
			state = (PublishedState){.seeded = true};
		if (error != NULL || !publisher->in_step)
			published_write(publisher->view, publisher->snapshot, &state);
	}

	PopActiveSnapshot();
	UnregisterSnapshot(publisher->snapshot);
	if (publisher->changes != NULL)
		tuplestore_end(publisher->changes);
	MemoryContextDelete(publisher->scratch);
	CommandCounterIncrement();
}
