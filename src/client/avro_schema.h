/*
 * avro_schema.h
 *	  Avro records that are made of columns, and registered schemas.
 */
#ifndef FOLD_CLIENT_AVRO_SCHEMA_H
#define FOLD_CLIENT_AVRO_SCHEMA_H

#include "client/avro_registry.h"
#include "client/avro_types.h"
#include "client/kafka_route.h"

typedef struct Field
{
	char *column;
	char *name;
	FieldType type;
} Field;

/* The fields of a record. */
typedef struct Shape
{
	Field *fields;
	int count;
} Shape;

typedef struct Schema
{
	char *text; /* NULL until it is built */
	avro_value_iface_t *iface;
	avro_value_t value; /* filled anew for each record */
	bool has_id;
	uint32_t id;
} Schema;

extern void append_avro_name(Buffer *buffer, const char *name);

extern void shape_add(Shape *shape, const Route *route, json_t *column, bool wide);
extern void shape_clear(Shape *shape);
extern json_t *shape_schema(const Shape *shape, const char *name);
extern const Field *shape_fill(const Shape *shape, avro_value_t *record, Slice object);

extern void schema_build(Schema *schema, const char *space, json_t *definition);
extern void schema_clear(Schema *schema);
extern bool schema_register(Schema *schema, Registry *registry, const char *subject);
extern Slice schema_write(Schema *schema, Buffer *bytes);

#endif
