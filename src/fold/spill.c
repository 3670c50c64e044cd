/*
 * spill.c
 *	  The values of a view's large bags, a row for each.
 *
 * A change then writes only the rows of the values that it touches.  Each bag of the view has a
 * column of its own type here, with partial indexes.  A row is one class of equal values: the first
 * of their spellings, their count and, in the rare case of several spellings, a bag of those.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/datarel.h"
#include "catalog/role.h"
#include "compat.h"
#include "fold/poll.h"
#include "fold/spill.h"

enum
{
	SPILL_SHELF,
	SPILL_COUNT,
	SPILL_SPELLINGS,
	SPILL_FIRST_VALUE
};

typedef struct SpillIndex
{
	Relation rel;
	IndexScanDesc scan;
} SpillIndex;

typedef struct SpillColumn
{
	int column;
	BagType *type;
	SpillIndex by_value;
	SpillIndex by_count; /* only for a mode */
} SpillColumn;

struct Spill
{
	bool aside;
	const ViewPlan *plan;
	MemoryContext context;
	DataRel *data;
	TupleTableSlot *slot;
	SpillColumn *columns; /* by partial */
	IndexScanDesc current;
};

static bool
has_spill(const ViewPlan *plan)
{
	for (int i = 0; i < plan->npartials && !plan->recomputed; i++)
	{
		if (plan->partials[i].spills)
			return true;
	}
	return false;
}

static char *
index_name(int view, int partial, const char *by)
{
	return psprintf("spill_by_%s_%d_%d", by, view, partial + 1);
}

void
spill_create(int view, const ViewPlan *plan, Oid owner)
{
	const char *name = part_qualified_name(PART_SPILL, view);
	StringInfoData columns;

	if (!has_spill(plan))
		return;

	initStringInfo(&columns);
	appendStringInfoString(&columns,
						   "NULL::int8 AS shelf, NULL::int8 AS count, NULL::bytea AS spellings");
	for (int i = 0; i < plan->npartials; i++)
	{
		const StateAggregate *agg = plan->partials[i].agg;

		if (plan->partials[i].spills)
			appendStringInfo(&columns, ", NULL::%s AS value_%d",
							 datarel_column_type(agg->argtype, -1, agg->collation), i + 1);
	}
	datarel_create(PART_SPILL, view, columns.data, "fillfactor = 90, vacuum_truncate = off",
				   list_make1_oid(part_relid(PART_STORE, view)), owner);

	/* IS NOT NULL would leave out a composite value that has a null field. */
	for (int i = 0; i < plan->npartials; i++)
	{
		if (plan->partials[i].spills)
			admin_execute(
				"CREATE INDEX %s ON %s (shelf, value_%d) WHERE value_%d IS DISTINCT FROM NULL",
				index_name(view, i, "value"), name, i + 1, i + 1);
		if (plan->partials[i].has_mode)
			admin_execute(
				"CREATE INDEX %s ON %s (shelf, count, value_%d) WHERE value_%d IS DISTINCT FROM NULL",
				index_name(view, i, "count"), name, i + 1, i + 1);
	}
}

static SpillIndex
open_index(Spill *spill, const char *name, Snapshot snapshot)
{
	Relation index = datarel_open_index(name);

	return (SpillIndex){index, index_beginscan(spill->data->rel, index, snapshot, NULL, 2, 0)};
}

/* NULL if the view has no bag that can spill. */
Spill *
spill_open(const View *view, Snapshot snapshot, LOCKMODE lockmode)
{
	const ViewPlan *plan = view->plan;
	int column = SPILL_FIRST_VALUE;
	Spill *spill;

	if (!has_spill(plan))
		return NULL;

	spill = palloc0(sizeof(Spill));
	spill->plan = plan;
	spill->context = CurrentMemoryContext;
	spill->data = datarel_open(PART_SPILL, view->id, lockmode);
	spill->slot = table_slot_create(spill->data->rel, NULL);
	spill->columns = palloc0(plan->npartials * sizeof(SpillColumn));

	for (int i = 0; i < plan->npartials; i++)
	{
		const PlanPartial *partial = &plan->partials[i];

		if (!partial->spills)
			continue;
		spill->columns[i] =
			(SpillColumn){column++, bag_type(partial->agg),
						  open_index(spill, index_name(view->id, i, "value"), snapshot)};
		if (partial->has_mode)
			spill->columns[i].by_count =
				open_index(spill, index_name(view->id, i, "count"), snapshot);
	}
	return spill;
}

static void
close_index(SpillIndex *index)
{
	if (index->rel == NULL)
		return;
	index_endscan(index->scan);
	index_close(index->rel, NoLock);
}

void
spill_close(Spill *spill)
{
	ExecDropSingleTupleTableSlot(spill->slot);
	for (int i = 0; i < spill->plan->npartials; i++)
	{
		close_index(&spill->columns[i].by_value);
		close_index(&spill->columns[i].by_count);
	}
	datarel_close(spill->data);
}

static SpillColumn *
column_of(const Shelf *shelf)
{
	return &shelf->spill->columns[shelf->partial];
}

static void
seek(const Shelf *shelf, const SpillIndex *index, StrategyNumber strategy, Datum bound)
{
	ScanKeyData keys[2];
	MemoryContext caller;

	datarel_index_key(&keys[0], index->rel, 0, BTEqualStrategyNumber, Int64GetDatum(shelf->id));
	if (strategy != InvalidStrategy)
		datarel_index_key(&keys[1], index->rel, 1, strategy, bound);
	else
		ScanKeyEntryInitialize(&keys[1], SK_ISNULL | SK_SEARCHNOTNULL, 2, InvalidStrategy,
							   InvalidOid, InvalidOid, InvalidOid, (Datum) 0);

	/* Scans allocate as they go, and expect that memory to last as long as they do. */
	caller = MemoryContextSwitchTo(shelf->spill->context);
	index_rescan(index->scan, keys, lengthof(keys), NULL, 0);
	MemoryContextSwitchTo(caller);
	shelf->spill->current = index->scan;
}

