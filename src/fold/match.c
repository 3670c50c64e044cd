/*
 * match.c
 *	  Finding the rows of a published table that are to change.
 *
 * The table has only the view's columns, so rows may have no key, or be alike.  Any one of those
 * alike will do, but no row may be taken twice: sorting brings them together.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "catalog/datarel.h"
#include "compat.h"
#include "fold/image.h"
#include "fold/match.h"
#include "fold/poll.h"
#include "fold/store.h"

/* Edits, by hash and image. */
typedef struct Sorter
{
	const Match *match;
	Tuplesortstate *sort;
	TupleTableSlot *in;
	TupleTableSlot *out;
	MemoryContext scratch;
} Sorter;

static Sorter
sorter_begin(const Match *match)
{
	TupleDesc desc = match->shape->desc;
	AttrNumber columns[] = {EDIT_HASH + 1, EDIT_IMAGE + 1};
	Oid operators[] = {lookup_type_cache(INT8OID, TYPECACHE_LT_OPR)->lt_opr,
					   lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr};
	Oid collations[2] = {0};
	bool nulls_first[2] = {0};

	return (Sorter){
		match,
		tuplesort_begin_heap(desc, 2, columns, operators, collations, nulls_first,
							 maintenance_work_mem / 2, NULL, TUPLESORT_NONE),
		MakeSingleTupleTableSlot(desc, &TTSOpsVirtual),
		MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple),
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold match", ALLOCSET_DEFAULT_SIZES)};
}

static bool
sorter_next(Sorter *sorter)
{
	fold_poll();
	if (!tuplesort_gettupleslot(sorter->sort, true, false, sorter->out, NULL))
		return false;
	slot_getallattrs(sorter->out);
	return true;
}

static void
sorter_end(Sorter *sorter)
{
	ExecDropSingleTupleTableSlot(sorter->in);
	ExecDropSingleTupleTableSlot(sorter->out);
	tuplesort_end(sorter->sort);
	MemoryContextDelete(sorter->scratch);
}

/* Go on to the next row with the image of the sorter's edit. */
static bool
find_row(Sorter *sorter, IndexScanDesc scan, TupleTableSlot *row)
{
	bool found = false;

	while (!found && index_getnext_slot(scan, ForwardScanDirection, row))
	{
		const List *columns = sorter->match->shape->all;
		MemoryContext caller = MemoryContextSwitchTo(sorter->scratch);

		slot_getallattrs(row);
		found = images_equal(
			sorter->out->tts_values[EDIT_IMAGE],
			image_of(row->tts_tupleDescriptor, columns, row->tts_values, row->tts_isnull));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(sorter->scratch);
	}
	return found;
}

/* False if the table lacks one of the old rows. */
static bool
find_old_rows(Sorter *old, Edits *edits)
{
	const Match *match = old->match;
	IndexScanDesc scan = index_beginscan(match->table, match->index, match->snapshot, NULL, 1, 0);
	TupleTableSlot *row = table_slot_create(match->table, NULL);
	bytea *last_image = NULL;
	bool found = true;
	ScanKeyData key;

	datarel_index_key(&key, match->index, 0, BTEqualStrategyNumber, Int64GetDatum(0));
	tuplesort_performsort(old->sort);
	while (found && sorter_next(old))
	{
		const Datum *edit = old->out->tts_values;

		if (last_image == NULL || !images_equal(PointerGetDatum(last_image), edit[EDIT_IMAGE]))
		{
			if (last_image != NULL)
				pfree(last_image);
			last_image = DatumGetByteaPCopy(edit[EDIT_IMAGE]);
			key.sk_argument = edit[EDIT_HASH];
			index_rescan(scan, &key, 1, NULL, 0);
		}
		found = find_row(old, scan, row);
		if (found)
			edits_add(edits, old->out, &row->tts_tid, !old->out->tts_isnull[EDIT_HAS_NEW]);
	}
	ExecDropSingleTupleTableSlot(row);
	index_endscan(scan);
	return found;
}

