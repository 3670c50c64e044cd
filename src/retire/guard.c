/*
 * guard.c
 *	  Making a dump fail, rather than lose rows, when it races a partition's retirement.
 *
 * pg_dump takes its snapshot a little before its locks.  If a partition is retired in between, it
 * sees that as empty, and the history as it was.  So the log of a partitioned table has an empty
 * table beside it, whose column is renamed each time, and the dump then fails to copy that.  Being
 * unlogged, it is in no publication.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/objects.h"
#include "catalog/role.h"
#include "retire/guard.h"

#define COLUMN_PREFIX "dump_again_after_retirement_"

/* The table's writers are locked out. */
void
guard_ensure(int log)
{
	Oid table = log_source(log);

	if (OidIsValid(part_relid(PART_GUARD, log)) ||
		(get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE && !get_rel_relispartition(table)))
		return;
	admin_execute("CREATE UNLOGGED TABLE %s (" COLUMN_PREFIX "0 boolean) USING heap",
				  part_qualified_name(PART_GUARD, log));
	admin_set_owner(part_relid(PART_GUARD, log), relation_owner(table));
}

void
guard_drop_leftovers(void)
{
	ListCell *cell;

	foreach (cell, part_ids(PART_GUARD))
	{
		if (!OidIsValid(part_relid(PART_LOG, lfirst_int(cell))))
			admin_execute("DROP TABLE IF EXISTS %s",
						  part_qualified_name(PART_GUARD, lfirst_int(cell)));
	}
}

/* The guard must exist.  This waits for any dump that has its locks. */
void
guard_trip(int log)
{
	const char *before = get_attname(part_relid(PART_GUARD, log), 1, false);

	admin_execute("ALTER TABLE %s RENAME %s TO " COLUMN_PREFIX UINT64_FORMAT,
				  part_qualified_name(PART_GUARD, log), quote_identifier(before),
				  (uint64) pg_strtoint64(before + strlen(COLUMN_PREFIX)) + 1);
}
