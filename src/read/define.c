/*
 * define.c
 *	  Creating the foreign tables through which a view is read.
 */
#include "postgres.h"

#include "catalog/role.h"
#include "fold/store.h"
#include "query/layout.h"
#include "read/fdw.h"

void
fdw_create_tables(int view, const ViewPlan *plan, const FoldOptions *options, List *stages,
				  Oid owner)
{
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < plan->store_desc->natts; i++)
		appendStringInfo(&columns, "%s %s, ", layout_column_name(plan, i),
						 store_column_type(plan, i));

	admin_execute("CREATE FOREIGN TABLE %s (%splain boolean) SERVER pg_fold %s",
				  part_qualified_name(PART_PENDING, view), columns.data,
				  view_options_clause(options, stages));
	admin_execute("CREATE FOREIGN TABLE %s (handle int8, plain_handle int8) SERVER pg_fold",
				  part_qualified_name(PART_PENDING_KEYS, view));
	admin_set_owner(part_relid(PART_PENDING, view), owner);
	admin_set_owner(part_relid(PART_PENDING_KEYS, view), owner);
}
