/*
 * history.c
 *	  The states of a view's retired rows.
 *
 * This is the only data of ours that cannot be derived again, so it is an ordinary table, and holds
 * nothing that a dump could not carry to another machine.  Its columns are the keys, and for each
 * partial k that is not derived from a bag:
 *
 *	  state_k			 the state, in our own encoding or as a value of its SQL type; or
 *	  value_k, count_k	 one of a bag's values, or another aggregate's transition value.
 *
 * Rows are appended and never merged, and a group takes as many as its largest bag needs.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "catalog/pg_publication.h"
#include "libpq/pqformat.h"
#include "parser/parse_relation.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "catalog/datarel.h"
#include "catalog/role.h"
#include "compat.h"
#include "fold/history.h"
#include "fold/poll.h"
#include "fold/published.h"
#include "query/layout.h"

typedef struct History
{
	int view;
	const ViewPlan *plan;
	DataRel *data;

	/* A row in the order of history_columns, and where the table has each of those. */
	int ncolumns;
	Datum *values;
	bool *nulls;
	int *places;
	TupleTableSlot *slot;

	int *columns;	/* the first of each partial's, or -1 */
	BagType *types; /* of those that list values */
} History;

typedef struct RowReader
{
	HistoryVisitor visitor;
	void *arg;
	MemoryContext scratch;
} RowReader;

typedef void (*SlotVisitor)(History *history, void *arg);

/*
 * A snapshot can see the first retirement a moment before the caches hear of its table.  So ask the
 * catalog itself, and if they lag, wait for that transaction to let go of the table.
 */
bool
history_exists(int view)
{
	Oid relid;

	if (view == 0 || OidIsValid(part_relid(PART_HISTORY, view)))
		return view != 0;

	relid = part_relid_uncached(PART_HISTORY, view);
	if (OidIsValid(relid))
		LockRelationOid(relid, AccessShareLock);
	return OidIsValid(part_relid(PART_HISTORY, view));
}

/* A domain could forbid the nulls that a row has where it has nothing to say. */
static List *
add_column(List *columns, HistoryColumn wanted)
{
	HistoryColumn *column = palloc(sizeof(HistoryColumn));

	*column = wanted;
	column->type = getBaseType(wanted.type);
	return lappend(columns, column);
}

/* The table has them by these names, in any order. */
List *
history_columns(const ViewPlan *plan)
{
	List *columns = NIL;

	for (int i = 0; i < plan->nkeys; i++)
		columns = add_column(columns,
							 (HistoryColumn){pstrdup(layout_column_name(plan, i)),
											 plan->keys[i].type, plan->keys[i].collation, i, -1});
	for (int i = 0; i < plan->npartials; i++)
	{
		const StateAggregate *agg = plan->partials[i].agg;
		bool listed = history_lists_values(agg);

		if (plan->partials[i].bag >= 0)
			continue;
		columns = add_column(
			columns, (HistoryColumn){psprintf(listed ? "value_%d" : "state_%d", i + 1),
									 listed ? agg->argtype : agg->stored_type, InvalidOid, -1, i});
		if (listed)
			columns = add_column(
				columns, (HistoryColumn){psprintf("count_%d", i + 1), INT8OID, InvalidOid, -1, i});
	}
	return columns;
}

void
history_create_index(int view, const ViewPlan *plan)
{
	if (plan->timeline != NULL)
		admin_execute("CREATE INDEX %s ON %s (%s)", part_name(PART_HISTORY_INDEX, view),
					  part_qualified_name(PART_HISTORY, view),
					  layout_column_name(plan, plan->timeline->key));
}

/* Logical replication fires only the row trigger, and nothing else needs it. */
void
history_enable_triggers(int view)
{
	admin_execute("ALTER TABLE %s ENABLE ALWAYS TRIGGER written, ENABLE REPLICA TRIGGER replicated",
				  part_qualified_name(PART_HISTORY, view));
}

