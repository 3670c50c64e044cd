/*
 * history_table.c
 *	  The table that holds the states of a view's retired rows.
 *
 * This is the only data of ours that cannot be derived again, so it is an ordinary table, and holds
 * nothing that a dump could not carry to another machine.  Its columns are the keys, and for each
 * partial k that is not derived from a bag:
 *
 *	  state_k			 the state, in our own encoding or as a value of its SQL type; or
 *	  value_k, count_k	 one of a bag's values, or another aggregate's transition value.
 *
 * Its schema is open, for the sake of dumps.  So it is the superuser's: we run commands on it as
 * that role, and take its contents for our own.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_publication.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/datarel.h"
#include "catalog/family.h"
#include "catalog/role.h"
#include "fold/history_table.h"
#include "query/layout.h"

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

	relid = part_relid_as_of(PART_HISTORY, view, SnapshotSelf);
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

/* Those that have been granted any of these rights, or grant options. */
static List *
roles_with(int view, AclMode rights)
{
	Oid table = part_relid(PART_HISTORY, view);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
	bool isnull = !HeapTupleIsValid(tuple);
	Datum datum = isnull ? 0 : SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &isnull);
	Acl *acl = isnull ? make_empty_acl() : DatumGetAclP(datum);
	List *roles = NIL;

	for (int i = 0; i < ACL_NUM(acl); i++)
	{
		const AclItem *item = &ACL_DAT(acl)[i];

		if ((item->ai_privs & rights) != 0 && item->ai_grantee != relation_owner(table))
			roles = list_append_unique_oid(roles, item->ai_grantee);
	}
	return roles;
}

static const char *
grantee_name(Oid role)
{
	return role == ACL_ID_PUBLIC ? "PUBLIC" : quote_identifier(GetUserNameFromId(role, false));
}

static void
revoke_from(int view, List *roles)
{
	ListCell *cell;

	foreach (cell, roles)
		admin_execute("REVOKE ALL ON %s FROM %s CASCADE", part_qualified_name(PART_HISTORY, view),
					  grantee_name(lfirst_oid(cell)));
}

/* A mere reader of the tables can lose that right, or come under a policy. */
static bool
owns_tables_of(Oid role, int view)
{
	ListCell *cell;

	foreach (cell, family_below(view).logs)
	{
		if (!has_privs_of_role(role, relation_owner(log_source(lfirst_int(cell)))))
			return false;
	}
	return true;
}

/*
 * Let the view's owner read any history, and so dump it, if it owns the tables too.  The grant
 * option tells this from what others have been granted, which is left alone.
 */
void
history_follow_owner(int view)
{
	Oid owner = relation_owner(part_relid(PART_DEFINITION, view));
	List *holders = roles_with(view, ACL_GRANT_OPTION_FOR(ACL_SELECT));
	List *wanted;

	if (!OidIsValid(part_relid(PART_HISTORY, view)))
		return;
	wanted = !superuser_arg(owner) && owns_tables_of(owner, view) ? list_make1_oid(owner) : NIL;

	revoke_from(view, list_difference_oid(holders, wanted));
	if (list_difference_oid(wanted, roles_with(view, ACL_GRANT_OPTION_FOR(ACL_SELECT))) != NIL)
		admin_execute("GRANT SELECT ON %s TO %s WITH GRANT OPTION",
					  part_qualified_name(PART_HISTORY, view), grantee_name(owner));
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

	/* The superuser's default privileges were not meant for this. */
	revoke_from(view, roles_with(view, ACL_ALL_RIGHTS_RELATION));

	if (GetAllTablesPublications() != NIL)
		ereport(WARNING,
				(errmsg("new table %s is published by a FOR ALL TABLES publication", name),
				 errdetail("A subscriber that lacks the table stops when it is written to."),
				 errhint("Create the table on each subscriber, or publish a list of tables.")));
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
