/*
 * connection.c
 *	  Connecting to the server, and running statements.
 */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/connection.h"

#define CLOSING_TIME 2000
#define SLOW_TIME 3000

/*
 * We wait for readers and for other transactions, so no timeout of the role's may apply.  The
 * server is to notice soon if we vanish, because our slot is taken until it does.
 */
static const char session_settings[] =
	"SELECT pg_catalog.set_config(name, value, false)"
	" FROM (VALUES ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),"
	"  ('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),"
	"  ('default_transaction_isolation', 'read committed'), ('tcp_keepalives_idle', '30'),"
	"  ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3'),"
	"  ('client_connection_check_interval', '1s')"
	" ) wanted (name, value) WHERE pg_catalog.current_setting(name, true) IS NOT NULL"
	" AND (name <> 'client_connection_check_interval' OR pg_catalog.version() LIKE '%linux%')";

/* Asked for once, and kept for every later connection. */
static char *password;
static bool ever_connected;

static void
prompt_for_password(void)
{
	const char *typed = getpass("Password: ");

	password = copy_string(typed != NULL ? typed : "");
}

static void
report_fields(const PGresult *result, bool with_hint)
{
	const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
	const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);

	if (detail != NULL)
		log_detail("%s", detail);
	if (hint != NULL && with_hint)
		log_hint("%s", hint);
}

/* The plugin repeats its warnings to each function and session that uses it. */
static void
report_notice(void *arg, const PGresult *notice)
{
	static StringList reported;
	const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
	const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
	const char *sqlstate = PQresultErrorField(notice, PG_DIAG_SQLSTATE);

	/* Class 57 announces the end of the session, which is reported when it comes. */
	if (severity == NULL || message == NULL ||
		(sqlstate != NULL && strncmp(sqlstate, "57", 2) == 0))
		return;
	if (strcmp(severity, "WARNING") != 0 && strcmp(severity, "NOTICE") != 0)
		return;
	for (int i = 0; i < reported.count; i++)
		if (strcmp(reported.items[i], message) == 0)
			return;
	if (reported.count < 100)
		list_append(&reported, message);

	(severity[0] == 'W' ? log_warning : log_info)("%s", message);
	report_fields(notice, true);
}

/* A connection string overrides what comes before "dbname", and not what comes after. */
static PGconn *
connect_once(const Connection *connection)
{
	const Options *options = connection->options;
	const char *const settings[][2] = {
		{"host", options->host},
		{"port", options->port},
		{"user", options->username},
		{"password", password},
		{"fallback_application_name", PROGRAM},
		{"keepalives_idle", "30"},
		{"keepalives_interval", "10"},
		{"keepalives_count", "3"},
		{"tcp_user_timeout", "60000"},
		{"dbname", options->dbname},
		{"client_encoding", "UTF8"},
		{"replication", connection->replication ? "database" : "false"},
	};
	const char *keywords[lengthof(settings) + 1] = {0};
	const char *values[lengthof(settings) + 1] = {0};
	PGconn *pg;

	for (size_t i = 0; i < lengthof(settings); i++)
	{
		keywords[i] = settings[i][0];
		values[i] = settings[i][1];
	}
	if ((pg = PQconnectdbParams(keywords, values, true)) == NULL)
		fatal("out of memory");
	return pg;
}

void
connection_open(Connection *connection)
{
	const Options *options = connection->options;

	/* Until something exists that needs cleaning up, a signal can just end the program. */
	if (!ever_connected)
	{
		setenv("PGCONNECT_TIMEOUT", "10", false);
		if (options->password)
			prompt_for_password();
	}
	connection_close(connection);
	connection->pg = connect_once(connection);
	if (PQstatus(connection->pg) == CONNECTION_BAD && PQconnectionNeedsPassword(connection->pg) &&
		password == NULL && !options->no_password && !ever_connected)
	{
		PQfinish(connection->pg);
		prompt_for_password();
		connection->pg = connect_once(connection);
	}
	if (PQstatus(connection->pg) == CONNECTION_BAD)
		attempt_disconnected("%s", PQerrorMessage(connection->pg));
	if (!ever_connected)
		events_catch_signals();
	ever_connected = true;

	PQsetNoticeReceiver(connection->pg, report_notice, NULL);
	RUN_SQL(connection, session_settings);
}

/*
 * The server closes its end last of all.  Waiting for that means that our slot and our locks are
 * free for whoever comes next.
 */
void
connection_close(Connection *connection)
{
	Milliseconds until = clock_now() + CLOSING_TIME;
	int socket = PQstatus(connection->pg) == CONNECTION_OK ? dup(PQsocket(connection->pg)) : -1;
	char unwanted[65536];

	PQclear(connection->result);
	PQfinish(connection->pg);
	connection->result = NULL;
	connection->pg = NULL;
	if (socket < 0)
		return;
	while (clock_now() < until)
		if (poll(&READABLE(socket), 1, 100) > 0 && read(socket, unwanted, sizeof(unwanted)) <= 0)
			break;
	close(socket);
}