void
history_create(int view, const ViewPlan *plan)
{
	char *name = part_qualified_name(PART_HISTORY, view);
	StringInfoData list;
	RoleSwitch saved;
	ListCell *cell;

	initStringInfo(&list);
	role_enter_admin(&saved);
	foreach (cell, history_columns(plan))
	{
		HistoryColumn *column = lfirst(cell);

		appendStringInfo(&list, "%s%s %s", list.len > 0 ? ", " : "", column->name,
						 datarel_column_type(column->type, -1, column->collation));
	}
	role_leave(&saved);

	admin_execute("CREATE TABLE %s (%s) USING heap", name, list.data);
	admin_execute("ALTER TABLE %s REPLICA IDENTITY FULL", name);
	admin_execute("CREATE TRIGGER written BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s "
				  "EXECUTE FUNCTION " DATA_SCHEMA ".history_write()",
				  name);
	admin_execute("CREATE TRIGGER replicated BEFORE INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW "
				  "EXECUTE FUNCTION " DATA_SCHEMA ".history_write()",
				  name);
	history_enable_triggers(view);
	history_create_index(view, plan);
	admin_set_owner(part_relid(PART_HISTORY, view), plan->owner);

	if (GetAllTablesPublications() != NIL)
		ereport(WARNING,
				(errmsg("new table %s is published by a FOR ALL TABLES publication", name),
				 errdetail("A subscriber that lacks the table stops when it is written to."),
				 errhint("Create the table on each subscriber, or publish a list of tables.")));
}

static int
find_column(Relation rel, const HistoryColumn *column)
{
	AttrNumber found = (AttrNumber) attnameAttNum(rel, column->name, false);

	if (found == InvalidAttrNumber || attnumTypeId(rel, found) != column->type)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("column \"%s\" of \"%s\" does not match the definition of its view",
					column->name, RelationGetRelationName(rel)),
			 errhint(
				 "Undo any change to that table, or to how the view's aggregates are registered.")));
	return found - 1;
}

/* Can the view, as it is now planned, be computed from the table that it has? */
bool
history_fits(int view, const ViewPlan *plan)
{
	Oid table = part_relid(PART_HISTORY, view);
	ListCell *cell;

	foreach (cell, history_columns(plan))
	{
		HistoryColumn *column = lfirst(cell);

		if (get_atttype(table, get_attnum(table, column->name)) != column->type)
			return false;
	}
	return !plan->recomputed;
}

static History
open_history(int view, const ViewPlan *plan, LOCKMODE lockmode)
{
	List *columns = history_columns(plan);
	History history = {view, plan, datarel_open(PART_HISTORY, view, lockmode),
					   list_length(columns)};

	history.slot = table_slot_create(history.data->rel, NULL);
	history.places = palloc(history.ncolumns * sizeof(int));
	history.values = palloc0(history.ncolumns * sizeof(Datum));
	history.nulls = palloc0(history.ncolumns * sizeof(bool));
	history.columns =
		memset(palloc(plan->npartials * sizeof(int)), -1, plan->npartials * sizeof(int));
	history.types = palloc0(plan->npartials * sizeof(BagType));

	for (int i = history.ncolumns - 1; i >= 0; i--)
	{
		HistoryColumn *column = list_nth(columns, i);

		history.places[i] = find_column(history.data->rel, column);
		if (column->partial < 0)
			continue;
		history.columns[column->partial] = i;
		get_typlenbyval(column->type, &history.types[column->partial].typlen,
						&history.types[column->partial].typbyval);
	}
	return history;
}

static void
close_history(History *history)
{
	ExecDropSingleTupleTableSlot(history->slot);
	datarel_close(history->data);
}

/* Take the next value out of a bag.  Returns whether any are left. */
static bool
pop_value(Bag *bag, Datum *values, bool *nulls)
{
	nulls[0] = bag->count == 0;
	nulls[1] = bag->count == 0 && bag->nulls == 0;
	if (bag->count > 0)
	{
		values[0] = bag->entries->value;
		values[1] = Int64GetDatum(bag->entries->count);
		bag->entries++;
		bag->count--;
	}
	else
	{
		values[1] = Int64GetDatum(bag->nulls);
		bag->nulls = 0;
	}
	return bag->count > 0 || bag->nulls != 0;
}

