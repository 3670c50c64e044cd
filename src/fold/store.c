/*
 * store.c
 *	  A view's groups as of the last fold.
 *
 * Only keys are indexed and pages are left part empty, so that a fold's updates are HOT.  Keys that
 * no B-tree can hold are left out of those indexes, and found by their hash in the overflow column.
 *
 * A view with no aggregate can have equal rows.  Each is stored, so that readers and decoders need
 * know nothing of it.  The first is the group's own, and has their number in its copies column. The
 * nth has -n there.
 *
 * All is read in one snapshot, which does not see our own changes: change a group only once.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/nbtree.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "catalog/datarel.h"
#include "catalog/role.h"
#include "compat.h"
#include "fold/keys.h"
#include "fold/poll.h"
#include "fold/store.h"
#include "fold/unchanged.h"
#include "query/layout.h"

#define FEW_SEARCHES 8

struct Store
{
	const View *view;
	const ViewPlan *plan;
	Snapshot snapshot;
	DataRel *data;
	Spill *spill;
	KeyOps *keys;
	TupleTableSlot *slot;
	int64 growth;
	int searches;
	int64 newest; /* no indexed group is in a later bucket */
	MemoryContext context;

	Outlets *outlets;
	bool knows_closed;
	SpanSet closed;	 /* rows of these buckets are written closed */
	HTAB *unchanged; /* in a build, the rows that it has found to be right */

	Relation index; /* each is NULL if the view has no use for it */
	IndexScanDesc index_scan;
	ScanKey index_keys;
	Relation overflow;
	IndexScanDesc overflow_scan;

	Store *copy_finder; /* has scans of its own, so as not to disturb a row that is in use */
};

char *
store_column_type(const ViewPlan *plan, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(plan->store_desc, column);

	return datarel_column_type(attribute->atttypid, attribute->atttypmod, attribute->attcollation);
}

static void
create_key_index(Part part, int view, const ViewPlan *plan, List *keys)
{
	StringInfoData columns;
	ListCell *cell;

	initStringInfo(&columns);
	foreach (cell, keys)
		appendStringInfo(&columns, "%s%s", columns.len > 0 ? ", " : "",
						 layout_column_name(plan, lfirst_int(cell)));
	if (plan->copies_column >= 0 && part == PART_STORE_BY_BUCKET)
		appendStringInfoString(&columns, ", copies");
	admin_execute("CREATE INDEX %s ON %s (%s)%s", part_name(part, view),
				  part_qualified_name(PART_STORE, view), columns.data,
				  plan->overflow_column >= 0 ? " WHERE overflow IS NULL" : "");
}

void
store_create(int view, const ViewPlan *plan, Oid owner)
{
	List *keys = plan->index_keys;
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < plan->store_desc->natts; i++)
		appendStringInfo(&columns, "%sNULL::%s AS %s", i > 0 ? ", " : "",
						 store_column_type(plan, i), layout_column_name(plan, i));
	datarel_create(PART_STORE, view, columns.data, "fillfactor = 70, vacuum_truncate = off",
				   list_make1_oid(part_relid(PART_DEFINITION, view)), owner);
	admin_execute("ALTER TABLE %s REPLICA IDENTITY FULL", part_qualified_name(PART_STORE, view));
	spill_create(view, plan, owner);

	if (keys != NIL)
		create_key_index(PART_STORE_BY_BUCKET, view, plan, keys);
	if (plan_bucket(plan) != NULL && list_length(keys) > 1)
		create_key_index(PART_STORE_BY_KEY, view, plan,
						 lappend_int(list_copy_tail(keys, 1), linitial_int(keys)));
	if (plan->overflow_column >= 0)
		admin_execute("CREATE INDEX %s ON %s (overflow) WHERE overflow IS NOT NULL",
					  part_name(PART_STORE_OVERFLOW, view), part_qualified_name(PART_STORE, view));
}

