/*
 * avro_types.h
 *	  The Avro type of each kind of column, and its values.
 */
#ifndef FOLD_CLIENT_AVRO_TYPES_H
#define FOLD_CLIENT_AVRO_TYPES_H

#include <avro.h>
#include <jansson.h>

#include "client/kafka_json.h"

typedef struct FieldType
{
	const struct Encoding *encoding;
	bool is_array;
	bool wide; /* also holds a string, for a value that does not fit */
} FieldType;

extern FieldType field_type_of(json_t *column);
extern json_t *field_type_schema(FieldType type);
extern bool field_schema_is_wide(json_t *schema);
extern bool field_set(avro_value_t *field, FieldType type, Slice json);

extern void avro_set_text(avro_value_t *value, Slice json);
extern avro_value_t avro_branch(avro_value_t *value, int branch);
extern void avro_check(int result);

#endif
