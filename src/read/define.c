/*
 * define.c
 *	  The SQL by which a view is read.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "catalog/role.h"
#include "fold/store.h"
#include "query/layout.h"
#include "read/fdw.h"

void
fdw_create_tables(int view, const ViewPlan *plan, const FoldOptions *options, Oid owner)
{
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < plan->store_desc->natts; i++)
		appendStringInfo(&columns, "%s %s, ", layout_column_name(plan, i),
						 store_column_type(plan, i));

	admin_execute("CREATE FOREIGN TABLE %s (%splain boolean) SERVER pg_fold %s",
				  part_qualified_name(PART_PENDING, view), columns.data,
				  view_options_clause(options));
	admin_execute("CREATE FOREIGN TABLE %s (handle int8, plain_handle int8) SERVER pg_fold",
				  part_qualified_name(PART_PENDING_KEYS, view));
	admin_set_owner(part_relid(PART_PENDING, view), owner);
	admin_set_owner(part_relid(PART_PENDING_KEYS, view), owner);
}

/* Each name is followed by a comma. */
static char *
column_list(const ViewPlan *plan, int count)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < count; i++)
		appendStringInfo(&list, "%s, ", layout_column_name(plan, i));
	return list.data;
}

/*
 * The view's query; or, with_keys, one for the store's keys and results.
 *
 * Every condition stands outside the union.  Within it, one would keep the planner from merging the
 * two sides in index order, and ORDER BY ... LIMIT would read the whole store.
 */
char *
fdw_view_text(int view, const ViewPlan *plan, bool with_keys)
{
	char *columns = column_list(plan, plan->nresults);
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SELECT");
	for (int i = 0; i < (with_keys ? plan->nresults : plan->noutputs); i++)
	{
		appendStringInfo(&sql, "%s %s", i > 0 ? "," : "",
						 layout_column_name(plan, with_keys ? i : plan->outputs[i].column));
		if (!with_keys)
			appendStringInfo(&sql, " AS %s", quote_identifier(plan->outputs[i].name));
	}

	appendStringInfo(
		&sql,
		" FROM (SELECT %s%s%sfalse AS pending FROM %s"
		" UNION ALL SELECT %s%s%strue FROM %s) groups WHERE %s%s",
		columns, plan->visible_column >= 0 ? "visible, " : "",
		plan->overflow_column >= 0 ? "overflow, " : "", part_qualified_name(PART_STORE, view),
		columns, plan->visible_column >= 0 ? "true, " : "",
		plan->overflow_column >= 0 ? "NULL::int4, " : "", part_qualified_name(PART_PENDING, view),
		plan->visible_column >= 0 ? "visible AND " : "",
		plan->overflow_column >= 0 ? "overflow IS NULL AND " : "");

	appendStringInfo(&sql, "(pending OR fold.clean((SELECT handle FROM %s)",
					 part_qualified_name(PART_PENDING_KEYS, view));
	for (int i = 0; i < plan->nkeys; i++)
		appendStringInfo(&sql, ", %s", layout_column_name(plan, i));
	appendStringInfoString(&sql, "))");
	return sql.data;
}
