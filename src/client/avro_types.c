/*
 * avro_types.c
 *	  The Avro type of each kind of column, and its values.
 *
 * A field is a union of null and one type, which is what most consumers can map to a column.  Some
 * values, such as an infinite timestamp, do not fit that type.  A wide field has "string" as a
 * third branch, and holds them there as they are in JSON.
 */
#include <string.h>
#include <time.h>

#include "client/avro_types.h"

#define BRANCH_NULL 0
#define BRANCH_VALUE 1
#define BRANCH_STRING 2

#define SECONDS_PER_DAY 86400

typedef struct Encoding
{
	const char *name; /* the plugin's */
	const char *type;
	const char *logical_type;
	bool (*set)(avro_value_t *value, const Buffer *text); /* false if it does not fit */
} Encoding;

void
avro_check(int result)
{
	if (result != 0)
		fatal("could not encode Avro: %s", avro_strerror());
}

static bool
set_boolean(avro_value_t *value, const Buffer *text)
{
	avro_check(avro_value_set_boolean(value, strcmp(text->data, "true") == 0));
	return true;
}

static bool
set_int(avro_value_t *value, const Buffer *text)
{
	avro_check(avro_value_set_int(value, strtol(text->data, NULL, 10)));
	return true;
}

static bool
set_long(avro_value_t *value, const Buffer *text)
{
	avro_check(avro_value_set_long(value, strtoll(text->data, NULL, 10)));
	return true;
}

/* strtof and strtod know NaN and Infinity too. */
static bool
set_float(avro_value_t *value, const Buffer *text)
{
	avro_check(avro_value_set_float(value, strtof(text->data, NULL)));
	return true;
}

static bool
set_double(avro_value_t *value, const Buffer *text)
{
	avro_check(avro_value_set_double(value, strtod(text->data, NULL)));
	return true;
}

static bool
set_string(avro_value_t *value, const Buffer *text)
{
	avro_check(avro_value_set_string_len(value, text->data, text->length + 1));
	return true;
}

static bool
set_bytes(avro_value_t *value, const Buffer *text)
{
	static Buffer bytes;
	size_t prefix = strlen("\\x");

	buffer_reset(&bytes);
	buffer_append_string(&bytes, "");
	if (text->length < prefix ||
		!append_unhexed(&bytes, (Slice){text->data + prefix, text->length - prefix}))
		return false;
	avro_check(avro_value_set_bytes(value, bytes.data, bytes.length));
	return true;
}

/*
 * Read "text" as far as "layout" goes, and return the rest, or NULL.  This takes only the years 1
 * to 9999: many consumers' libraries fail on others.
 */
static const char *
read_seconds(const char *text, const char *layout, int64_t *seconds)
{
	struct tm fields = {0};
	const char *rest = strptime(text, layout, &fields);

	*seconds = timegm(&fields);
	return rest;
}

static bool
set_date(avro_value_t *value, const Buffer *text)
{
	int64_t seconds;
	const char *rest = read_seconds(text->data, "%Y-%m-%d", &seconds);

	if (rest == NULL || *rest != '\0')
		return false;
	avro_check(avro_value_set_int(value, seconds / SECONDS_PER_DAY));
	return true;
}

static bool
set_timestamp(avro_value_t *value, const Buffer *text)
{
	int64_t time;
	const char *rest = read_seconds(text->data, "%Y-%m-%dT%H:%M:%S", &time);

	if (rest == NULL)
		return false;
	rest += *rest == '.';
	for (int digit = 0; digit < 6; digit++)
		time = time * 10 + (*rest >= '0' && *rest <= '9' ? *rest++ - '0' : 0);
	if (*rest != '\0' && strcmp(rest, "+00:00") != 0)
		return false;
	avro_check(avro_value_set_long(value, time));
	return true;
}

/* The first serves for all others.  Avro's decimal has a fixed scale and no NaN, unlike numeric. */
static const Encoding encodings[] = {
	{"text", "string", NULL, set_string},
	{"boolean", "boolean", NULL, set_boolean},
	{"int32", "int", NULL, set_int},
	{"int64", "long", NULL, set_long},
	{"float32", "float", NULL, set_float},
	{"float64", "double", NULL, set_double},
	{"bytes", "bytes", NULL, set_bytes},
	{"date", "int", "date", set_date},
	{"timestamp", "long", "local-timestamp-micros", set_timestamp},
	{"timestamptz", "long", "timestamp-micros", set_timestamp},
};

/* From the server's description of a column. */
FieldType
field_type_of(json_t *column)
{
	const char *name = json_string_value(json_object_get(column, "encoding"));
	FieldType type = {encodings, json_is_true(json_object_get(column, "is_array"))};

	for (size_t i = 0; i < lengthof(encodings) && name != NULL; i++)
		if (strcmp(encodings[i].name, name) == 0)
			type.encoding = &encodings[i];
	return type;
}

json_t *
field_type_schema(FieldType type)
{
	const Encoding *encoding = type.encoding;
	json_t *schema =
		encoding->logical_type == NULL
			? json_string(encoding->type)
			: json_pack("{ssss}", "type", encoding->type, "logicalType", encoding->logical_type);

	if (type.is_array)
		schema = json_pack("{sss[so]}", "type", "array", "items", "null", schema);
	if (type.wide && (type.is_array || encoding->set != set_string))
		return json_pack("[sos]", "null", schema, "string");
	return json_pack("[so]", "null", schema);
}

bool
field_schema_is_wide(json_t *schema)
{
	return json_array_size(schema) > BRANCH_STRING;
}

avro_value_t
avro_branch(avro_value_t *value, int branch)
{
	avro_value_t chosen;

	avro_check(avro_value_set_branch(value, branch, &chosen));
	return chosen;
}

static const Buffer *
unquoted(Slice json)
{
	static Buffer text;

	buffer_reset(&text);
	append_unquoted(&text, json);
	return &text;
}

void
avro_set_text(avro_value_t *value, Slice json)
{
	set_string(value, unquoted(json));
}

/* Only an array of one dimension that starts at 1 fits. */
static bool
set_array(avro_value_t *array, const Encoding *encoding, Slice json)
{
	Slice element;

	if (json.data[0] != '[')
		return false;
	avro_check(avro_value_reset(array));
	while (next_element(&json, &element))
	{
		avro_value_t item;

		avro_check(avro_value_append(array, &item, NULL));
		if (element.data[0] == '[' || !field_set(&item, (FieldType){encoding}, element))
			return false;
	}
	return true;
}

/* Returns false if the value needs a wide field. */
bool
field_set(avro_value_t *field, FieldType type, Slice json)
{
	avro_value_t value = avro_branch(field, slice_is_null(json) ? BRANCH_NULL : BRANCH_VALUE);

	if (slice_is_null(json) || (type.is_array ? set_array(&value, type.encoding, json)
											  : type.encoding->set(&value, unquoted(json))))
		return true;
	if (!type.wide)
		return false;
	value = avro_branch(field, BRANCH_STRING);
	avro_set_text(&value, json);
	return true;
}
