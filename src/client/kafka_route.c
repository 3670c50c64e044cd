/*
 * kafka_route.c
 *	  Which topic a relation's rows go to, and under which keys.
 */
#include <inttypes.h>
#include <string.h>

#include "client/kafka_route.h"

#define MAX_TOPIC_LENGTH 249
#define SPACE " \t\r\n"
#define TOPIC_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* Split SQL names at a separator, as the server does.  Returns false if they are malformed. */
static bool
split_names(const char *text, char separator, StringList *names)
{
	Buffer name = {0};
	bool valid;

	do
	{
		bool quoted = false;

		buffer_reset(&name);
		text += strspn(text, SPACE);
		for (; *text != '\0' && (quoted || (*text != separator && !strchr(SPACE, *text))); text++)
		{
			bool upper = !quoted && *text >= 'A' && *text <= 'Z';

			if (*text != '"')
				buffer_append(&name, &(char){upper ? *text - 'A' + 'a' : *text}, 1);
			else if (quoted && text[1] == '"')
				buffer_append(&name, text++, 1);
			else
				quoted = !quoted;
		}
		text += strspn(text, SPACE);
		valid = name.length > 0 && !quoted && (*text == separator || *text == '\0');
		if (valid)
			list_append(names, name.data);
	} while (valid && *text++ != '\0');
	buffer_free(&name);
	return valid;
}

static bool
skip(const char **text, const char *prefix)
{
	if (strncmp(*text, prefix, strlen(prefix)) != 0)
		return false;
	*text += strlen(prefix);
	return true;
}

/* Cut a name that is too long for Kafka, and keep it distinct with a hash (FNV-1a). */
static void
shorten(Buffer *topic)
{
	uint32_t hash = 2166136261U;

	for (size_t i = 0; i < topic->length; i++)
		hash = (hash ^ (unsigned char) topic->data[i]) * 16777619U;
	topic->length = MAX_TOPIC_LENGTH - strlen("-12345678");
	buffer_printf(topic, "-%08" PRIx32, hash);
}

static char *
expand_topic(const char *pattern, const char *schema, const char *name)
{
	Buffer topic = {0};

	for (const char *at = pattern; *at != '\0';)
	{
		if (skip(&at, "${view}") || skip(&at, "${table}"))
		{
			append_escaped(&topic, schema, "_-");
			buffer_append_string(&topic, ".");
			append_escaped(&topic, name, "_-");
		}
		else if (skip(&at, "${schema}"))
			append_escaped(&topic, schema, "_-");
		else if (skip(&at, "${name}"))
			append_escaped(&topic, name, "_-");
		else if (strchr(TOPIC_CHARACTERS, *at) != NULL)
			buffer_append(&topic, at++, 1);
		else
		{
			log_error("invalid topic \"%s\", at \"%s\"", pattern, at);
			log_hint("Use ASCII letters, digits, \".\", \"_\", \"-\", ${view}, ${table}, ${schema} "
					 "and ${name}.");
			exit(EXIT_FAILURE);
		}
	}
	if (topic.length == 0 || strcmp(pattern, ".") == 0 || strcmp(pattern, "..") == 0 ||
		strlen(pattern) > MAX_TOPIC_LENGTH)
		usage_error("invalid topic \"%s\"", pattern);
	if (topic.length > MAX_TOPIC_LENGTH)
		shorten(&topic);
	return topic.data;
}

