/*
 * finder.c
 *	  Finding a store's rows, by their keys or their buckets.  store.c says how they are kept.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "utils/fmgroids.h"

#include "catalog/datarel.h"
#include "compat.h"
#include "fold/finder.h"
#include "fold/poll.h"

#define FEW_SEARCHES 8

struct Finder
{
	const ViewPlan *plan;
	Relation rel;
	Snapshot snapshot;
	KeyOps *keys;
	TupleTableSlot *slot;
	int searches;
	int64 newest; /* no indexed group is in a later bucket */
	MemoryContext context;

	Relation index; /* each is NULL if the view has no use for it */
	IndexScanDesc index_scan;
	ScanKey index_keys;
	Relation overflow;
	IndexScanDesc overflow_scan;
};

Finder *
finder_open(const View *view, Relation store, Snapshot snapshot)
{
	const ViewPlan *plan = view->plan;
	Finder *finder = palloc(sizeof(Finder));
	int nkeys = list_length(plan->index_keys);

	*finder = (Finder){plan,
					   store,
					   snapshot,
					   keys_prepare(plan),
					   table_slot_create(store, NULL),
					   .newest = PG_INT64_MAX,
					   .context = CurrentMemoryContext};
	if (nkeys > 0)
	{
		nkeys += plan->copies_column >= 0;
		finder->index = datarel_open_index(part_name(PART_STORE_BY_BUCKET, view->id));
		finder->index_scan = index_beginscan(store, finder->index, snapshot, NULL, nkeys, 0);
		finder->index_keys = palloc(nkeys * sizeof(ScanKeyData));
		for (int i = 0; i < nkeys; i++)
			datarel_index_key(&finder->index_keys[i], finder->index, i, BTEqualStrategyNumber, 0);
	}
	if (plan->overflow_column >= 0)
	{
		finder->overflow = datarel_open_index(part_name(PART_STORE_OVERFLOW, view->id));
		finder->overflow_scan = index_beginscan(store, finder->overflow, snapshot, NULL, 1, 0);
	}
	return finder;
}

void
finder_close(Finder *finder)
{
	ExecDropSingleTupleTableSlot(finder->slot);
	if (finder->index != NULL)
	{
		index_endscan(finder->index_scan);
		index_close(finder->index, NoLock);
	}
	if (finder->overflow != NULL)
	{
		index_endscan(finder->overflow_scan);
		index_close(finder->overflow, NoLock);
	}
}

/* Which of its equal rows this is, counted from 1. */
static int64
copy_number(const ViewPlan *plan, const Datum *values)
{
	return plan->copies_column >= 0 ? Max(-DatumGetInt64(values[plan->copies_column]), 1) : 1;
}

static Datum
overflow_hash(const Finder *finder, const Datum *keys, const bool *nulls, int64 copy)
{
	return Int32GetDatum((int32) (keys_hash(finder->keys, keys, nulls) + (uint32) (copy - 1)));
}

/* For the overflow column of a row that no B-tree can hold. */
Datum
finder_overflow_hash(const Finder *finder, const Row *row)
{
	return overflow_hash(finder, row->values, row->nulls, copy_number(finder->plan, row->values));
}

/* Backward, since the last of a group's versions is mostly the one that is visible. */
static bool
fetch_match(Finder *finder, IndexScanDesc scan, const Datum *keys, const bool *nulls, int64 copy)
{
	TupleTableSlot *slot = finder->slot;

	while (index_getnext_slot(scan, BackwardScanDirection, slot))
	{
		slot_getallattrs(slot);
		if (copy_number(finder->plan, slot->tts_values) == copy &&
			keys_equal(finder->keys, slot->tts_values, slot->tts_isnull, keys, nulls))
			return true;
	}
	return false;
}

static int64
newest_indexed_bucket(Finder *finder)
{
	IndexScanDesc scan = index_beginscan(finder->rel, finder->index, finder->snapshot, NULL, 0, 0);
	int64 newest = PG_INT64_MIN;

	index_rescan(scan, NULL, 0, NULL, 0);
	if (index_getnext_slot(scan, BackwardScanDirection, finder->slot))
	{
		slot_getallattrs(finder->slot);
		newest = plan_position(finder->plan, finder->slot->tts_values, finder->slot->tts_isnull);
	}
	index_endscan(scan);
	return newest;
}

/* Most new groups are of new buckets, and those need not be searched for. */
static bool
may_be_indexed(Finder *finder, const Datum *keys, const bool *nulls)
{
	if (finder->plan->timeline != NULL && finder->searches < FEW_SEARCHES &&
		++finder->searches == FEW_SEARCHES)
		finder->newest = newest_indexed_bucket(finder);
	return finder->index != NULL && plan_position(finder->plan, keys, nulls) <= finder->newest;
}