static void
insert_row(History *history)
{
	TupleTableSlot *slot = ExecStoreAllNullTuple(history->slot);

	fold_poll();
	for (int i = 0; i < history->ncolumns; i++)
	{
		slot->tts_values[history->places[i]] = history->values[i];
		slot->tts_isnull[history->places[i]] = history->nulls[i];
	}
	datarel_put(history->data, NULL, slot->tts_values, slot->tts_isnull);
}

static void
append_group(History *history, const GroupSet *set, const DeltaGroup *group)
{
	const ViewPlan *plan = history->plan;
	Datum *values = memcpy(history->values, group->keys, plan->nkeys * sizeof(Datum));
	bool *nulls = memcpy(history->nulls, group_nulls(set, group), plan->nkeys * sizeof(bool));
	Bag *bags = palloc0(plan->npartials * sizeof(Bag));
	bool more = true;

	for (int i = 0; i < plan->npartials; i++)
	{
		const StateAggregate *agg = plan->partials[i].agg;
		int column = history->columns[i];
		StringInfoData in;

		if (column < 0)
			continue;
		values[column] =
			agg->kind->encode(agg, (const char *) group + set->offsets[i].added, &nulls[column]);
		if (history_lists_values(agg) && bag_begin_reading(&in, values[column]))
			bag_read(&history->types[i], &bags[i], &in, CurrentMemoryContext);
	}

	while (more)
	{
		more = false;
		for (int i = 0; i < plan->npartials; i++)
		{
			if (history->columns[i] >= 0 && history_lists_values(plan->partials[i].agg))
				more |=
					pop_value(&bags[i], values + history->columns[i], nulls + history->columns[i]);
		}
		insert_row(history);
		memset(nulls + plan->nkeys, true, (history->ncolumns - plan->nkeys) * sizeof(bool));
	}
}

/* The groups are of rows that were added, and none removed. */
void
history_append(int view, GroupSet *groups)
{
	History history = open_history(view, groups->plan, RowExclusiveLock);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold history", ALLOCSET_DEFAULT_SIZES);

	/* The publisher's own retirement of the same rows would have them count twice. */
	if (published_is_subscribed(RelationGetRelid(history.data->rel)))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("cannot retire rows while %s is replicated from a publisher",
							   part_qualified_name(PART_HISTORY, view)),
						errhint("Retire them on the publisher.")));

	groups_rewind(groups);
	while (groups_next_chunk(groups))
	{
		for (int i = 0; i < groups->count; i++)
		{
			MemoryContext caller = MemoryContextSwitchTo(scratch);

			append_group(&history, groups, groups->groups[i]);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
		}
	}
	MemoryContextDelete(scratch);
	close_history(&history);
}

/* Take in the row that a scan has found.  Returns its bucket. */
static int64
load_row(History *history)
{
	fold_poll();
	slot_getallattrs(history->slot);
	for (int i = 0; i < history->ncolumns; i++)
	{
		history->values[i] = history->slot->tts_values[history->places[i]];
		history->nulls[i] = history->slot->tts_isnull[history->places[i]];
	}
	return plan_position(history->plan, history->values, history->nulls);
}

static IndexScanDesc
begin_index_scan(const History *history, Snapshot snapshot, int nkeys)
{
	Relation index = datarel_open_index(part_name(PART_HISTORY_INDEX, history->view));

	return index_beginscan(history->data->rel, index, snapshot, NULL, nkeys, 0);
}

static void
end_index_scan(IndexScanDesc scan)
{
	Relation index = scan->indexRelation;

	index_endscan(scan);
	index_close(index, NoLock);
}

/* A restore makes the index last, and the view can be read before then. */
static bool
is_indexed(const History *history)
{
	return OidIsValid(part_relid(PART_HISTORY_INDEX, history->view));
}

static void
scan_table(History *history, Snapshot snapshot, SpanSet buckets, SlotVisitor visitor, void *arg)
{
	TableScanDesc scan = table_beginscan(history->data->rel, snapshot, 0, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, history->slot))
	{
		if (spans_contain(buckets, load_row(history)))
			visitor(history, arg);
	}
	table_endscan(scan);
}

