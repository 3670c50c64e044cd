/*
 * avro_schema.c
 *	  Avro records that are made of columns, and registered schemas.
 */
#include <arpa/inet.h>
#include <string.h>

#include "client/avro_schema.h"

#define HEADER_SIZE 5

void
append_avro_name(Buffer *buffer, const char *name)
{
	if (*name >= '0' && *name <= '9')
		buffer_printf(buffer, "_%02X", *name++);
	append_escaped(buffer, name, "_");
}

/* A column whose name is legal keeps it, even if another's escapes spell the same. */
static char *
field_name(const Route *route, const Shape *shape, const char *column)
{
	Buffer name = {0};

	append_avro_name(&name, column);
	for (bool taken = strcmp(name.data, column) != 0; taken;)
	{
		taken = route_column(route, name.data) != NULL;
		for (int i = 0; i < shape->count; i++)
			taken |= strcmp(shape->fields[i].name, name.data) == 0;
		if (taken)
			buffer_append_string(&name, "_");
	}
	return name.data;
}

void
shape_add(Shape *shape, const Route *route, json_t *column, bool wide)
{
	const char *name = json_string_value(json_object_get(column, "name"));
	Field field = {copy_string(name), field_name(route, shape, name), field_type_of(column)};

	field.type.wide = wide;
	shape->fields = reallocate(shape->fields, (shape->count + 1) * sizeof(Field));
	shape->fields[shape->count++] = field;
}

void
shape_clear(Shape *shape)
{
	for (int i = 0; i < shape->count; i++)
	{
		free(shape->fields[i].column);
		free(shape->fields[i].name);
	}
	free(shape->fields);
	*shape = (Shape){0};
}

json_t *
shape_schema(const Shape *shape, const char *name)
{
	json_t *fields = json_array();

	for (const Field *field = shape->fields; field < shape->fields + shape->count; field++)
	{
		const char *doc = strcmp(field->name, field->column) != 0 ? field->column : NULL;

		json_array_append_new(fields,
							  json_pack("{sssosnss*}", "name", field->name, "type",
										field_type_schema(field->type), "default", "doc", doc));
	}
	return json_pack("{ssssso}", "type", "record", "name", name, "fields", fields);
}

/* Returns a field that has to be wide, or NULL once the record is filled. */
const Field *
shape_fill(const Shape *shape, avro_value_t *record, Slice object)
{
	Slice rest = object;

	for (int i = 0; i < shape->count; i++)
	{
		const Field *field = &shape->fields[i];
		avro_value_t value;
		Member member;

		/* The orders are the same, unless the row is partial. */
		if (!next_member(&rest, &member) || !member_is(&member, field->column))
			member = member_named(object, field->column);
		avro_check(avro_value_get_by_index(record, i, &value, NULL));
		if (!field_set(&value, field->type, member.value))
			return field;
	}
	return NULL;
}

/* Takes over the definition. */
void
schema_build(Schema *schema, const char *space, json_t *definition)
{
	avro_schema_t parsed;

	json_object_set_new(definition, "namespace", json_string(space));
	if ((schema->text = json_dumps(definition, JSON_COMPACT)) == NULL)
		fatal("out of memory");
	json_decref(definition);
	avro_check(avro_schema_from_json_length(schema->text, strlen(schema->text), &parsed));
	schema->iface = avro_generic_class_from_schema(parsed);
	avro_check(schema->iface == NULL);
	avro_check(avro_generic_value_new(schema->iface, &schema->value));
	avro_schema_decref(parsed);
}

void
schema_clear(Schema *schema)
{
	if (schema->text == NULL)
		return;
	avro_value_decref(&schema->value);
	avro_value_iface_decref(schema->iface);
	free(schema->text);
	*schema = (Schema){0};
}

/* Returns false while it waits for the registry. */
bool
schema_register(Schema *schema, Registry *registry, const char *subject)
{
	if (!schema->has_id)
		schema->has_id = registry_id(registry, subject, schema->text, &schema->id);
	return schema->has_id;
}

/* In Confluent's wire format: a zero byte, the schema's id, and the data. */
Slice
schema_write(Schema *schema, Buffer *bytes)
{
	uint32_t id = htonl(schema->id);
	avro_writer_t writer;
	size_t size;

	avro_check(avro_value_sizeof(&schema->value, &size));
	bytes->length = HEADER_SIZE + size;
	if (bytes->capacity < bytes->length)
		bytes->data = reallocate(bytes->data, bytes->capacity = bytes->length);
	bytes->data[0] = 0;
	memcpy(bytes->data + 1, &id, sizeof(id));
	writer = avro_writer_memory(bytes->data + HEADER_SIZE, size);
	avro_check(writer == NULL);
	avro_check(avro_value_write(writer, &schema->value));
	avro_writer_free(writer);
	return slice_of_buffer(bytes);
}
