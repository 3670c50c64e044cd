/*
 * request.c
 *	  What the options mean for a stream.
 */
#include <string.h>

#include "client/diagnose.h"
#include "client/request.h"

#define MAX_SLOT_NAME 63

/* NULL means for ever.  The units are those of the server's settings, and "m" for "min". */
Milliseconds
parse_duration(const char *option, const char *text)
{
	static const struct
	{
		const char *name;
		double milliseconds;
	} units[] = {{"ms", 1},		{"", 1e3},	   {"s", 1e3},	  {"m", 60e3},
				 {"min", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
	const double century = 36525 * 86400e3;
	char *unit;
	double number;

	if (text == NULL)
		return NEVER;
	number = strtod(text, &unit);
	for (size_t i = 0; unit != text && i < lengthof(units); i++)
		if (strcmp(unit + strspn(unit, " "), units[i].name) == 0 && number >= 0 &&
			number * units[i].milliseconds <= century)
			return (Milliseconds) (number * units[i].milliseconds);
	usage_error("invalid value \"%s\" for %s: give a number and ms, s, min, h or d", text, option);
}

/* Returns which of three words was given, or zero if none.  The third may be NULL. */
static int
choose(const char *option, const char *given, const char *a, const char *b, const char *c)
{
	if (given == NULL || strcmp(given, a) == 0)
		return 0;
	if (strcmp(given, b) == 0)
		return 1;
	if (c == NULL)
		usage_error("invalid value \"%s\" for %s: give %s or %s", given, option, a, b);
	if (strcmp(given, c) != 0)
		usage_error("invalid value \"%s\" for %s: give %s, %s or %s", given, option, a, b, c);
	return 2;
}

void
check_query_options(const Options *options)
{
	if (options->query == NULL && (options->max_lag != NULL || options->close_after != NULL))
		usage_error("%s needs --query", options->max_lag != NULL ? "--max-lag" : "--close-after");
	if (options->query != NULL && options->views.count + options->tables.count > 0)
		usage_error("--query cannot be used with a view or a table");
}

static void
check_slot_options(const Options *options)
{
	const char *slot = options->slot;

	if (slot == NULL && (options->drop_slot || options->position_file != NULL))
		usage_error("%s needs --slot", options->drop_slot ? "--drop-slot" : "--position-file");
	if (slot != NULL && (slot[0] == '\0' || strlen(slot) > MAX_SLOT_NAME ||
						 slot[strspn(slot, "abcdefghijklmnopqrstuvwxyz0123456789_")] != '\0'))
		usage_error(
			"invalid slot name \"%s\": use up to %d lower case letters, digits and underscores",
			slot, MAX_SLOT_NAME);
}

Request
request_parse(const Options *options)
{
	Request request = {options};
	const char *from = options->from;

	if (options->arguments.count > 0)
		usage_error("too many command-line arguments (first is \"%s\")",
					options->arguments.items[0]);
	if (options->views.count + options->tables.count == 0 && options->query == NULL &&
		!options->drop_slot)
		usage_error("one of --view, --table and --query is required");
	check_query_options(options);
	check_slot_options(options);

	if (from == NULL)
		request.start = START_ANYHOW;
	else if (strcmp(from, "offset") == 0)
		request.start = START_OFFSET;
	else if (strcmp(from, "now") == 0)
		request.start = START_NOW;
	else
	{
		request.start = START_HISTORY;
		request.since = strcmp(from, "begin") == 0 ? NULL : from;
	}
	if (request.start == START_OFFSET && options->slot == NULL)
		usage_error("--from=offset needs --slot");

	request.duration = parse_duration("--duration", options->duration);
	request.on_gap = choose("--on-gap", options->on_gap, "stop", "reload", "continue");
	request.debezium = choose("--format", options->format, "json", "debezium", "avro") == 1;
	choose("--emit", options->emit, "changes", "final", NULL);
	return request;
}

static void
add_option(Request *request, const char *name, const char *value)
{
	if (value == NULL)
		return;
	list_append(&request->plugin, name);
	list_append(&request->plugin, value);
}

static void
add_names(Request *request, const char *option, const StringList *names)
{
	char *joined = list_join(names, ",");

	add_option(request, option, names->count > 0 ? joined : NULL);
	free(joined);
}

/* The plugin's options as an SQL array. */
void
request_append_array(const Request *request, Connection *connection)
{
	for (int i = 0; i < request->plugin.count; i++)
	{
		buffer_append_string(&connection->sql, i == 0 ? "ARRAY[" : ", ");
		connection_append_literal(connection, request->plugin.items[i]);
	}
	buffer_append_string(&connection->sql, "]");
}

static _Noreturn void
refuse(const Options *options, Connection *control)
{
	static StringList names;

	list_free(&names);
	for (int i = 0; i < options->views.count; i++)
		list_append(&names, options->views.items[i]);
	for (int i = 0; i < options->tables.count; i++)
		list_append(&names, options->tables.items[i]);
	diagnose_unreadable(control, &names);
}

/* A misspelt "offset" passes for a time, and must not get as far as replacing the slot. */
static void
check_since(const Request *request, Connection *control, const json_t *relation)
{
	const char *type = NULL;
	json_t *column;
	size_t i;

	json_array_foreach (json_object_get(relation, "columns"), i, column)
		if (json_is_true(json_object_get(column, "is_bucket")))
			type = text_field(column, "type");

	if (type != NULL &&
		TRY_SQL(control, connection_format(control, "SELECT $1::%s", type), request->since))
		return;
	log_error("invalid value \"%s\" for --from", request->since);
	if (type != NULL)
		log_hint("Give begin, offset, now, or a value of type %s.", type);
	else
		log_hint("Give begin, offset or now, since %s has no bucket.",
				 text_field(relation, "relation"));
	attempt_abandon(OUTCOME_FAILED);
}

/* Have the server check the request, and say what it will send. */
void
request_describe(Request *request, Connection *control, const char *query_view)
{
	const Options *options = request->options;

	list_free(&request->plugin);
	add_option(request, "version", "1");
	add_option(request, "view", query_view);
	add_names(request, "view", &options->views);
	add_names(request, "table", &options->tables);
	add_option(request, "filter", options->filter);
	add_option(request, "columns", options->columns);
	add_option(request, "emit", options->emit);
	add_option(request, "format", request->debezium ? "debezium" : NULL);
	add_option(request, "describe", options->kafka != NULL ? "true" : NULL);

	connection_format(
		control,
		"SELECT pg_catalog.json_agg(r ORDER BY place) FROM ("
		" SELECT relation, kind, unique_key, whole_rows, min(place) AS place,"
		"  (pg_catalog.parse_ident(relation))[1] AS schema,"
		"  (pg_catalog.parse_ident(relation))[2] AS name,"
		"  pg_catalog.json_agg(pg_catalog.json_build_object('name', column_name, 'in_key', in_key,"
		"   'in_row', in_row, 'is_bucket', is_bucket, 'type', type, 'encoding', encoding,"
		"   'is_array', is_array) ORDER BY place) AS columns"
		" FROM (SELECT *, ordinality AS place FROM fold.stream_describe(");
	request_append_array(request, control);
	buffer_append_string(&control->sql, ") WITH ORDINALITY) c GROUP BY 1, 2, 3, 4) r");
	if (!TRY_SQL(control, control->sql.data))
		refuse(options, control);

	json_decref(request->relations);
	request->relations = json_loads(PQgetvalue(control->result, 0, 0), 0, NULL);
	if (request->relations == NULL)
		request->relations = json_array();
	for (size_t i = 0; request->since != NULL && i < json_array_size(request->relations); i++)
		check_since(request, control, json_array_get(request->relations, i));
}

/* Of all that decides which rows a subscriber holds.  The order of relations does not. */
uint32_t
request_fingerprint(const Request *request)
{
	const Options *options = request->options;
	uint32_t sum = hash_string(options->filter != NULL ? options->filter : "");
	json_t *relation;
	size_t i;

	json_array_foreach (request->relations, i, relation)
		sum += hash_string(text_field(relation, "relation"));
	return sum + (options->emit != NULL && strcmp(options->emit, "final") == 0);
}