/* The scan goes in order of value. */
void
shelf_seek_value(const Shelf *shelf, StrategyNumber strategy, Datum value)
{
	seek(shelf, &column_of(shelf)->by_value, strategy, value);
}

/* The scan goes in order of count, and then of value. */
void
shelf_seek_count(const Shelf *shelf, StrategyNumber strategy, int64 count)
{
	seek(shelf, &column_of(shelf)->by_count, strategy, Int64GetDatum(count));
}

static bool
fetch(Spill *spill, ScanDirection direction)
{
	MemoryContext caller = MemoryContextSwitchTo(spill->context);
	bool found = index_getnext_slot(spill->current, direction, spill->slot);

	MemoryContextSwitchTo(caller);
	fold_poll();
	return found;
}

static BagEntry
current_class(const Shelf *shelf)
{
	const SpillColumn *column = column_of(shelf);
	TupleTableSlot *slot = shelf->spill->slot;
	Datum value;

	slot_getallattrs(slot);
	value = slot->tts_values[column->column];
	value = column->type->typlen == -1
				? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
				: datumCopy(value, column->type->typbyval, column->type->typlen);
	return (BagEntry){value, DatumGetInt64(slot->tts_values[SPILL_COUNT])};
}

/* The value is a copy. */
bool
shelf_next(const Shelf *shelf, ScanDirection direction, BagEntry *class)
{
	if (!fetch(shelf->spill, direction))
		return false;
	*class = current_class(shelf);
	return true;
}

/* Add to a bag all spellings of the class that the scan is at.  Returns its row. */
ItemPointerData
shelf_fetch_class(const Shelf *shelf, Bag *into)
{
	TupleTableSlot *slot = shelf->spill->slot;
	BagEntry only = current_class(shelf);
	Bag class = {0};
	StringInfoData in;

	if (!slot->tts_isnull[SPILL_SPELLINGS] &&
		bag_begin_reading(&in, slot->tts_values[SPILL_SPELLINGS]))
		bag_read(column_of(shelf)->type, &class, &in, CurrentMemoryContext);
	else
		class = (Bag){&only, 0, 1, 1};
	bag_add_all(column_of(shelf)->type, into, &class, CurrentMemoryContext);
	return slot->tts_tid;
}

bool
shelf_has_room_for(const Shelf *shelf, const Bag *class)
{
	int16 typlen = column_of(shelf)->type->typlen;

	return class->count > 0 &&
		   (typlen > 0 ? (Size) typlen : toast_raw_datum_size(class->entries[0].value)) <=
			   MAX_INDEXED_BYTES;
}

/* A build aside and a pass cannot see each other's new shelves, so one takes the odd numbers. */
void
spill_set_aside(Spill *spill)
{
	spill->aside = true;
}

/*
 * Above all that are in use.  Starting from the clock keeps it clear also of those that a store
 * still names after this relation alone has been emptied.
 */
static int64
unused_id(const Shelf *shelf)
{
	Spill *spill = shelf->spill;
	IndexScanDesc scan =
		index_beginscan(spill->data->rel, column_of(shelf)->by_value.rel, SnapshotSelf, NULL, 0, 0);
	int64 id = GetCurrentTimestamp();
	bool isnull;

	index_rescan(scan, NULL, 0, NULL, 0);
	if (index_getnext_slot(scan, BackwardScanDirection, spill->slot))
		id = Max(id, DatumGetInt64(slot_getattr(spill->slot, SPILL_SHELF + 1, &isnull)) + 1);
	index_endscan(scan);
	return id + ((id & 1) != spill->aside);
}

/* Replace a class's row.  "old" is NULL for a new one, and "class" for one that is no more. */
void
shelf_put(Shelf *shelf, ItemPointer old, const Bag *class)
{
	const SpillColumn *column = column_of(shelf);
	int natts = RelationGetDescr(shelf->spill->data->rel)->natts;
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];

	fold_poll();
	if (class == NULL)
	{
		datarel_delete(shelf->spill->data, old);
		return;
	}
	if (shelf->id == 0)
		shelf->id = unused_id(shelf);

	memset(values, 0, natts * sizeof(Datum));
	memset(nulls, true, natts * sizeof(bool));
	values[SPILL_SHELF] = Int64GetDatum(shelf->id);
	values[SPILL_COUNT] = Int64GetDatum(bag_total(class));
	values[column->column] = class->entries[0].value;
	nulls[SPILL_SHELF] = nulls[SPILL_COUNT] = nulls[column->column] = false;
	if (class->count > 1)
	{
		const StateAggregate *agg = shelf->spill->plan->partials[shelf->partial].agg;

		values[SPILL_SPELLINGS] = agg->kind->encode(agg, class, &nulls[SPILL_SPELLINGS]);
	}
	datarel_put(shelf->spill->data, old, values, nulls);
}

/* Delete whatever rows it has left. */
void
shelf_discard(const Shelf *shelf)
{
	Spill *spill = shelf->spill;

	shelf_seek_value(shelf, InvalidStrategy, 0);
	while (fetch(spill, ForwardScanDirection))
	{
		if (table_tuple_satisfies_snapshot(spill->data->rel, spill->slot, SnapshotSelf))
			datarel_delete(spill->data, &spill->slot->tts_tid);
	}
}
