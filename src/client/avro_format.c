/*
 * avro_format.c
 *	  Records in Avro, and the schemas that they need as a relation changes.
 *
 * Each version of a schema must be able to read the data of the one before, or the registry refuses
 * it.  So every field has a default, and a value's field that has been widened (see avro_types.c)
 * stays wide, which a later run learns from the registry.
 *
 * Equal keys must have equal bytes, id included.  So a key has the narrow schema whenever it fits,
 * and otherwise the one in which all fields are wide.
 */
#include <string.h>

#include "client/avro_format.h"
#include "client/avro_schema.h"
#include "client/events.h"

typedef struct AvroRoute
{
	char *space;
	char *key_subject;
	char *value_subject;
	json_t *columns; /* those that the shapes were made from */

	Shape narrow_key;
	Shape wide_key;
	Schema narrow_key_schema;
	Schema wide_key_schema;

	json_t *widened; /* the names of such fields, as an object; NULL until the registry has said */
	Shape row_key;
	Shape row;
	Schema value_schema;
} AvroRoute;

struct AvroFormat
{
	Registry *registry;
	Buffer key;
	Buffer value;
};

static char *
subject_of(const AvroFormat *format, const Route *route, const char *role, const char *record)
{
	char *full_name = format_string("%s.%s", route->avro->space, record);
	char *subject = registry_subject(format->registry, route->topic, role, full_name);

	free(full_name);
	return subject;
}

static AvroRoute *
avro_of(const AvroFormat *format, Route *route)
{
	Buffer space = {0};

	if (route->avro != NULL)
		return route->avro;
	buffer_append_string(&space, PROGRAM ".");
	append_avro_name(&space, route->schema);
	buffer_append_string(&space, ".");
	append_avro_name(&space, route->name);
	route->avro = allocate(sizeof(AvroRoute));
	route->avro->space = space.data;
	route->avro->key_subject = subject_of(format, route, "key", "Key");
	route->avro->value_subject = subject_of(format, route, "value", "Change");
	return route->avro;
}

static void
forget_columns(AvroRoute *avro)
{
	json_decref(avro->columns);
	shape_clear(&avro->narrow_key);
	shape_clear(&avro->wide_key);
	shape_clear(&avro->row_key);
	shape_clear(&avro->row);
	schema_clear(&avro->narrow_key_schema);
	schema_clear(&avro->wide_key_schema);
	schema_clear(&avro->value_schema);
}

void
avro_format_describe(AvroFormat *format, Route *route)
{
	AvroRoute *avro = avro_of(format, route);

	if (json_equal(avro->columns, route->columns))
		return;
	forget_columns(avro);
	avro->columns = json_incref(route->columns);
	for (int i = 0; i < route->key.count; i++)
	{
		shape_add(&avro->narrow_key, route, route_column(route, route->key.items[i]), false);
		shape_add(&avro->wide_key, route, route_column(route, route->key.items[i]), true);
	}
	for (size_t i = 0; i < json_array_size(route->columns); i++)
	{
		json_t *column = json_array_get(route->columns, i);

		if (json_is_true(json_object_get(column, "in_key")))
			shape_add(&avro->row_key, route, column, false);
		if (json_is_true(json_object_get(column, "in_row")))
			shape_add(&avro->row, route, column, false);
	}
}

bool
avro_format_key(AvroFormat *format, Route *route, Slice *key)
{
	AvroRoute *avro = avro_of(format, route);
	Schema *schema = &avro->narrow_key_schema;

	/* The narrow schema cannot be registered after the wide one. */
	if (schema->text == NULL)
		schema_build(schema, avro->space, shape_schema(&avro->narrow_key, "Key"));
	if (!schema_register(schema, format->registry, avro->key_subject))
		return false;

	if (shape_fill(&avro->narrow_key, &schema->value, *key) != NULL)
	{
		schema = &avro->wide_key_schema;
		if (schema->text == NULL)
			schema_build(schema, avro->space, shape_schema(&avro->wide_key, "Key"));
		if (!schema_register(schema, format->registry, avro->key_subject))
			return false;
		shape_fill(&avro->wide_key, &schema->value, *key);
	}
	*key = schema_write(schema, &format->key);
	return true;
}

/* Look through a schema, to any depth. */
static void
note_wide_fields(json_t *widened, json_t *schema)
{
	json_t *type = json_object_get(schema, "type");
	const char *name = json_string_value(json_object_get(schema, "name"));

	if (name != NULL && field_schema_is_wide(type))
		json_object_set_new(widened, name, json_true());
	for (size_t i = 0; i < json_array_size(schema); i++)
		note_wide_fields(widened, json_array_get(schema, i));
	if (json_is_object(schema))
	{
		note_wide_fields(widened, type);
		note_wide_fields(widened, json_object_get(schema, "fields"));
	}
}

static bool
recall_wide_fields(AvroFormat *format, AvroRoute *avro)
{
	json_t *latest;

	if (avro->widened != NULL)
		return true;
	if (!registry_latest(format->registry, avro->value_subject, &latest))
		return false;
	avro->widened = json_object();
	note_wide_fields(avro->widened, latest);
	json_decref(latest);
	return true;
}

