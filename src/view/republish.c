/*
 * republish.c
 *	  Carrying a published table across a change of its view's query.
 *
 * The table loses and gains the columns that the view does, and keeps its rows.  Its new link is
 * out of step, so once the view is built the rows that differ are put right.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/datarel.h"
#include "catalog/role.h"
#include "compat.h"
#include "fold/published.h"
#include "view/republish.h"
#include "view/view.h"

/* As the table's owner, since a domain's default and constraints would be evaluated. */
static void
alter_table(Oid table, const char *action, const char *name, Form_pg_attribute like)
{
	RoleSwitch saved;
	char *sql;

	if (!object_ownercheck(RelationRelationId, table, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(table));

	role_enter(relation_owner(table), &saved);
	sql = psprintf("ALTER TABLE %s %s COLUMN %s %s", relation_qualified_name(table), action,
				   quote_identifier(name),
				   like != NULL
					   ? datarel_column_type(like->atttypid, like->atttypmod, like->attcollation)
					   : "");
	SPI_connect();
	if (SPI_execute(sql, false, 0) < 0)
		elog(ERROR, "could not execute \"%s\"", sql);
	SPI_finish();
	role_leave(&saved);
}

/* From and to the places in the table of the view's columns. */
static List *
change_columns(Oid table, List *old_columns, const ColumnMap *map)
{
	int *kept = memset(palloc(map->new->natts * sizeof(int)), -1, map->new->natts * sizeof(int));
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, old_columns)
	{
		int i = foreach_current_index(cell);

		if (column_is_kept(map, i))
			kept[map->places[i]] = lfirst_int(cell);
		else
			alter_table(table, "DROP",
						get_attname(table, (AttrNumber) (lfirst_int(cell) + 1), false), NULL);
	}
	for (int i = 0; i < map->new->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(map->new, i);

		if (kept[i] < 0)
		{
			alter_table(table, "ADD", NameStr(column->attname), column);
			kept[i] = get_attnum(table, NameStr(column->attname)) - 1;
		}
		columns = lappend_int(columns, kept[i]);
	}
	return columns;
}

/* Passes are locked out. */
void
republish(int old, const View *new, const ColumnMap *map)
{
	Oid table = published_table(old);
	List *old_columns;
	List *columns;

	if (!OidIsValid(table))
		return;
	LockRelationOid(table, AccessExclusiveLock);
	if (published_table(old) != table)
		return;
	if (map->new->natts == 0)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("published table \"%s\" would have no columns", get_rel_name(table)),
						errhint("Give the query a column, or call fold.unpublish first.")));

	old_columns = published_columns(old);
	published_unlink(old);
	columns = change_columns(table, old_columns, map);
	if (map->moved || map->new->natts > map->old->natts)
		publish_ensure_identity(table, map->new);
	published_link(new->id, new->plan, table, columns);
	published_note_stray(new->id);
}
