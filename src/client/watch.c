/*
 * watch.c
 *	  The watch command.
 *
 * It reads one screenful of the view again and again, which the store's indexes make cheap.  Unlike
 * following a slot, that shows exact results, needs only SELECT, works on any server or standby,
 * and keeps no copy of the view.
 */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "client/commands.h"
#include "client/diagnose.h"
#include "client/grid.h"
#include "client/query_view.h"
#include "client/request.h"
#include "client/session.h"

#define DEFAULT_INTERVAL "500ms"

/* A slow view is read for at most this part of the time. */
#define READING_SHARE 4

/* The title, the grid's heading and the last line. */
#define OTHER_LINES (GRID_HEADING_LINES + 2)

/* The view's name, and a query for its rows in order, newest bucket first, with their identity. */
static const char plan_query[] =
	"SELECT relation, pg_catalog.format('SELECT %s, %s::text FROM %s v WHERE (%s\n) ORDER BY %s',"
	"  pg_catalog.string_agg(name, ', ' ORDER BY ordinality) FILTER (WHERE in_row),"
	"  CASE WHEN unique_key THEN"
	"   concat('ROW(', pg_catalog.string_agg(name, ', ') FILTER (WHERE in_key), ')')"
	"   ELSE 'ROW(v.*)' END,"
	"  relation, coalesce($3::text, 'true'),"
	"  coalesce(nullif(concat_ws(', ',"
	"   pg_catalog.string_agg(name || CASE WHEN is_bucket THEN ' DESC' ELSE '' END, ', '"
	"    ORDER BY is_bucket DESC, ordinality) FILTER (WHERE in_key),"
	"   CASE WHEN NOT unique_key THEN 'ROW(v.*)::text' END), ''), 'NULL::integer'))"
	" FROM fold.stream_describe(ARRAY['view', $1] ||"
	"  CASE WHEN $2::text IS NOT NULL THEN ARRAY['columns', $2] END) WITH ORDINALITY,"
	" concat('v.', pg_catalog.quote_ident(column_name)) name GROUP BY relation, unique_key";

typedef struct Watch
{
	Session *session;
	Milliseconds interval;
	Milliseconds duration;
	char *view;
	char *query;
	long first; /* rows scrolled past */
	int page;
	PGresult *shown; /* up to a page, and one row more */
	Buffer frame;
} Watch;

static void
plan(Watch *watch, const char *view)
{
	Connection *control = &watch->session->control;
	const Options *options = control->options;

	if (!TRY_SQL(control, plan_query, view, options->columns, options->filter))
		diagnose_unreadable(control, &options->views);
	if (PQntuples(control->result) != 1)
		usage_error("watch shows one view at a time");
	free(watch->view);
	free(watch->query);
	watch->view = copy_string(PQgetvalue(control->result, 0, 0));
	watch->query = copy_string(PQgetvalue(control->result, 0, 1));
}

/* The caller takes over the result. */
static PGresult *
read_page(Watch *watch)
{
	Connection *control = &watch->session->control;
	char limit[16];
	char offset[24];
	PGresult *rows;

	snprintf(limit, sizeof(limit), "%d", watch->page + 1);
	snprintf(offset, sizeof(offset), "%ld", watch->first);
	rows = RUN_SQL(control, connection_format(control, "%s LIMIT $1 OFFSET $2", watch->query),
				   limit, offset);
	control->result = NULL;
	return rows;
}

static bool
is_same(const PGresult *a, const PGresult *b)
{
	if (b == NULL || PQntuples(a) != PQntuples(b) || PQnfields(a) != PQnfields(b))
		return false;
	for (int row = 0; row < PQntuples(a); row++)
		for (int i = 0; i < PQnfields(a); i++)
			if (strcmp(PQgetvalue(a, row, i), PQgetvalue(b, row, i)) != 0)
				return false;
	return true;
}

