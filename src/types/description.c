/*
 * description.c
 *	  Writing the JSON that describes a state.  No setting changes it.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "types/description.h"

static void
begin_value(StringInfo json, const char *key)
{
	if (json->len > 0 && strchr("[{", json->data[json->len - 1]) == NULL)
		appendStringInfoString(json, ", ");
	if (key != NULL)
	{
		escape_json(json, key);
		appendStringInfoString(json, ": ");
	}
}

void
describe_null(Description *description, const char *key)
{
	begin_value(description, key);
	appendStringInfoString(description, "null");
}

void
describe_integer(Description *description, const char *key, int64 value)
{
	begin_value(description, key);
	appendStringInfo(description, INT64_FORMAT, value);
}

void
describe_string(Description *description, const char *key, const char *value)
{
	begin_value(description, key);
	escape_json(description, value);
}

void
describe_number(Description *description, const char *key, const char *digits)
{
	begin_value(description, key);
	appendStringInfoString(description, digits);
}

void
describe_float(Description *description, const char *key, double value)
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];

	double_to_shortest_decimal_buf(value, digits);
	begin_value(description, key);
	if (isfinite(value))
		appendStringInfoString(description, digits);
	else
		escape_json(description, digits);
}

void
describe_timestamp(Description *description, const char *key, int64 value)
{
	const int utc = 0;

	describe_string(description, key,
					JsonEncodeDateTime(NULL, TimestampTzGetDatum(value), TIMESTAMPTZOID, &utc));
}

void
describe_local_timestamp(Description *description, const char *key, int64 value)
{
	describe_string(description, key,
					JsonEncodeDateTime(NULL, TimestampGetDatum(value), TIMESTAMPOID, NULL));
}

void
describe_date(Description *description, const char *key, int32 value)
{
	describe_string(description, key,
					JsonEncodeDateTime(NULL, Int32GetDatum(value), DATEOID, NULL));
}

void
describe_begin_array(Description *description, const char *key)
{
	begin_value(description, key);
	appendStringInfoChar(description, '[');
}

void
describe_end_array(Description *description)
{
	appendStringInfoChar(description, ']');
}

void
describe_begin_object(Description *description, const char *key)
{
	begin_value(description, key);
	appendStringInfoChar(description, '{');
}

void
describe_end_object(Description *description)
{
	appendStringInfoChar(description, '}');
}
