/*
 * drop.c
 *	  Reactions to objects being dropped, by name or in a cascade.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "capture/triggers.h"
#include "catalog/objects.h"
#include "catalog/role.h"
#include "catalog/trust.h"
#include "view/events.h"
#include "view/partitions.h"
#include "view/view.h"

#define DROPPED "pg_event_trigger_dropped_objects() WHERE NOT is_temporary AND "

PG_FUNCTION_INFO_V1(fold_ddl_drop);

static void
on_views(void)
{
	SPITupleTable *events = event_select("SELECT schema_name = '" DATA_SCHEMA
										 "' AND starts_with(object_name, 'recipe_') "
										 "FROM " DROPPED "object_type = 'view'");
	bool recipes = false;
	ListCell *cell;

	for (uint64 i = 0; i < events->numvals; i++)
		recipes |= DatumGetBool(event_column(events, i, 1));
	if (events->numvals > 0)
		view_drop_leftovers();

	/* There is no telling any more whose it was, and a store laid out for it is of no use. */
	foreach (cell, recipes ? part_ids(PART_TRUST) : NIL)
		trust_withdraw(lfirst_int(cell), NIL);
	SPI_finish();
}

static void
on_triggers(void)
{
	SPITupleTable *events = event_select("SELECT objid, original, address_names[3] FROM " DROPPED
										 "object_type = 'trigger'");

	for (uint64 i = 0; i < events->numvals; i++)
	{
		char *name = SPI_getvalue(events->vals[i], events->tupdesc, 3);

		if (name != NULL && trigger_log(name) != 0)
			partitions_on_trigger_drop(name, DatumGetObjectId(event_column(events, i, 1)),
									   DatumGetBool(event_column(events, i, 2)));
	}
	SPI_finish();
}

/* Can a value of the type have, somewhere in it, a row of the relation or composite type? */
static bool
holds_rows_of(Oid type, Oid relid)
{
	TupleDesc desc;

	type = getBaseType(type);
	if (type_is_array(type))
		return holds_rows_of(get_element_type(type), relid);
	if (type_is_multirange(type))
		return holds_rows_of(get_multirange_range(type), relid);
	if (type_is_range(type))
		return holds_rows_of(get_range_subtype(type), relid);
	if (!OidIsValid(get_typ_typrelid(type)) || get_typ_typrelid(type) == relid)
		return get_typ_typrelid(type) == relid;

	desc = lookup_rowtype_tupdesc_copy(type, -1);
	for (int i = 0; i < desc->natts; i++)
	{
		if (!TupleDescAttr(desc, i)->attisdropped &&
			holds_rows_of(TupleDescAttr(desc, i)->atttypid, relid))
			return true;
	}
	return false;
}

/* Of the given columns or, with none, of all. */
static bool
has_column_holding(Oid table, const Bitmapset *columns, Oid relid)
{
	Oid type;

	for (AttrNumber column = 1; get_attname(table, column, true) != NULL; column++)
	{
		if ((columns == NULL || bms_is_member(column, columns)) &&
			OidIsValid(type = get_atttype(table, column)) && holds_rows_of(type, relid))
			return true;
	}
	return false;
}

static bool
view_holds_rows_of(int view, Oid relid)
{
	Oid source = log_source(view_log(view));

	return has_column_holding(source, triggers_columns(view_log(view), source), relid) ||
		   has_column_holding(part_relid(PART_STORE, view), NULL, relid) ||
		   has_column_holding(part_relid(PART_SPILL, view), NULL, relid);
}

/* Without one of its attributes, a composite value is equal to others, and out of order in indexes.
 */
static void
on_attribute(Oid relid)
{
	ListCell *cell;

	foreach (cell, part_ids(PART_STORE))
	{
		int view = lfirst_int(cell);

		if (!view_holds_rows_of(view, relid))
			continue;
		admin_execute("REFRESH MATERIALIZED VIEW %s", part_qualified_name(PART_STORE, view));
		if (OidIsValid(part_relid(PART_SPILL, view)))
			admin_execute("REFRESH MATERIALIZED VIEW %s", part_qualified_name(PART_SPILL, view));
		trust_withdraw(view, NIL);
	}
}

static void
on_attributes(void)
{
	SPITupleTable *events = event_select("SELECT DISTINCT objid FROM " DROPPED "objsubid <> 0");

	for (uint64 i = 0; i < events->numvals; i++)
		on_attribute(DatumGetObjectId(event_column(events, i, 1)));
	SPI_finish();
}

Datum
fold_ddl_drop(PG_FUNCTION_ARGS)
{
	event_command(fcinfo);

	/* A cascade can leave a view's foreign tables and no log, or a log and nothing else. */
	if (!admin_is_executing() && (part_ids(PART_PENDING) != NIL || part_ids(PART_LOG) != NIL))
	{
		on_views();
		on_triggers();
		on_attributes();
	}
	PG_RETURN_VOID();
}