Store *
store_open(const View *view, Snapshot snapshot, LOCKMODE lockmode)
{
	const ViewPlan *plan = view->plan;
	Store *store = palloc0(sizeof(Store));
	int nkeys = list_length(plan->index_keys);

	store->view = view;
	store->plan = plan;
	store->snapshot = snapshot;
	store->context = CurrentMemoryContext;
	store->newest = PG_INT64_MAX;
	store->data = datarel_open(PART_STORE, view->id, lockmode);
	layout_check(plan, store->data->rel, plan->store_desc->natts);
	store->spill = spill_open(view, snapshot, lockmode);
	store->keys = keys_prepare(plan);
	store->slot = table_slot_create(store->data->rel, NULL);

	if (nkeys > 0)
	{
		nkeys += plan->copies_column >= 0;
		store->index = datarel_open_index(part_name(PART_STORE_BY_BUCKET, view->id));
		store->index_scan =
			index_beginscan(store->data->rel, store->index, snapshot, NULL, nkeys, 0);
		store->index_keys = palloc(nkeys * sizeof(ScanKeyData));
		for (int i = 0; i < nkeys; i++)
			datarel_index_key(&store->index_keys[i], store->index, i, BTEqualStrategyNumber, 0);
	}
	if (plan->overflow_column >= 0)
	{
		store->overflow = datarel_open_index(part_name(PART_STORE_OVERFLOW, view->id));
		store->overflow_scan =
			index_beginscan(store->data->rel, store->overflow, snapshot, NULL, 1, 0);
	}
	return store;
}

/* Only a store opened for building can tell which of its rows have been put. */
Store *
store_open_to_write(const View *view, Snapshot snapshot, Outlets *outlets, bool building)
{
	Store *store = store_open(view, snapshot, RowExclusiveLock);

	store->outlets = outlets;
	if (outlets->aside && store->spill != NULL)
		spill_set_aside(store->spill);
	if (building)
		store->unchanged = places_create();
	publisher_begin_batch(outlets->publisher, view->plan);
	return store;
}

/* Returns by how many groups the store has grown. */
int64
store_close(Store *store)
{
	if (store->copy_finder != NULL)
		store_close(store->copy_finder);
	ExecDropSingleTupleTableSlot(store->slot);
	if (store->index != NULL)
	{
		index_endscan(store->index_scan);
		index_close(store->index, NoLock);
	}
	if (store->overflow != NULL)
	{
		index_endscan(store->overflow_scan);
		index_close(store->overflow, NoLock);
	}
	if (store->spill != NULL)
		spill_close(store->spill);
	datarel_close(store->data);
	if (store->outlets != NULL)
		publisher_end_batch(store->outlets->publisher);
	return store->growth;
}

Spill *
store_spill(const Store *store)
{
	return store->spill;
}

/* Which of its equal rows this is, counted from 1. */
static int64
copy_number(const ViewPlan *plan, const Datum *values)
{
	return plan->copies_column >= 0 ? Max(-DatumGetInt64(values[plan->copies_column]), 1) : 1;
}

static Datum
overflow_hash(const Store *store, const Datum *keys, const bool *nulls, int64 copy)
{
	return Int32GetDatum((int32) (keys_hash(store->keys, keys, nulls) + (uint32) (copy - 1)));
}

/* Backward, since the last of a group's versions is mostly the one that is visible. */
static bool
fetch_match(Store *store, IndexScanDesc scan, const Datum *keys, const bool *nulls, int64 copy)
{
	TupleTableSlot *slot = store->slot;

	while (index_getnext_slot(scan, BackwardScanDirection, slot))
	{
		slot_getallattrs(slot);
		if (copy_number(store->plan, slot->tts_values) == copy &&
			keys_equal(store->keys, slot->tts_values, slot->tts_isnull, keys, nulls))
			return true;
	}
	return false;
}

