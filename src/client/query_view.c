/*
 * query_view.c
 *	  The view behind --query.
 *
 * A view that we create is known by its comment, which also lists the durable slots that read it.
 * Whoever is using it holds a shared advisory lock.  Each run ends by dropping every such view of
 * its role that has neither, so the last of several to leave cleans up, also after one that was
 * killed.
 */
#include <stdio.h>

#include "client/diagnose.h"
#include "client/query_view.h"

#define COMMENT "'Made by pg_fold --query, and dropped once unused. Slots:'"
#define OUR_VIEWS                                                                                  \
	"ours AS (SELECT c.oid, c.oid::pg_catalog.regclass AS name, relowner, comment,"                \
	"  pg_catalog.string_to_array(pg_catalog.substr(comment, length(" COMMENT                      \
	") + 2), ' ') AS slots"                                                                        \
	" FROM pg_catalog.pg_class c, pg_catalog.obj_description(c.oid, 'pg_class') comment"           \
	" WHERE relkind = 'v' AND relname LIKE 'pg\\_fold\\_query\\_%'"                                \
	" AND pg_catalog.starts_with(comment, " COMMENT "))"

/* Only a view's owner can note a slot on it, or drop it. */
#define OWNED "relowner = (SELECT oid FROM pg_catalog.pg_roles WHERE rolname = current_user)"

/* One run at a time looks for a view and creates it, or finds it unused and drops it. */
#define BEGIN_TURN "BEGIN; SELECT pg_catalog.pg_advisory_xact_lock(" LOCK_QUERY_VIEW ", 0)"

static char *view_oid;
static char *view_name;

static bool
remember(const PGresult *result)
{
	if (PQntuples(result) == 0)
		return false;
	free(view_oid);
	view_oid = copy_string(PQgetvalue(result, 0, 0));
	return true;
}

/*
 * The oldest that will do, so that a slot finds the same one each time.  A view that counts retired
 * rows will do only for a stream that may have been reading it before they were retired.
 */
static bool
find(Connection *control, bool resuming)
{
	const Options *options = control->options;

	return remember(RUN_SQL(
		control,
		"WITH " OUR_VIEWS " SELECT v::oid FROM fold.views_of($1, with_history => true) v"
		" JOIN fold.views ON view_name = v LEFT JOIN ours ON ours.oid = v,"
		" LATERAL (SELECT v::oid = $5::oid IS TRUE, $4::text = ANY (slots) IS TRUE,"
		"  v IN (SELECT fold.views_of($1))) facts (held, noted, plain)"
		" WHERE held OR (noted OR plain OR $6::boolean)"
		" AND CASE WHEN ours.oid IS NULL THEN state IN ('live', 'building') ELSE " OWNED " END"
		" AND max_lag <= coalesce($2::interval, max_lag)"
		" AND close_after = coalesce($3::interval, close_after)"
		" ORDER BY held DESC, noted DESC, plain DESC, 1 LIMIT 1",
		options->query, options->max_lag, options->close_after, options->slot, view_oid,
		resuming ? "true" : "false"));
}

static void
set_comment(Connection *control, const char *comment)
{
	char *command = copy_string(PQgetvalue(
		RUN_SQL(control, connection_format(control,
										   "SELECT pg_catalog.format('COMMENT ON VIEW %%s IS %%L',"
										   " %s::pg_catalog.regclass, %s)",
										   view_oid, comment)),
		0, 0));

	connection_format(control, "%s", command);
	free(command);
	RUN_SQL(control, control->sql.data);
}