void
connection_lost(Connection *connection)
{
	const char *message = PQresultErrorField(connection->result, PG_DIAG_MESSAGE_PRIMARY);

	if (message == NULL)
		message = PQerrorMessage(connection->pg);
	attempt_disconnected("connection lost: %.*s", (int) strcspn(message, "\n"), message);
}

/* For an idle connection whose socket has become readable. */
bool
connection_is_alive(Connection *connection)
{
	return PQconsumeInput(connection->pg) && !PQisBusy(connection->pg) &&
		   PQstatus(connection->pg) == CONNECTION_OK;
}

static void
await_result(Connection *connection)
{
	Milliseconds slow_at = connection->if_slow != NULL ? clock_now() + SLOW_TIME : NEVER;
	const char *if_slow = connection->if_slow;

	connection->if_slow = NULL;
	while (PQisBusy(connection->pg))
	{
		if (clock_now() >= slow_at)
		{
			log_info("%s", if_slow);
			slow_at = NEVER;
		}
		if (stop_requested())
		{
			PGcancel *cancel = PQgetCancel(connection->pg);
			char error[256];

			PQcancel(cancel, error, sizeof(error));
			PQfreeCancel(cancel);
			attempt_abandon(OUTCOME_INTERRUPTED);
		}
		events_wait(PQsocket(connection->pg), -1, -1, slow_at);
		if (!PQconsumeInput(connection->pg))
			connection_lost(connection);
	}
}

/* Wait for the statements under way, and keep the last result.  Returns false for an error. */
bool
connection_collect(Connection *connection)
{
	ExecStatusType status = PGRES_COMMAND_OK;
	const char *severity;

	PQclear(connection->result);
	connection->result = NULL;
	while (status != PGRES_COPY_BOTH && status != PGRES_COPY_IN)
	{
		PGresult *next;

		await_result(connection);
		if ((next = PQgetResult(connection->pg)) == NULL)
			break;
		if (status == PGRES_FATAL_ERROR)
		{
			PQclear(next);
			continue;
		}
		PQclear(connection->result);
		connection->result = next;
		status = PQresultStatus(next);
	}
	if (status != PGRES_FATAL_ERROR)
		return true;

	severity = PQresultErrorField(connection->result, PG_DIAG_SEVERITY_NONLOCALIZED);
	if (PQstatus(connection->pg) != CONNECTION_OK || severity == NULL ||
		strcmp(severity, "ERROR") != 0)
		connection_lost(connection);
	return false;
}

bool
connection_try(Connection *connection, const char *const *strings, int count)
{
	attempt_check_signals();
	PQclear(connection->result);
	connection->result = NULL;
	if (!(count == 1 ? PQsendQuery(connection->pg, strings[0])
					 : PQsendQueryParams(connection->pg, strings[0], count - 1, NULL, strings + 1,
										 NULL, NULL, 0)))
		connection_lost(connection);
	return connection_collect(connection);
}

PGresult *
connection_run(Connection *connection, const char *const *strings, int count)
{
	if (!connection_try(connection, strings, count))
		connection_fail(connection);
	return connection->result;
}

const char *
connection_format(Connection *connection, const char *format, ...)
{
	va_list arguments;

	buffer_reset(&connection->sql);
	va_start(arguments, format);
	buffer_vprintf(&connection->sql, format, arguments);
	va_end(arguments);
	return connection->sql.data;
}

void
connection_append_literal(Connection *connection, const char *text)
{
	char *literal;

	if (text == NULL)
	{
		buffer_append_string(&connection->sql, "NULL");
		return;
	}
	if ((literal = PQescapeLiteral(connection->pg, text, strlen(text))) == NULL)
	{
		log_error("%s", PQerrorMessage(connection->pg));
		attempt_abandon(OUTCOME_FAILED);
	}
	buffer_append_string(&connection->sql, literal);
	PQfreemem(literal);
}

bool
connection_error_is(const Connection *connection, const char *sqlstate)
{
	const char *actual = PQresultErrorField(connection->result, PG_DIAG_SQLSTATE);

	return actual != NULL && strcmp(actual, sqlstate) == 0;
}

/* Without the server's hint, for a caller that has a better one. */
void
connection_report_error(const Connection *connection)
{
	log_error("%s", PQresultErrorField(connection->result, PG_DIAG_MESSAGE_PRIMARY));
	report_fields(connection->result, false);
}

void
connection_fail(const Connection *connection)
{
	log_error("%s", PQresultErrorField(connection->result, PG_DIAG_MESSAGE_PRIMARY));
	report_fields(connection->result, true);
	attempt_abandon(OUTCOME_FAILED);
}