static void
draw(Watch *watch, const Screen *screen, const PGresult *rows)
{
	Buffer *frame = &watch->frame;
	bool more = PQntuples(rows) > watch->page;
	int count = more ? watch->page : PQntuples(rows);
	time_t now = time(NULL);
	char clock[16];

	strftime(clock, sizeof(clock), "%H:%M:%S", localtime(&now));
	buffer_reset(frame);
	grid_append_text(frame, watch->view, screen->columns);
	buffer_printf(frame, " at %s\n", clock);
	grid_append(frame, screen, rows, count, watch->shown);

	if (more || watch->first > 0)
		buffer_printf(frame, "(rows %ld to %ld%s)", watch->first + 1, watch->first + count,
					  more ? ", and more" : "");
	else
		buffer_printf(frame, count == 1 ? "(%d row)" : "(%d rows)", count);
	if (screen->is_terminal)
		buffer_append_string(frame,
							 more || watch->first > 0 ? "  arrows scroll, q quits" : "  q quits");
	terminal_show(frame);
}

static void
refresh(Watch *watch)
{
	Screen screen = terminal_screen();
	PGresult *rows;

	watch->page = screen.lines > OTHER_LINES ? screen.lines - OTHER_LINES : 1;
	while (PQntuples(rows = read_page(watch)) == 0 && watch->first > 0)
	{
		PQclear(rows);
		watch->first = watch->first > watch->page ? watch->first - watch->page : 0;
	}
	if (screen.is_terminal || !is_same(rows, watch->shown))
		draw(watch, &screen, rows);
	PQclear(watch->shown);
	watch->shown = rows;
}

/* Returns false to quit. */
static bool
obey_keys(Watch *watch)
{
	bool more = PQntuples(watch->shown) > watch->page;
	long first = watch->first;
	Key key;

	while ((key = terminal_read_key()) != KEY_NONE)
	{
		if (key == KEY_QUIT)
			return false;
		if (key == KEY_HOME)
			first = 0;
		else if (key == KEY_UP || key == KEY_PAGE_UP)
			first -= key == KEY_UP ? 1 : watch->page;
		else if (more)
			first += key == KEY_DOWN ? 1 : watch->page;
		if (first < 0)
			first = 0;
	}

	/* Rows that scroll into sight have not changed. */
	if (first != watch->first)
	{
		PQclear(watch->shown);
		watch->shown = NULL;
	}
	watch->first = first;
	return true;
}

static void
connect_and_watch(void *arg)
{
	Watch *watch = arg;
	Session *session = watch->session;
	const Options *options = session->options;

	connection_open(&session->control);
	require_extension(&session->control);
	session->sweep = options->query != NULL;
	plan(watch,
		 session->sweep ? query_view_acquire(&session->control, false) : options->views.items[0]);
	session_established(session);
	if (session->deadline == NEVER && watch->duration != NEVER)
		session->deadline = clock_now() + watch->duration;

	do
	{
		Milliseconds start = clock_now();
		Milliseconds pause;

		if (stdout_is_deserted())
			exit_on_broken_pipe();
		refresh(watch);
		pause = (clock_now() - start + 1) * READING_SHARE;
		pause = pause > watch->interval ? pause : watch->interval;
		events_wait(terminal_keyboard(), -1, -1,
					start + pause < session->deadline ? start + pause : session->deadline);
	} while (obey_keys(watch) && clock_now() < session->deadline);
}

void
watch_command(Options *options)
{
	static Watch watch;

	for (int i = 0; i < options->arguments.count; i++)
	{
		if (i > 0)
			usage_error("too many command-line arguments (first is \"%s\")",
						options->arguments.items[i]);
		list_free(&options->views);
		list_append(&options->views, options->arguments.items[i]);
	}
	check_query_options(options);
	if (options->query == NULL && options->views.count != 1)
		usage_error("watch needs one view, or --query");

	watch.duration = parse_duration("--duration", options->duration);
	watch.interval = parse_duration("--interval", options->interval != NULL ? options->interval
																			: DEFAULT_INTERVAL);
	watch.session = session_create(options);
	atexit(terminal_leave);
	session_exit_unless_done(session_run(watch.session, connect_and_watch, &watch));
}