static void
create(Connection *control)
{
	const Options *options = control->options;

	connection_format(
		control,
		"SELECT fold.create_view((SELECT name FROM pg_catalog.generate_series(1, 1000) n,"
		" concat('pg_fold_query_%08x', '_' || nullif(n, 1)) name"
		" WHERE pg_catalog.to_regclass(name) IS NULL LIMIT 1), $1",
		hash_string(options->query));
	if (options->max_lag != NULL)
	{
		buffer_append_string(&control->sql, ", max_lag => ");
		connection_append_literal(control, options->max_lag);
	}
	if (options->close_after != NULL)
	{
		buffer_append_string(&control->sql, ", close_after => ");
		connection_append_literal(control, options->close_after);
	}
	buffer_append_string(&control->sql, ")::oid");
	if (!TRY_SQL(control, control->sql.data, options->query))
		diagnose_view_refused(control);
	remember(control->result);
	set_comment(control, COMMENT);
}

static void
note_slot(Connection *control)
{
	char comment[128];

	if (PQntuples(RUN_SQL(
			control, "WITH " OUR_VIEWS " SELECT FROM ours WHERE oid = $1 AND $2 <> ALL (slots)",
			view_oid, control->options->slot)) == 0)
		return;
	snprintf(comment, sizeof(comment), "pg_catalog.obj_description(%s, 'pg_class') || ' %s'",
			 view_oid, control->options->slot);
	set_comment(control, comment);
}

/* Find or create the view, hold it, and return its name.  NULL if there is no --query. */
const char *
query_view_acquire(Connection *control, bool resuming)
{
	bool found;

	if (control->options->query == NULL)
		return NULL;
	RUN_SQL(control, BEGIN_TURN);
	if (!(found = find(control, resuming)))
		create(control);
	if (control->options->slot != NULL)
		note_slot(control);
	query_view_hold(control);
	RUN_SQL(control, "COMMIT");

	RUN_SQL(control, "SELECT $1::oid::pg_catalog.regclass", view_oid);
	free(view_name);
	view_name = copy_string(PQgetvalue(control->result, 0, 0));
	log_progress(found ? "using view %s" : "created view %s", view_name);
	return view_name;
}

/* Keep the view, if there is one, for as long as this connection lasts. */
void
query_view_hold(Connection *connection)
{
	if (view_oid != NULL)
		RUN_SQL(connection,
				connection_format(connection,
								  "SELECT pg_catalog.pg_advisory_lock_shared(" LOCK_QUERY_VIEW
								  ", %s::oid::integer)",
								  view_oid));
}

/* Drop one unused view that comes after "last", which is moved on to it. */
static bool
drop_next(Connection *control, Buffer *last)
{
	RUN_SQL(control, BEGIN_TURN);
	RUN_SQL(
		control,
		"WITH " OUR_VIEWS " SELECT oid, name FROM ours WHERE oid > $1 AND " OWNED
		" AND NOT EXISTS (SELECT FROM pg_catalog.pg_replication_slots"
		"  WHERE slot_name = ANY (slots))"
		" AND NOT EXISTS (SELECT FROM pg_catalog.pg_locks WHERE locktype = 'advisory'"
		"  AND classid = " LOCK_QUERY_VIEW " AND objid = ours.oid AND database ="
		"  (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()))"
		" ORDER BY oid LIMIT 1",
		last->data);
	if (PQntuples(control->result) == 0)
	{
		RUN_SQL(control, "COMMIT");
		return false;
	}
	buffer_reset(last);
	buffer_append_string(last, PQgetvalue(control->result, 0, 0));
	free(view_name);
	view_name = copy_string(PQgetvalue(control->result, 0, 1));

	/* The table's writers queue behind us while we wait for its lock. */
	if (TRY_SQL(control, connection_format(control, "SET LOCAL lock_timeout = '2s'; DROP VIEW %s",
										   view_name)))
		log_progress("dropped view %s", view_name);
	else
		log_warning("could not drop view %s: %s", view_name,
					PQresultErrorField(control->result, PG_DIAG_MESSAGE_PRIMARY));
	RUN_SQL(control, "COMMIT");
	return true;
}

/* The connection must be a fresh one, and our others closed. */
void
query_views_sweep(Connection *control)
{
	static Buffer last;

	buffer_reset(&last);
	buffer_append_string(&last, "0");
	while (drop_next(control, &last))
		;
}
