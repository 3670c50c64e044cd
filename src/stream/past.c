/*
 * past.c
 *	  Reading the catalogs in a given snapshot, or in the usual one if that is NULL.
 *
 * The caches know only one point in time, and we compare two.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "stream/past.h"

/*
 * The catalogs without the changes of the transaction being decoded, but with all that committed
 * before it.  The caller unregisters it.
 */
Snapshot
past_before_transaction(void)
{
	SnapshotData snapshot = *GetCatalogSnapshot(RelationRelationId);

	Assert(HistoricSnapshotActive());
	snapshot.curcid = FirstCommandId;
	snapshot.copied = false;
	return RegisterSnapshot(&snapshot);
}

/* Copies of the rows, as their Form_ structs. */
static List *
find_rows(Oid catalog, Oid index, Snapshot snapshot, int nkeys, ScanKey keys)
{
	Relation rel = table_open(catalog, AccessShareLock);
	SysScanDesc scan = systable_beginscan(rel, index, true, snapshot, nkeys, keys);
	List *rows = NIL;
	HeapTuple row;

	while (HeapTupleIsValid(row = systable_getnext(scan)))
		rows = lappend(rows, GETSTRUCT(heap_copytuple(row)));
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return rows;
}

static void
oid_key(ScanKey key, AttrNumber column, Oid value)
{
	ScanKeyInit(key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
}

static void
name_key(ScanKey key, AttrNumber column, const char *value)
{
	ScanKeyInit(key, column, BTEqualStrategyNumber, F_NAMEEQ,
				DirectFunctionCall1(namein, CStringGetDatum(value)));
}

static PastRelation *
first_relation(List *rows)
{
	PastRelation *relation;
	Form_pg_class class;

	if (rows == NIL)
		return NULL;
	class = linitial(rows);
	relation = palloc(sizeof(PastRelation));
	relation->relid = class->oid;
	relation->schema = class->relnamespace;
	relation->name = class->relname;
	relation->kind = class->relkind;
	relation->logged = class->relpersistence == RELPERSISTENCE_PERMANENT &&
					   class->relkind != RELKIND_FOREIGN_TABLE;
	return relation;
}

/* NULL if there is none. */
PastRelation *
past_relation(Oid relid, Snapshot snapshot)
{
	ScanKeyData key;

	oid_key(&key, Anum_pg_class_oid, relid);
	return first_relation(find_rows(RelationRelationId, ClassOidIndexId, snapshot, 1, &key));
}

PastRelation *
past_relation_named(const char *schema, const char *name, Snapshot snapshot)
{
	ScanKeyData keys[2];
	List *schemas;

	name_key(&keys[0], Anum_pg_namespace_nspname, schema);
	schemas = find_rows(NamespaceRelationId, NamespaceNameIndexId, snapshot, 1, keys);
	if (schemas == NIL)
		return NULL;

	name_key(&keys[0], Anum_pg_class_relname, name);
	oid_key(&keys[1], Anum_pg_class_relnamespace, ((Form_pg_namespace) linitial(schemas))->oid);
	return first_relation(find_rows(RelationRelationId, ClassNameNspIndexId, snapshot, 2, keys));
}

static int
compare_relations(const ListCell *a, const ListCell *b)
{
	Oid left = ((PastRelation *) lfirst(a))->relid;
	Oid right = ((PastRelation *) lfirst(b))->relid;

	return (left > right) - (left < right);
}

static List *
add_leaves(List *leaves, Oid relid, Snapshot snapshot)
{
	PastRelation *relation = past_relation(relid, snapshot);
	ScanKeyData key;
	ListCell *cell;

	if (relation == NULL)
		return leaves;
	if (relation->kind != RELKIND_PARTITIONED_TABLE)
		return lappend(leaves, relation);

	check_stack_depth();
	oid_key(&key, Anum_pg_inherits_inhparent, relid);
	foreach (cell, find_rows(InheritsRelationId, InheritsParentIndexId, snapshot, 1, &key))
	{
		Form_pg_inherits child = lfirst(cell);

		if (!child->inhdetachpending)
			leaves = add_leaves(leaves, child->inhrelid, snapshot);
	}
	return leaves;
}

/* The relation itself or its leaf partitions, as PastRelation, in the order of their OIDs. */
List *
past_leaves(Oid relid, Snapshot snapshot)
{
	List *leaves = add_leaves(NIL, relid, snapshot);

	list_sort(leaves, compare_relations);
	return leaves;
}

static int
compare_attributes(const ListCell *a, const ListCell *b)
{
	return ((Form_pg_attribute) lfirst(a))->attnum - ((Form_pg_attribute) lfirst(b))->attnum;
}

/* Its user columns, dropped or not, in order, as Form_pg_attribute. */
List *
past_attributes(Oid relid, Snapshot snapshot)
{
	ScanKeyData keys[2];
	List *rows;

	oid_key(&keys[0], Anum_pg_attribute_attrelid, relid);
	ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTGreaterStrategyNumber, F_INT2GT,
				Int16GetDatum(0));
	rows = find_rows(AttributeRelationId, AttributeRelidNumIndexId, snapshot, 2, keys);
	list_sort(rows, compare_attributes);
	return rows;
}