static int64
newest_indexed_bucket(Store *store)
{
	IndexScanDesc scan =
		index_beginscan(store->data->rel, store->index, store->snapshot, NULL, 0, 0);
	int64 newest = PG_INT64_MIN;

	index_rescan(scan, NULL, 0, NULL, 0);
	if (index_getnext_slot(scan, BackwardScanDirection, store->slot))
	{
		slot_getallattrs(store->slot);
		newest = plan_position(store->plan, store->slot->tts_values, store->slot->tts_isnull);
	}
	index_endscan(scan);
	return newest;
}

/* Most new groups are of new buckets, and those need not be searched for. */
static bool
may_be_indexed(Store *store, const Datum *keys, const bool *nulls)
{
	if (store->plan->timeline != NULL && store->searches < FEW_SEARCHES &&
		++store->searches == FEW_SEARCHES)
		store->newest = newest_indexed_bucket(store);
	return store->index != NULL && plan_position(store->plan, keys, nulls) <= store->newest;
}

static TupleTableSlot *
search(Store *store, const Datum *keys, const bool *nulls, int64 copy)
{
	int nkeys = list_length(store->plan->index_keys);
	ListCell *cell;

	if (store->plan->nkeys == 0)
	{
		if (!datarel_fetch_only_row(store->data->rel, store->snapshot, store->slot))
			return NULL;
		slot_getallattrs(store->slot);
		return store->slot;
	}

	if (may_be_indexed(store, keys, nulls))
	{
		foreach (cell, store->plan->index_keys)
		{
			ScanKey key = &store->index_keys[foreach_current_index(cell)];

			key->sk_argument = keys[lfirst_int(cell)];
			key->sk_flags = nulls[lfirst_int(cell)] ? SK_ISNULL | SK_SEARCHNULL : 0;
		}
		if (store->plan->copies_column >= 0)
		{
			ScanKeyInit(&store->index_keys[nkeys], (AttrNumber) (nkeys + 1),
						copy > 1 ? BTEqualStrategyNumber : BTGreaterStrategyNumber,
						copy > 1 ? F_INT8EQ : F_INT8GT, Int64GetDatum(copy > 1 ? -copy : 0));
			nkeys++;
		}
		index_rescan(store->index_scan, store->index_keys, nkeys, NULL, 0);
		if (fetch_match(store, store->index_scan, keys, nulls, copy))
			return store->slot;
	}

	/* Equal keys can differ in length, so the length of these does not say where to look. */
	if (store->overflow != NULL)
	{
		ScanKeyData key;

		ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT4EQ,
					overflow_hash(store, keys, nulls, copy));
		index_rescan(store->overflow_scan, &key, 1, NULL, 0);
		if (fetch_match(store, store->overflow_scan, keys, nulls, copy))
			return store->slot;
	}
	return NULL;
}

static TupleTableSlot *
find_copy(Store *store, const Datum *keys, const bool *nulls, int64 copy)
{
	/* Scans allocate as they go, and expect that memory to last as long as they do. */
	MemoryContext caller = MemoryContextSwitchTo(store->context);
	TupleTableSlot *found;

	if (copy > 1 && store->copy_finder == NULL)
		store->copy_finder = store_open(store->view, store->snapshot, NoLock);
	found = search(copy > 1 ? store->copy_finder : store, keys, nulls, copy);
	MemoryContextSwitchTo(caller);
	return found;
}

/* NULL if the group is not stored.  The slot is good until the next call. */
TupleTableSlot *
store_find(Store *store, const Datum *keys, const bool *nulls)
{
	return find_copy(store, keys, nulls, 1);
}

static void
visit_slot(Store *store, Span buckets, StoreVisitor visitor, void *arg)
{
	int64 position;

	fold_poll();
	slot_getallattrs(store->slot);
	position = plan_position(store->plan, store->slot->tts_values, store->slot->tts_isnull);
	if (position >= buckets.low && position <= buckets.high &&
		copy_number(store->plan, store->slot->tts_values) == 1)
		visitor(store->slot, arg);
}

