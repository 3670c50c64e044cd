/*
 * status.c
 *	  The status command: fold.views for people, and an exit status for monitors.
 */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "client/commands.h"
#include "client/diagnose.h"
#include "client/grid.h"
#include "client/request.h"
#include "client/session.h"

#define DEFAULT_INTERVAL "1s"

/* A long transaction's rows count as old when they commit, so some lateness is no fault. */
#define DEFAULT_TOLERANCE "30s"

/* The title, the grid's heading and the last line. */
#define OTHER_LINES (GRID_HEADING_LINES + 2)

/* The last column, which a grid leaves out, says what is wrong.  Unhealthy views come first. */
static const char status_query[] =
	"SELECT name AS view, CASE WHEN late AND state = 'live' THEN 'late' ELSE state END AS state,"
	" seconds AS \"lag (s)\", pending_rows AS backlog, missed_deadlines AS missed,"
	" stored_groups AS groups, pg_size_pretty(store_bytes) AS size,"
	" CASE WHEN percent < 100 THEN"
	"  format('[%s] %s%%', rpad(repeat('#', percent / 5), 20, '-'), percent) END AS build,"
	" trouble"
	" FROM fold.views, LATERAL (SELECT view_name::text AS name,"
	"  round(extract(epoch FROM lag), 1) AS seconds, floor(100 * build_progress)::int AS percent,"
	"  state <> 'paused' AND lag > max_lag + $1::interval AS late) derived,"
	" LATERAL (SELECT coalesce(last_error, CASE"
	"  WHEN state = 'failed' THEN 'failed, for a reason that its owner can see'"
	"  WHEN late THEN format('changes have waited %s s, and max_lag is %s s',"
	"   seconds, trim_scale(extract(epoch FROM max_lag))) END, warning) AS trouble) judged"
	" WHERE $2::oid[] = '{}' OR view_name = ANY ($2)"
	" ORDER BY trouble IS NULL, name COLLATE \"C\"";

typedef struct Status
{
	Session *session;
	Milliseconds interval;
	Milliseconds duration;
	char tolerance[32];
	Buffer chosen; /* an array of the views' OIDs, or an empty one for all */
	bool looked;
	int unhealthy; /* at the last look */
	Buffer frame;
} Status;

static void
choose_views(Status *status)
{
	Connection *control = &status->session->control;
	const StringList *names = &control->options->arguments;

	buffer_reset(&status->chosen);
	buffer_append_string(&status->chosen, "{");
	for (int i = 0; i < names->count; i++)
	{
		PGresult *found =
			RUN_SQL(control, "SELECT view_name::oid FROM fold.views WHERE view_name = $1::regclass",
					names->items[i]);

		if (PQntuples(found) == 0)
		{
			log_error("\"%s\" is not a continuous view that you may read", names->items[i]);
			log_hint("Members of pg_read_all_stats see the status of every view.");
			attempt_abandon(OUTCOME_FAILED);
		}
		buffer_printf(&status->chosen, "%s%s", i > 0 ? "," : "", PQgetvalue(found, 0, 0));
	}
	buffer_append_string(&status->chosen, "}");
}

static void
append_troubles(Buffer *frame, const Screen *screen, const PGresult *rows, int count)
{
	for (int row = 0; row < count; row++)
	{
		char *line = format_string("%s: %s", PQgetvalue(rows, row, 0),
								   PQgetvalue(rows, row, PQnfields(rows) - 1));

		grid_append_text(frame, line, screen->columns);
		buffer_append_string(frame, "\n");
		free(line);
	}
}

/* An unhealthy view takes a second line. */
static int
rows_that_fit(const Screen *screen, int unhealthy)
{
	int lines = screen->lines > OTHER_LINES ? screen->lines - OTHER_LINES : 0;

	return lines < 2 * unhealthy ? lines / 2 : lines - unhealthy;
}

static void
draw(Status *status, const PGresult *rows)
{
	const Connection *control = &status->session->control;
	Screen screen = terminal_screen();
	Buffer *frame = &status->frame;
	bool takes_screen = control->options->watch && screen.is_terminal;
	int total = PQntuples(rows);
	int count = takes_screen ? rows_that_fit(&screen, status->unhealthy) : total;

	count = count < total ? count : total;
	buffer_reset(frame);
	if (control->options->watch)
	{
		time_t now = time(NULL);
		char clock[16];

		strftime(clock, sizeof(clock), "%H:%M:%S", localtime(&now));
		grid_append_text(frame, PQdb(control->pg), screen.columns);
		buffer_printf(frame, " at %s\n", clock);
	}
	else
		screen.columns = INT_MAX;

	grid_append(frame, &screen, rows, count, NULL);
	append_troubles(frame, &screen, rows, count < status->unhealthy ? count : status->unhealthy);
	buffer_printf(frame, "(%d view%s", total, total == 1 ? "" : "s");
	if (status->unhealthy > 0)
		buffer_printf(frame, ", %d unhealthy", status->unhealthy);
	if (count < total)
		buffer_printf(frame, ", %d not shown", total - count);
	buffer_append_string(frame, takes_screen ? ")  q quits" : ")");

	if (control->options->watch)
		terminal_show(frame);
	else if (puts(frame->data) == EOF || fflush(stdout) != 0)
		fatal("could not write to standard output: %s", strerror(errno));
}

static void
look(Status *status)
{
	PGresult *rows =
		RUN_SQL(&status->session->control, status_query, status->tolerance, status->chosen.data);

	status->looked = true;
	status->unhealthy = 0;
	for (int row = 0; row < PQntuples(rows); row++)
		status->unhealthy += !PQgetisnull(rows, row, PQnfields(rows) - 1);
	draw(status, rows);
}

static bool
is_told_to_quit(void)
{
	Key key;

	while ((key = terminal_read_key()) != KEY_NONE && key != KEY_QUIT)
		;
	return key == KEY_QUIT;
}

static void
connect_and_look(void *arg)
{
	Status *status = arg;
	Session *session = status->session;

	connection_open(&session->control);
	require_extension(&session->control);
	choose_views(status);

	/* Monitors are often privileged, and this also has every name shown with its schema. */
	RUN_SQL(&session->control, "SET search_path = pg_catalog, pg_temp");
	look(status);
	if (!session->options->watch)
		return;

	session_established(session);
	if (session->deadline == NEVER && status->duration != NEVER)
		session->deadline = clock_now() + status->duration;
	for (;;)
	{
		Milliseconds next = clock_now() + status->interval;

		events_wait(terminal_keyboard(), -1, -1,
					next < session->deadline ? next : session->deadline);
		if (is_told_to_quit() || clock_now() >= session->deadline)
			break;
		look(status);
	}
}

void
status_command(Options *options)
{
	static Status status;

	status.duration = parse_duration("--duration", options->duration);
	status.interval = parse_duration("--interval", options->interval != NULL ? options->interval
																			 : DEFAULT_INTERVAL);
	snprintf(status.tolerance, sizeof(status.tolerance), "%" PRId64 " ms",
			 parse_duration("--tolerance",
							options->tolerance != NULL ? options->tolerance : DEFAULT_TOLERANCE));
	status.session = session_create(options);
	atexit(terminal_leave);
	session_exit_unless_done(session_run(status.session, connect_and_look, &status));

	if (!status.looked)
		fatal("interrupted before the server had answered");
	if (status.unhealthy > 0)
		exit(EXIT_UNHEALTHY);
}