static bool
list_has(const StringList *list, int count, const char *text)
{
	for (int i = 0; i < count; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return false;
}

static bool
lists_equal(const StringList *a, const StringList *b)
{
	bool equal = a->count == b->count;

	for (int i = 0; i < a->count && equal; i++)
		equal = strcmp(a->items[i], b->items[i]) == 0;
	return equal;
}

Router
router_create(const Options *options)
{
	Router router = {.topic_template = options->topic != NULL ? options->topic : "${view}"};
	StringList *key = &router.chosen_key;

	free(expand_topic(router.topic_template, "any", "any"));

	if (options->key != NULL && !split_names(options->key, ',', key))
		usage_error("--key must be a list of column names, not \"%s\"", options->key);
	for (int i = 0; i < key->count; i++)
		if (list_has(key, i, key->items[i]))
			usage_error("--key names column \"%s\" twice", key->items[i]);

	if (options->tombstones == NULL || strcmp(options->tombstones, "auto") == 0)
		router.tombstones = TOMBSTONES_AUTO;
	else if (strcmp(options->tombstones, "on") == 0)
		router.tombstones = TOMBSTONES_ON;
	else if (strcmp(options->tombstones, "off") == 0)
		router.tombstones = TOMBSTONES_OFF;
	else
		usage_error("--tombstones must be auto, on or off, not \"%s\"", options->tombstones);
	return router;
}

/* Creates the route if there is none. */
Route *
router_find(Router *router, const char *relation)
{
	StringList names = {0};
	Route *route;

	for (route = router->routes; route != NULL; route = route->next)
		if (strcmp(route->relation, relation) == 0)
			return route;

	if (!split_names(relation, '.', &names) || names.count != 2)
		fatal("the server sent an invalid relation name: %s", relation);
	route = allocate(sizeof(Route));
	route->relation = copy_string(relation);
	route->schema = copy_string(names.items[0]);
	route->name = copy_string(names.items[1]);
	route->topic = expand_topic(router->topic_template, route->schema, route->name);
	route->tombstones = router->tombstones != TOMBSTONES_OFF;
	list_free(&names);

	/* A key does not say whose it is, so one relation's tombstone would delete another's row. */
	for (Route *other = router->routes; other != NULL && route->tombstones; other = other->next)
	{
		if (strcmp(other->topic, route->topic) != 0)
			continue;
		log_error("%s and %s would share the keys of topic \"%s\"", other->relation, relation,
				  route->topic);
		log_hint("Put ${view} in --topic, or use --tombstones=off.");
		exit(EXIT_FAILURE);
	}
	route->next = router->routes;
	router->routes = route;
	return route;
}

static const char *
column_name(json_t *column)
{
	return json_string_value(json_object_get(column, "name"));
}

static bool
in_key(json_t *column)
{
	return json_is_true(json_object_get(column, "in_key"));
}

json_t *
route_column(const Route *route, const char *name)
{
	for (size_t i = 0; i < json_array_size(route->columns); i++)
		if (strcmp(column_name(json_array_get(route->columns, i)), name) == 0)
			return json_array_get(route->columns, i);
	return NULL;
}

static _Noreturn void
refuse_partial_rows(const Route *route, const char *column)
{
	log_error("cannot key %s by column \"%s\", whose old values are not logged", route->relation,
			  column);
	log_hint("Run ALTER TABLE %s REPLICA IDENTITY FULL.", route->relation);
	exit(EXIT_FAILURE);
}

static void
check_chosen_column(const Route *route, const char *name, json_t *description)
{
	json_t *column = route_column(route, name);

	if (column == NULL)
	{
		log_error("--key names column \"%s\", which is not in the stream of %s", name,
				  route->relation);
		log_hint("The column must exist, and be in --columns unless it is part of the row's key.");
		exit(EXIT_FAILURE);
	}
	if (!in_key(column) && json_is_false(json_object_get(description, "whole_rows")))
		refuse_partial_rows(route, name);
}

void
router_describe(const Router *router, Route *route, json_t *description)
{
	const StringList *chosen = &router->chosen_key;
	bool unique = json_is_true(json_object_get(description, "unique_key"));
	bool known = route->columns != NULL;
	StringList earlier = route->key;

	json_decref(route->columns);
	route->columns = json_incref(json_object_get(description, "columns"));
	route->chosen_key = chosen->count > 0;
	route->key = (StringList){0};

	for (int i = 0; i < chosen->count; i++)
	{
		check_chosen_column(route, chosen->items[i], description);
		list_append(&route->key, chosen->items[i]);
	}
	for (size_t i = 0; i < json_array_size(route->columns); i++)
	{
		json_t *column = json_array_get(route->columns, i);

		if (in_key(column) && !route->chosen_key)
			list_append(&route->key, column_name(column));
		else if (in_key(column))
			unique &= list_has(chosen, chosen->count, column_name(column));
	}
	if (known && route->tombstones && !lists_equal(&earlier, &route->key))
	{
		log_warning("the key of %s has changed, so no tombstone will match its earlier records",
					route->relation);
		log_hint("Start again with --from=begin, which clears topic \"%s\" first.", route->topic);
	}
	list_free(&earlier);

	if (router->tombstones != TOMBSTONES_AUTO)
		return;
	if (route->tombstones && !unique)
	{
		log_warning("rows of %s may share a key, so deletes are sent in full, not as tombstones",
					route->relation);
		log_hint("Do not compact topic \"%s\". If the key is unique, use --tombstones=on.",
				 route->topic);
	}
	route->tombstones = unique;
}

/* A record's key as a JSON object, from a message's "key" and its old or new row. */
Slice
route_key(const Route *route, Slice key, Slice row, Buffer *space)
{
	if (!route->chosen_key)
		return key;
	buffer_reset(space);
	for (int i = 0; i < route->key.count; i++)
	{
		Member member = member_named(key, route->key.items[i]);

		if (member.name.data == NULL)
			member = member_named(row, route->key.items[i]);
		if (member.name.data == NULL)
			refuse_partial_rows(route, route->key.items[i]);
		append_member(space, member);
	}
	buffer_append_string(space, "}");
	return slice_of_buffer(space);
}

void
router_free(Router *router)
{
	while (router->routes != NULL)
	{
		Route *route = router->routes;

		router->routes = route->next;
		free(route->relation);
		free(route->schema);
		free(route->name);
		free(route->topic);
		json_decref(route->columns);
		list_free(&route->key);
		free(route);
	}
	list_free(&router->chosen_key);
}