static void
visit_index(Store *store, Relation index, ScanKey keys, int nkeys, Span buckets,
			StoreVisitor visitor, void *arg)
{
	IndexScanDesc scan = index_beginscan(store->data->rel, index, store->snapshot, NULL, nkeys, 0);

	index_rescan(scan, keys, nkeys, NULL, 0);
	while (index_getnext_slot(scan, ForwardScanDirection, store->slot))
		visit_slot(store, buckets, visitor, arg);
	index_endscan(scan);
}

/* Visit the groups of some buckets, in no particular order. */
void
store_visit(Store *store, Span buckets, StoreVisitor visitor, void *arg)
{
	const Timeline *timeline = store->plan->timeline;
	ScanKeyData keys[2];

	if (timeline == NULL || span_is_all(buckets))
	{
		TableScanDesc scan = table_beginscan(store->data->rel, store->snapshot, 0, NULL);

		while (table_scan_getnextslot(scan, ForwardScanDirection, store->slot))
			visit_slot(store, buckets, visitor, arg);
		table_endscan(scan);
		return;
	}

	datarel_index_key(&keys[0], store->index, 0, BTGreaterEqualStrategyNumber,
					  position_value(buckets.low, timeline->key_type));
	datarel_index_key(&keys[1], store->index, 0, BTLessEqualStrategyNumber,
					  position_value(buckets.high, timeline->key_type));
	visit_index(store, store->index, keys, 2, buckets, visitor, arg);

	if (buckets.high == POSITION_OF_NULL)
	{
		keys[0].sk_flags = SK_ISNULL | SK_SEARCHNULL;
		visit_index(store, store->index, keys, 1, buckets, visitor, arg);
	}
	if (store->overflow != NULL)
		visit_index(store, store->overflow, NULL, 0, buckets, visitor, arg);
}

void
store_visit_overflow(Store *store, StoreVisitor visitor, void *arg)
{
	if (store->overflow != NULL)
		visit_index(store, store->overflow, NULL, 0, SPAN_ALL, visitor, arg);
}

static bool
fits_index(const ViewPlan *plan, const Row *row)
{
	Size bytes = 0;
	ListCell *cell;

	foreach (cell, plan->index_keys)
	{
		int key = lfirst_int(cell);

		if (!row->nulls[key])
			bytes += plan->keys[key].typlen > 0 ? (Size) plan->keys[key].typlen
												: toast_raw_datum_size(row->values[key]);
	}
	return plan->index_keys != NIL && bytes <= MAX_INDEXED_BYTES;
}

/* Clear the shelves that the group's old row has, and its new one has not. */
static void
discard_shelves(Store *store, TupleTableSlot *stored, const Row *row)
{
	for (int i = 0; i < store->plan->npartials; i++)
	{
		int column = store->plan->state_column + i;
		Shelf shelf = {store->spill, i};

		if (!store->plan->partials[i].spills)
			continue;
		shelf.id = tally_shelf_id(stored->tts_values[column]);
		if (shelf.id != 0 && (row == NULL || tally_shelf_id(row->values[column]) != shelf.id))
			shelf_discard(&shelf);
	}
}

static bool
is_closed(Store *store, TupleTableSlot *stored, const Row *row)
{
	Closing *closing = &store->outlets->closing;
	int64 bucket = closing_position(store->plan, row->values, row->nulls);

	/* For a build this takes a transaction ID, which would hold up new slots during its scan. */
	if (!store->knows_closed)
	{
		MemoryContext caller = MemoryContextSwitchTo(store->context);

		store->closed = store->unchanged != NULL ? closing_for_build(closing) : closing->closed;
		store->knows_closed = true;
		MemoryContextSwitchTo(caller);
	}

	if (spans_contain(store->closed, bucket) ||
		(stored != NULL && DatumGetBool(stored->tts_values[store->plan->closed_column])))
		return true;
	closing->oldest_open = Min(closing->oldest_open, bucket);
	return false;
}