static TupleTableSlot *
search(Finder *finder, const Datum *keys, const bool *nulls, int64 copy)
{
	int nkeys = list_length(finder->plan->index_keys);
	ListCell *cell;

	if (finder->plan->nkeys == 0)
	{
		if (!datarel_fetch_only_row(finder->rel, finder->snapshot, finder->slot))
			return NULL;
		slot_getallattrs(finder->slot);
		return finder->slot;
	}

	if (may_be_indexed(finder, keys, nulls))
	{
		foreach (cell, finder->plan->index_keys)
		{
			ScanKey key = &finder->index_keys[foreach_current_index(cell)];

			key->sk_argument = keys[lfirst_int(cell)];
			key->sk_flags = nulls[lfirst_int(cell)] ? SK_ISNULL | SK_SEARCHNULL : 0;
		}
		if (finder->plan->copies_column >= 0)
		{
			ScanKeyInit(&finder->index_keys[nkeys], (AttrNumber) (nkeys + 1),
						copy > 1 ? BTEqualStrategyNumber : BTGreaterStrategyNumber,
						copy > 1 ? F_INT8EQ : F_INT8GT, Int64GetDatum(copy > 1 ? -copy : 0));
			nkeys++;
		}
		index_rescan(finder->index_scan, finder->index_keys, nkeys, NULL, 0);
		if (fetch_match(finder, finder->index_scan, keys, nulls, copy))
			return finder->slot;
	}

	/* Equal keys can differ in length, so the length of these does not say where to look. */
	if (finder->overflow != NULL)
	{
		ScanKeyData key;

		ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT4EQ,
					overflow_hash(finder, keys, nulls, copy));
		index_rescan(finder->overflow_scan, &key, 1, NULL, 0);
		if (fetch_match(finder, finder->overflow_scan, keys, nulls, copy))
			return finder->slot;
	}
	return NULL;
}

/* NULL if there is no such row.  The slot is good until the next call. */
TupleTableSlot *
finder_find(Finder *finder, const Datum *keys, const bool *nulls, int64 copy)
{
	/* Scans allocate as they go, and expect that memory to last as long as they do. */
	MemoryContext caller = MemoryContextSwitchTo(finder->context);
	TupleTableSlot *found = search(finder, keys, nulls, copy);

	MemoryContextSwitchTo(caller);
	return found;
}

static void
visit_slot(Finder *finder, Span buckets, StoreVisitor visitor, void *arg)
{
	int64 position;

	fold_poll();
	slot_getallattrs(finder->slot);
	position = plan_position(finder->plan, finder->slot->tts_values, finder->slot->tts_isnull);
	if (position >= buckets.low && position <= buckets.high &&
		copy_number(finder->plan, finder->slot->tts_values) == 1)
		visitor(finder->slot, arg);
}

static void
visit_index(Finder *finder, Relation index, ScanKey keys, int nkeys, Span buckets,
			StoreVisitor visitor, void *arg)
{
	IndexScanDesc scan = index_beginscan(finder->rel, index, finder->snapshot, NULL, nkeys, 0);

	index_rescan(scan, keys, nkeys, NULL, 0);
	while (index_getnext_slot(scan, ForwardScanDirection, finder->slot))
		visit_slot(finder, buckets, visitor, arg);
	index_endscan(scan);
}

void
finder_visit(Finder *finder, Span buckets, StoreVisitor visitor, void *arg)
{
	const Timeline *timeline = finder->plan->timeline;
	ScanKeyData keys[2];

	if (timeline == NULL || span_is_all(buckets))
	{
		TableScanDesc scan = table_beginscan(finder->rel, finder->snapshot, 0, NULL);

		while (table_scan_getnextslot(scan, ForwardScanDirection, finder->slot))
			visit_slot(finder, buckets, visitor, arg);
		table_endscan(scan);
		return;
	}

	datarel_index_key(&keys[0], finder->index, 0, BTGreaterEqualStrategyNumber,
					  position_value(buckets.low, timeline->key_type));
	datarel_index_key(&keys[1], finder->index, 0, BTLessEqualStrategyNumber,
					  position_value(buckets.high, timeline->key_type));
	visit_index(finder, finder->index, keys, 2, buckets, visitor, arg);

	if (buckets.high == POSITION_OF_NULL)
	{
		keys[0].sk_flags = SK_ISNULL | SK_SEARCHNULL;
		visit_index(finder, finder->index, keys, 1, buckets, visitor, arg);
	}
	if (finder->overflow != NULL)
		visit_index(finder, finder->overflow, NULL, 0, buckets, visitor, arg);
}

void
finder_visit_overflow(Finder *finder, StoreVisitor visitor, void *arg)
{
	if (finder->overflow != NULL)
		visit_index(finder, finder->overflow, NULL, 0, SPAN_ALL, visitor, arg);
}
