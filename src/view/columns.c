/*
 * columns.c
 *	  Giving the relation that users see another query, and other columns.
 *
 * CREATE OR REPLACE VIEW can only add columns at the end, and a view cannot have a dropped one.  So
 * for any other change we first take all its columns out of the catalogs.  What was attached to
 * them is put back under their new numbers.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_description.h"
#include "catalog/pg_init_privs.h"
#include "catalog/pg_seclabel.h"
#include "commands/tablecmds.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/objects.h"
#include "catalog/role.h"
#include "compat.h"
#include "view/columns.h"

/* A catalog whose index begins with its first three columns, the third being a column's number. */
typedef struct ColumnCatalog
{
	Oid relid;
	Oid index;
	bool class_first;
} ColumnCatalog;

#define COLUMN_NUMBER 3

static const ColumnCatalog type_dependencies = {DependRelationId, DependDependerIndexId, true};
static const ColumnCatalog attachments[] = {
	{DescriptionRelationId, DescriptionObjIndexId},
	{SecLabelRelationId, SecLabelObjectIndexId},
	{InitPrivsRelationId, InitPrivsObjIndexId},
};

/* NULL if the relation is gone. */
TupleDesc
columns_of(Oid relid)
{
	Relation rel = try_relation_open(relid, AccessShareLock);
	TupleDesc desc;

	if (rel == NULL)
		return NULL;
	desc = CreateTupleDescCopy(RelationGetDescr(rel));
	relation_close(rel, AccessShareLock);
	return desc;
}

ColumnMap
columns_map(TupleDesc old, TupleDesc new)
{
	ColumnMap map = {old, new, palloc(old->natts * sizeof(int)),
					 palloc0(old->natts * sizeof(bool))};

	for (int i = 0; i < old->natts; i++)
	{
		Form_pg_attribute was = TupleDescAttr(old, i);

		map.places[i] = -1;
		for (int place = 0; place < new->natts; place++)
		{
			Form_pg_attribute now = TupleDescAttr(new, place);

			if (namestrcmp(&now->attname, NameStr(was->attname)) != 0)
				continue;
			map.places[i] = place;
			map.retyped[i] = now->atttypid != was->atttypid || now->atttypmod != was->atttypmod ||
							 now->attcollation != was->attcollation;
		}
		map.moved |= map.places[i] != i || map.retyped[i];
	}
	return map;
}

/* Delete the catalog's rows for the relation's columns, and return them. */
static List *
take_rows(const ColumnCatalog *from, Oid relid)
{
	Relation catalog = table_open(from->relid, RowExclusiveLock);
	List *rows = NIL;
	ScanKeyData keys[3];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(from->class_first ? RelationRelationId : relid));
	ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(from->class_first ? relid : RelationRelationId));
	ScanKeyInit(&keys[2], COLUMN_NUMBER, BTGreaterStrategyNumber, F_INT4GT, Int32GetDatum(0));

	scan = systable_beginscan(catalog, from->index, true, NULL, 3, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		/* Detoasted, since the values go with the row. */
		rows = lappend(rows, toast_flatten_tuple(tuple, RelationGetDescr(catalog)));
		CatalogTupleDelete(catalog, &tuple->t_self);
	}
	systable_endscan(scan);
	table_close(catalog, RowExclusiveLock);
	return rows;
}

static void
renumber_rows(const ColumnCatalog *in, Oid relid, const ColumnMap *map)
{
	Relation catalog = table_open(in->relid, RowExclusiveLock);
	TupleDesc desc = RelationGetDescr(catalog);
	ListCell *cell;

	foreach (cell, take_rows(in, relid))
	{
		int column = COLUMN_NUMBER;
		bool isnull;
		int old = DatumGetInt32(heap_getattr(lfirst(cell), column, desc, &isnull));
		Datum number = Int32GetDatum(map->places[old - 1] + 1);

		if (map->places[old - 1] >= 0)
			CatalogTupleInsert(catalog, heap_modify_tuple_by_cols(lfirst(cell), desc, 1, &column,
																  &number, &isnull));
	}
	table_close(catalog, RowExclusiveLock);
}

/* Returns each column's privileges, or NULL where it has none of its own. */
static List *
take_grants(Oid relid, int count)
{
	List *grants = NIL;

	for (int number = 1; number <= count; number++)
	{
		HeapTuple tuple = SearchSysCacheCopyAttNum(relid, (AttrNumber) number);
		bool isnull;
		Datum acl = SysCacheGetAttr(ATTNUM, tuple, Anum_pg_attribute_attacl, &isnull);

		grants = lappend(grants, isnull ? NULL : DatumGetAclPCopy(acl));
		deleteSharedDependencyRecordsFor(RelationRelationId, relid, number);
	}
	return grants;
}

static void
put_grants(Oid relid, int number, const Acl *acl)
{
	Relation catalog = table_open(AttributeRelationId, RowExclusiveLock);
	int column = Anum_pg_attribute_attacl;
	Datum value = PointerGetDatum(acl);
	bool isnull = false;
	HeapTuple tuple =
		heap_modify_tuple_by_cols(SearchSysCacheCopyAttNum(relid, (AttrNumber) number),
								  RelationGetDescr(catalog), 1, &column, &value, &isnull);
	Oid *roles;
	int count = aclmembers(acl, &roles);

	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	updateAclDependencies(RelationRelationId, relid, number, relation_owner(relid), 0, NULL, count,
						  roles);
}

static void
remove_columns(Oid relid)
{
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	take_rows(&type_dependencies, relid);
	DeleteAttributeTuples(relid);
	((Form_pg_class) GETSTRUCT(tuple))->relnatts = 0;
	CatalogTupleUpdate(classes, &tuple->t_self, tuple);
	table_close(classes, RowExclusiveLock);
	CommandCounterIncrement();
}

/* The SQL is ours, and has the map's new columns.  See dependents.h for what uses the old ones. */
void
columns_replace(Oid relid, const ColumnMap *map, const char *sql)
{
	Relation view = relation_open(relid, AccessExclusiveLock);
	bool barrier = RelationIsSecurityView(view);
	List *grants = NIL;
	ListCell *cell;

	CheckTableNotInUse(view, "fold.alter_view");
	if (map->moved)
		find_composite_type_dependencies(view->rd_rel->reltype, view, NULL);
	relation_close(view, NoLock);

	if (map->moved)
	{
		for (size_t i = 0; i < lengthof(attachments); i++)
			renumber_rows(&attachments[i], relid, map);
		grants = take_grants(relid, map->old->natts);
		remove_columns(relid);
	}

	admin_execute("CREATE OR REPLACE VIEW %s%s AS %s", relation_qualified_name(relid),
				  barrier ? " WITH (security_barrier)" : "", sql);

	foreach (cell, grants)
	{
		int place = map->places[foreach_current_index(cell)];

		if (lfirst(cell) != NULL && place >= 0)
			put_grants(relid, place + 1, lfirst(cell));
	}
	CommandCounterIncrement();
}