static void
put_row(Store *store, TupleTableSlot *stored, const Row *row)
{
	int overflow = store->plan->overflow_column;

	if (row != NULL && store->plan->closed_column >= 0)
	{
		row->values[store->plan->closed_column] = BoolGetDatum(is_closed(store, stored, row));
		row->nulls[store->plan->closed_column] =
			plan_position(store->plan, row->values, row->nulls) < store->outlets->expiry.shown.low;
	}
	publisher_note(store->outlets->publisher, stored, row);
	if (stored != NULL && store->spill != NULL)
		discard_shelves(store, stored, row);
	if (row == NULL)
	{
		if (stored != NULL)
			datarel_delete(store->data, &stored->tts_tid);
		return;
	}

	if (overflow >= 0)
	{
		row->nulls[overflow] = fits_index(store->plan, row);
		if (!row->nulls[overflow])
			row->values[overflow] = overflow_hash(store, row->values, row->nulls,
												  copy_number(store->plan, row->values));
	}

	if (stored != NULL && row_is_unchanged(store->plan, stored, row))
	{
		if (store->unchanged != NULL)
			places_add(store->unchanged, &stored->tts_tid);
		return;
	}
	if (stored != NULL)
		row_keep_toasted(stored, row);
	datarel_put(store->data, stored != NULL ? &stored->tts_tid : NULL, row->values, row->nulls);
}

/* Add or remove the rows after the first. */
static void
put_copies(Store *store, TupleTableSlot *stored, const Row *row)
{
	int column = store->plan->copies_column;
	int64 before = stored != NULL ? DatumGetInt64(stored->tts_values[column]) : 1;
	int64 after = row != NULL ? DatumGetInt64(row->values[column]) : 1;

	for (int64 copy = before; stored != NULL && copy > after; copy--)
	{
		fold_poll();
		put_row(store, find_copy(store, stored->tts_values, stored->tts_isnull, copy), NULL);
	}
	if (row == NULL)
		return;
	for (int64 copy = before + 1; copy <= after; copy++)
	{
		fold_poll();
		row->values[column] = Int64GetDatum(-copy);
		put_row(store, NULL, row);
		row->values[column] = Int64GetDatum(after);
	}

	/* A rebuild can find that a group has expired, or come back. */
	if (stored == NULL || store->plan->closed_column < 0 ||
		stored->tts_isnull[store->plan->closed_column] == row->nulls[store->plan->closed_column])
		return;
	for (int64 copy = 2; copy <= Min(before, after); copy++)
	{
		row->values[column] = Int64GetDatum(-copy);
		put_row(store, find_copy(store, row->values, row->nulls, copy), row);
		row->values[column] = Int64GetDatum(after);
	}
}

/* Replace a stored group.  "stored" is NULL for a new one, and "row" for one that is no more. */
void
store_put(Store *store, TupleTableSlot *stored, const Row *row)
{
	store->growth += (row != NULL) - (stored != NULL);
	put_row(store, stored, row);
	if (store->plan->copies_column >= 0)
		put_copies(store, stored, row);
}

/* Bring a group's flags up to date. */
void
store_put_again(Store *store, TupleTableSlot *stored)
{
	int natts = stored->tts_nvalid;
	Row row = {memcpy(palloc(natts * sizeof(Datum)), stored->tts_values, natts * sizeof(Datum)),
			   memcpy(palloc(natts * sizeof(bool)), stored->tts_isnull, natts * sizeof(bool))};

	store_put(store, stored, &row);
	pfree(row.values);
	pfree(row.nulls);
}

void
store_remove_unless_put(Store *store, TupleTableSlot *stored)
{
	if (!places_contain(store->unchanged, &stored->tts_tid) &&
		table_tuple_satisfies_snapshot(store->data->rel, stored, SnapshotSelf))
		store_put(store, stored, NULL);
}