void
avro_format_check(AvroFormat *format, Route *route)
{
	while (!recall_wide_fields(format, avro_of(format, route)))
	{
		if (stop_requested())
			fatal("stopped before the stream had begun");
		events_wait(-1, -1, -1, clock_now() + 10);
	}
}

static json_t *
widened_schema(Shape *shape, const char *name, json_t *widened)
{
	for (int i = 0; i < shape->count; i++)
		shape->fields[i].type.wide = json_object_get(widened, shape->fields[i].name) != NULL;
	return shape_schema(shape, name);
}

/* Takes over the type. */
static json_t *
optional(const char *name, json_t *type)
{
	return json_pack("{sss[so]sn}", "name", name, "type", "null", type, "default");
}

/* The same members as in JSON. */
static json_t *
change_schema(AvroRoute *avro)
{
	json_t *fields = json_array();

	json_array_append_new(fields, json_pack("{ssss}", "name", "op", "type", "string"));
	json_array_append_new(fields, json_pack("{ssss}", "name", "relation", "type", "string"));
	json_array_append_new(fields,
						  optional("key", widened_schema(&avro->row_key, "RowKey", avro->widened)));
	json_array_append_new(fields,
						  optional("old", widened_schema(&avro->row, "Row", avro->widened)));
	json_array_append_new(fields, optional("new", json_string("Row")));
	json_array_append_new(
		fields, optional("unchanged", json_pack("{ssss}", "type", "array", "items", "string")));
	json_array_append_new(fields, optional("correction", json_string("boolean")));
	json_array_append_new(fields, json_pack("{ssss}", "name", "pos", "type", "string"));
	return json_pack("{ssssso}", "type", "record", "name", "Change", "fields", fields);
}

static void
fill_names(avro_value_t *array, Slice names)
{
	Slice name;

	avro_check(avro_value_reset(array));
	while (next_element(&names, &name))
	{
		avro_value_t item;

		avro_check(avro_value_append(array, &item, NULL));
		avro_set_text(&item, name);
	}
}

/* Returns a field that has to be wide, or NULL once the value is filled. */
static const Field *
fill_change(AvroRoute *avro, Slice message)
{
	static const char *const optional_fields[] = {"key", "old", "new", "unchanged", "correction"};
	avro_value_t *change = &avro->value_schema.value;
	const Field *misfit = NULL;
	avro_value_t field;
	Member member;

	for (size_t i = 0; i < lengthof(optional_fields); i++)
	{
		avro_check(avro_value_get_by_name(change, optional_fields[i], &field, NULL));
		avro_branch(&field, 0);
	}
	while (misfit == NULL && next_member(&message, &member))
	{
		bool relation = member_is(&member, "view") || member_is(&member, "table");
		char name[16];

		snprintf(name, sizeof(name), "%.*s", (int) member.name.length - 2, member.name.data + 1);
		if (slice_is_null(member.value) ||
			avro_value_get_by_name(change, relation ? "relation" : name, &field, NULL) != 0)
			continue;
		if (avro_value_get_type(&field) == AVRO_UNION)
			field = avro_branch(&field, 1);

		if (avro_value_get_type(&field) == AVRO_STRING)
			avro_set_text(&field, member.value);
		else if (avro_value_get_type(&field) == AVRO_BOOLEAN)
			avro_check(avro_value_set_boolean(&field, slice_is(member.value, "true")));
		else if (avro_value_get_type(&field) == AVRO_ARRAY)
			fill_names(&field, member.value);
		else
			misfit = shape_fill(member_is(&member, "key") ? &avro->row_key : &avro->row, &field,
								member.value);
	}
	return misfit;
}

bool
avro_format_value(AvroFormat *format, Route *route, Slice *message)
{
	AvroRoute *avro = avro_of(format, route);
	Schema *schema = &avro->value_schema;

	if (!recall_wide_fields(format, avro))
		return false;
	for (;;)
	{
		const Field *misfit;

		if (schema->text == NULL)
			schema_build(schema, avro->space, change_schema(avro));
		if ((misfit = fill_change(avro, *message)) == NULL)
			break;
		log_info("column \"%s\" of %s has a value that its Avro type cannot hold, so the field "
				 "may now also be a string",
				 misfit->column, route->relation);
		json_object_set_new(avro->widened, misfit->name, json_true());
		schema_clear(schema);
	}
	if (!schema_register(schema, format->registry, avro->value_subject))
		return false;
	*message = schema_write(schema, &format->value);
	return true;
}

AvroFormat *
avro_format_open(const Options *options)
{
	AvroFormat *format = allocate(sizeof(AvroFormat));

	format->registry = registry_open(options);
	return format;
}

void
avro_format_close(AvroFormat *format, Route *routes)
{
	for (Route *route = routes; route != NULL; route = route->next)
	{
		if (route->avro == NULL)
			continue;
		forget_columns(route->avro);
		json_decref(route->avro->widened);
		free(route->avro->space);
		free(route->avro->key_subject);
		free(route->avro->value_subject);
		free(route->avro);
	}
	registry_close(format->registry);
	buffer_free(&format->key);
	buffer_free(&format->value);
	free(format);
}