/* The edits for some batches of the store's changes.  NULL if the table is not as it should be. */
Edits *
match_changes(const Match *match, Tuplestorestate *changes, const Bitmapset *batches)
{
	Edits *edits = edits_create(match->shape);
	Sorter old = sorter_begin(match);
	TupleTableSlot *change = old.out;
	bool found;

	while (tuplestore_gettupleslot(changes, true, false, change))
	{
		fold_poll();
		slot_getallattrs(change);
		if (!bms_is_member(DatumGetInt32(change->tts_values[EDIT_BATCH]), batches))
			continue;
		if (change->tts_isnull[EDIT_IMAGE])
			edits_add(edits, change, NULL, true);
		else
			tuplesort_puttupleslot(old.sort, change);
	}

	found = find_old_rows(&old, edits);
	sorter_end(&old);
	if (!found)
		edits_destroy(edits);
	return found ? edits : NULL;
}

static void
sort_stored_row(TupleTableSlot *stored, void *arg)
{
	Sorter *sorter = arg;
	const EditShape *shape = sorter->match->shape;
	Row row = {stored->tts_values, stored->tts_isnull};
	MemoryContext caller;

	if (!row_is_shown(sorter->match->view->plan, &row))
		return;
	caller = MemoryContextSwitchTo(sorter->scratch);
	edit_set_identity(edit_clear(sorter->in), stored->tts_tupleDescriptor, shape->stored_identity,
					  shape->stored_all, row.values, row.nulls);
	edit_set_new(sorter->in, shape, row.values, row.nulls);
	MemoryContextSwitchTo(caller);
	tuplesort_puttupleslot(sorter->sort, sorter->in);
	MemoryContextReset(sorter->scratch);
}

static Sorter
sort_store(const Match *match)
{
	Sorter sorter = sorter_begin(match);
	Store *store = store_open(match->view, match->snapshot, AccessShareLock);

	store_visit(store, SPAN_ALL, sort_stored_row, &sorter);
	store_close(store);
	tuplesort_performsort(sorter.sort);
	return sorter;
}

static Sorter
sort_table(const Match *match)
{
	Sorter sorter = sorter_begin(match);
	TableScanDesc scan = table_beginscan(match->table, match->snapshot, 0, NULL);
	TupleTableSlot *row = table_slot_create(match->table, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		MemoryContext caller;

		fold_poll();
		slot_getallattrs(row);
		caller = MemoryContextSwitchTo(sorter.scratch);
		edit_set_identity(edit_clear(sorter.in), row->tts_tupleDescriptor, match->shape->identity,
						  match->shape->all, row->tts_values, row->tts_isnull);
		edit_set(sorter.in, EDIT_PLACE, PointerGetDatum(&row->tts_tid));
		MemoryContextSwitchTo(caller);
		tuplesort_puttupleslot(sorter.sort, sorter.in);
		MemoryContextReset(sorter.scratch);
	}
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	tuplesort_performsort(sorter.sort);
	return sorter;
}

static int64
hash_at(const Sorter *sorter)
{
	return DatumGetInt64(sorter->out->tts_values[EDIT_HASH]);
}

static ItemPointer
place_at(const Sorter *sorter)
{
	return (ItemPointer) DatumGetPointer(sorter->out->tts_values[EDIT_PLACE]);
}

/* Go through both in order.  An update sets every column, so it is right for any pair of rows. */
static void
pair_rows(Sorter *wanted, Sorter *present, Edits *edits)
{
	bool has_wanted = sorter_next(wanted);
	bool has_present = sorter_next(present);

	while (has_wanted || has_present)
	{
		bool take_wanted = has_wanted && (!has_present || hash_at(wanted) <= hash_at(present));
		bool take_present = has_present && (!has_wanted || hash_at(present) <= hash_at(wanted));

		if (!take_wanted || !take_present ||
			!images_equal(wanted->out->tts_values[EDIT_IMAGE],
						  present->out->tts_values[EDIT_IMAGE]))
			edits_add(edits, take_wanted ? wanted->out : present->out,
					  take_present ? place_at(present) : NULL, take_wanted);

		if (take_wanted)
			has_wanted = sorter_next(wanted);
		if (take_present)
			has_present = sorter_next(present);
	}
}

/* The edits that make the table equal to the store, whatever it holds. */
Edits *
match_store(const Match *match)
{
	Edits *edits = edits_create(match->shape);
	Sorter wanted = sort_store(match);
	Sorter present = sort_table(match);

	pair_rows(&wanted, &present, edits);
	sorter_end(&wanted);
	sorter_end(&present);
	return edits;
}