static void
scan_range(History *history, IndexScanDesc scan, ScanKey keys, Span buckets, SlotVisitor visitor,
		   void *arg)
{
	index_rescan(scan, keys, 2, NULL, 0);
	while (index_getnext_slot(scan, ForwardScanDirection, history->slot))
	{
		if (spans_contain((SpanSet){1, &buckets}, load_row(history)))
			visitor(history, arg);
	}
}

static void
scan_buckets(History *history, Snapshot snapshot, SpanSet buckets, SlotVisitor visitor, void *arg)
{
	IndexScanDesc scan;

	if (!is_indexed(history) || spans_are_all(buckets))
	{
		scan_table(history, snapshot, buckets, visitor, arg);
		return;
	}

	scan = begin_index_scan(history, snapshot, 2);
	for (int i = 0; i < buckets.count; i++)
	{
		Oid type = history->plan->timeline->key_type;
		Span span = buckets.spans[i];
		ScanKeyData keys[2];

		datarel_index_key(&keys[0], scan->indexRelation, 0, BTGreaterEqualStrategyNumber,
						  position_value(span.low, type));
		datarel_index_key(&keys[1], scan->indexRelation, 0, BTLessEqualStrategyNumber,
						  position_value(span.high, type));
		scan_range(history, scan, keys, span, visitor, arg);

		keys[0].sk_flags = keys[1].sk_flags = SK_ISNULL | SK_SEARCHNULL;
		if (span.high == POSITION_OF_NULL)
			scan_range(history, scan, keys, span, visitor, arg);
	}
	end_index_scan(scan);
}

static Datum
encode_value(BagType *type, const Datum *values, const bool *nulls)
{
	BagEntry entry = {values[0], DatumGetInt64(values[1])};
	StringInfoData out;

	if (!nulls[0] && type->typlen == -1)
		entry.value = PointerGetDatum(PG_DETOAST_DATUM(entry.value));
	bag_begin_writing(&out);
	bag_write(type, &(Bag){&entry, nulls[0] ? entry.count : 0, !nulls[0]}, &out);
	return PointerGetDatum(pq_endtypsend(&out));
}

static void
read_row(History *history, void *arg)
{
	RowReader *reader = arg;
	const ViewPlan *plan = history->plan;
	MemoryContext caller = MemoryContextSwitchTo(reader->scratch);
	Datum *values = palloc0((plan->nkeys + plan->npartials) * sizeof(Datum));
	bool *nulls = palloc((plan->nkeys + plan->npartials) * sizeof(bool));

	memcpy(values, history->values, plan->nkeys * sizeof(Datum));
	memcpy(nulls, history->nulls, plan->nkeys * sizeof(bool));
	for (int i = 0; i < plan->npartials; i++)
	{
		int column = history->columns[i];
		bool listed = history_lists_values(plan->partials[i].agg);

		if (!(nulls[plan->nkeys + i] = column < 0 || history->nulls[column + listed]))
			values[plan->nkeys + i] =
				listed ? encode_value(&history->types[i], history->values + column,
									  history->nulls + column)
					   : history->values[column];
	}
	reader->visitor(values, nulls, reader->arg);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(reader->scratch);
}

/* Visit the rows of some buckets, in no particular order. */
void
history_visit(int view, const ViewPlan *plan, Snapshot snapshot, SpanSet buckets,
			  HistoryVisitor visitor, void *arg)
{
	History history = open_history(view, plan, AccessShareLock);
	RowReader reader = {
		visitor, arg,
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold history", ALLOCSET_DEFAULT_SIZES)};

	scan_buckets(&history, snapshot, buckets, read_row, &reader);
	MemoryContextDelete(reader.scratch);
	close_history(&history);
}

/* A span that holds all of its buckets. */
Span
history_buckets(int view, const ViewPlan *plan, Snapshot snapshot)
{
	History history = open_history(view, plan, AccessShareLock);
	Span buckets = SPAN_ALL;

	if (is_indexed(&history))
	{
		IndexScanDesc scan = begin_index_scan(&history, snapshot, 0);

		index_rescan(scan, NULL, 0, NULL, 0);
		if (index_getnext_slot(scan, BackwardScanDirection, history.slot))
			buckets.high = load_row(&history);
		else
			buckets = SPAN_EMPTY;
		end_index_scan(scan);
	}
	close_history(&history);
	return buckets;
}
