/*
 * membership.c
 *	  Keeping logs, triggers and hidden relations in step with the views that exist.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"

#include "capture/triggers.h"
#include "catalog/attempt.h"
#include "catalog/objects.h"
#include "catalog/role.h"
#include "fold/pass.h"
#include "query/cache.h"
#include "view/view.h"

/* What belongs to one view, each before those that it depends on. */
static const struct
{
	Part part;
	const char *kind;
} view_parts[] = {
	{PART_PENDING_KEYS, "FOREIGN TABLE"},
	{PART_PENDING, "FOREIGN TABLE"},
	{PART_SPILL, "MATERIALIZED VIEW"},
	{PART_STORE, "MATERIALIZED VIEW"},
	{PART_DEFINITION, "VIEW"},
	{PART_STATUS, "MATERIALIZED VIEW"},
	{PART_TRUST, "MATERIALIZED VIEW"},
};

typedef struct ColumnSearch
{
	int view;
	Bitmapset *columns;
} ColumnSearch;

void
source_lock_out_writers(Oid source, LOCKMODE lockmode)
{
	LockRelationOid(source, lockmode);
	find_all_inheritors(source, lockmode, NULL);
}

static void
add_columns(void *arg)
{
	ColumnSearch *search = arg;

	search->columns = bms_add_members(search->columns, view_open(search->view)->plan->columns);
}

/* Have the triggers capture just the columns that the log's views use.  Writers are locked out. */
void
source_sync_capture(int log)
{
	Oid source = log_source(log);
	Bitmapset *captured = triggers_columns(log, source);
	ColumnSearch search = {0};
	Obstacle obstacle;
	bool broken = triggers_obstacle(log, source, &obstacle);
	ListCell *cell;

	/* A view that cannot be opened just now must not hold up the others, nor lose its columns. */
	foreach (cell, log_views(log))
	{
		search.view = lfirst_int(cell);
		if (attempt(add_columns, &search) != NULL)
			search.columns = bms_add_members(search.columns, captured);
	}

	if (broken || !bms_equal(search.columns, captured))
		triggers_install(log, source, search.columns);

	/* A build that is under way must not take the triggers to have been there all along. */
	if (broken)
		trust_withdraw_all_views(log, NIL);
}

/* Tell the user, if the log's views cannot be stored as the source now is. */
bool
source_warn_of_obstacle(int log)
{
	Obstacle obstacle;
	ListCell *cell;

	if (!source_obstacle(log_source(log), &obstacle))
		return false;
	foreach (cell, log_views(log))
	{
		if (OidIsValid(view_relid(lfirst_int(cell))))
			obstacle_warn(&obstacle, view_relid(lfirst_int(cell)));
	}
	return true;
}

static void
drop_parts(int view)
{
	for (size_t i = 0; i < lengthof(view_parts); i++)
	{
		if (OidIsValid(part_relid(view_parts[i].part, view)))
			admin_execute("DROP %s IF EXISTS %s CASCADE", view_parts[i].kind,
						  part_qualified_name(view_parts[i].part, view));
	}
}

static bool
is_leftover(int view)
{
	return !OidIsValid(view_relid(view));
}

static void
drop_leftovers_of(int log)
{
	Oid source = log_source(log);
	bool survivors = false;
	ListCell *cell;

	/* Dropping triggers shuts out readers too.  Upgrading the lock later could deadlock. */
	foreach (cell, log_views(log))
		survivors |= !is_leftover(lfirst_int(cell));
	source_lock_out_writers(source, survivors ? ShareRowExclusiveLock : AccessExclusiveLock);
	if (!pass_lock(log, true))
		return;

	foreach (cell, log_views(log))
	{
		if (is_leftover(lfirst_int(cell)))
			drop_parts(lfirst_int(cell));
	}

	if (log_views(log) != NIL)
		source_sync_capture(log);
	else
	{
		triggers_remove(log, source);
		admin_execute("DROP MATERIALIZED VIEW %s CASCADE", part_qualified_name(PART_LOG, log));
	}
}

/* Drop what stood behind views that are gone, and the logs that no view needs any more. */
void
view_drop_leftovers(void)
{
	ListCell *cell;

	/* The foreign tables depend on nothing, so no cascade takes them; but DROP OWNED takes all. */
	foreach (cell, part_ids(PART_PENDING))
	{
		int view = lfirst_int(cell);

		if (!is_leftover(view))
			continue;
		if (view_log(view) != 0)
			drop_leftovers_of(view_log(view));
		else
			drop_parts(view);
	}
	foreach (cell, part_ids(PART_LOG))
	{
		if (log_views(lfirst_int(cell)) == NIL)
			drop_leftovers_of(lfirst_int(cell));
	}
}

/* If the relation is a continuous view or a source, give what stands behind it to its owner. */
void
view_follow_owner(Oid relid)
{
	int view = view_find(relid);
	int log = log_find(relid);

	for (size_t i = 0; i < lengthof(view_parts) && view != 0; i++)
	{
		Oid part = part_relid(view_parts[i].part, view);

		if (OidIsValid(part))
			admin_set_owner(part, relation_owner(relid));
	}
	if (log != 0)
		admin_set_owner(part_relid(PART_LOG, log), relation_owner(relid));
}
