/*
 * below.c
 *	  What a build learns from the store of a view that it reads.
 *
 * A view's changes are in no log.  But a snapshot keeps the old versions of its stored rows, so the
 * changes since then are the versions that only one of two snapshots sees.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/visibilitymap.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/datarel.h"
#include "compat.h"
#include "fold/below.h"
#include "fold/poll.h"
#include "fold/store.h"

typedef struct Comparison
{
	Relation store;
	Snapshot since;
	Snapshot snapshot;
	ViewChanges *changes;
} Comparison;

/* Do the buckets of this source, a view, decide those of its reader? */
bool
below_is_stepped(const Source *source)
{
	const Timeline *timeline = source_plan(source)->timeline;

	return timeline != NULL && source->time_column == timeline->key + 1;
}

/* The bucket of the stored row that is "offset" rows back from "newest", or the first of all. */
int64
below_nth_newest(const Source *source, Snapshot snapshot, int64 newest, int64 offset)
{
	const ViewPlan *plan = source_plan(source);
	DataRel *store = datarel_open(PART_STORE, source->view, AccessShareLock);
	Relation index = datarel_open_index(part_name(PART_STORE_BY_BUCKET, source->view));
	IndexScanDesc scan = index_beginscan(store->rel, index, snapshot, NULL, 1, 0);
	TupleTableSlot *slot = table_slot_create(store->rel, NULL);
	int64 bucket = PG_INT64_MIN;
	ScanKeyData key;

	datarel_index_key(&key, index, 0, BTLessEqualStrategyNumber,
					  position_value(newest, plan->timeline->key_type));
	index_rescan(scan, &key, 1, NULL, 0);
	while (offset >= 0 && index_getnext_slot(scan, BackwardScanDirection, slot))
	{
		fold_poll();
		offset--;
	}
	if (offset < 0)
	{
		slot_getsomeattrs(slot, plan->nkeys);
		bucket = plan_position(plan, slot->tts_values, slot->tts_isnull);
	}

	ExecDropSingleTupleTableSlot(slot);
	index_endscan(scan);
	index_close(index, NoLock);
	datarel_close(store);
	return bucket;
}

/* Most versions were settled before either snapshot, which shows without locking their page. */
static bool
is_settled(TupleTableSlot *version, Snapshot since)
{
	HeapTupleHeader header = ExecFetchSlotHeapTuple(version, false, NULL)->t_data;

	return (header->t_infomask & HEAP_XMAX_INVALID) != 0 &&
		   TransactionIdPrecedes(HeapTupleHeaderGetXmin(header), since->xmin);
}

static void
compare_version(TupleTableSlot *version, void *arg)
{
	Comparison *comparison = arg;
	int copies = comparison->changes->plan->copies_column;
	bool before;

	if (is_settled(version, comparison->since))
		return;
	before = table_tuple_satisfies_snapshot(comparison->store, version, comparison->since);
	if (before == table_tuple_satisfies_snapshot(comparison->store, version, comparison->snapshot))
		return;

	/* The first of equal rows stands for them all. */
	slot_getallattrs(version);
	if (copies >= 0 && DatumGetInt64(version->tts_values[copies]) < 0)
		return;
	changes_note_row(comparison->changes, before ? version : NULL,
					 before ? NULL : &(Row){version->tts_values, version->tts_isnull});
}

static void
compare_block(Comparison *comparison, TableScanDesc scan, BlockNumber block, TupleTableSlot *slot)
{
	ItemPointerData first;
	ItemPointerData last;

	ItemPointerSet(&first, block, FirstOffsetNumber);
	ItemPointerSet(&last, block, MaxOffsetNumber);
	table_rescan_tidrange(scan, &first, &last);
	while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, slot))
		compare_version(slot, comparison);
}

/* A page that is all-visible is so to the older snapshot too. */
static void
compare_store(Comparison *comparison)
{
	Relation store = comparison->store;
	BlockNumber blocks = RelationGetNumberOfBlocks(store);
	TupleTableSlot *slot = table_slot_create(store, NULL);
	Buffer map = InvalidBuffer;
	ItemPointerData first;
	TableScanDesc scan;

	ItemPointerSet(&first, 0, FirstOffsetNumber);
	scan = table_beginscan_tidrange(store, SnapshotAny, &first, &first);
	for (BlockNumber block = 0; block < blocks; block++)
	{
		fold_poll();
		if (!VM_ALL_VISIBLE(store, block, &map))
			compare_block(comparison, scan, block, slot);
	}
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
}

/* The buckets of the lower view that can reach these. */
static Span
reaching(const ViewPlan *plan, SpanSet buckets, int lower)
{
	SpanSet values;
	ListCell *cell;

	foreach (cell, plan->sources)
	{
		if (((Source *) lfirst(cell))->view == lower && !below_is_stepped(lfirst(cell)))
			return SPAN_ALL;
	}
	values = timeline_values(plan->timeline, buckets);
	if (spans_contain(buckets, POSITION_OF_NULL))
		values = spans_add(values, (Span){POSITION_OF_NULL, POSITION_OF_NULL});
	return values.count == 0 ? SPAN_EMPTY
							 : (Span){values.spans[0].low, values.spans[values.count - 1].high};
}

/*
 * How a view that the plan reads has changed between two snapshots, at least as far as these
 * buckets are concerned.  The older one must have been kept registered.  Call it as the owner.
 */
ViewChanges *
below_changes(const ViewPlan *plan, SpanSet buckets, int lower, Snapshot since, Snapshot snapshot)
{
	const View *view = view_open(lower);
	DataRel *data = datarel_open(PART_STORE, lower, AccessShareLock);
	Comparison comparison = {data->rel, since, snapshot, changes_begin_view(lower, view->plan)};
	Span span = reaching(plan, buckets, lower);

	if (span_is_all(span))
		compare_store(&comparison);
	else
	{
		Store *store = store_open(view, SnapshotAny, AccessShareLock);

		store_visit(store, span, compare_version, &comparison);
		store_close(store);
	}
	datarel_close(data);
	rows_cancel(comparison.changes->rows);
	return comparison.changes;
}
