/*
 * value.h
 *	  SQL values as JSON.
 */
#ifndef FOLD_STREAM_VALUE_H
#define FOLD_STREAM_VALUE_H

#include "fmgr.h"
#include "lib/stringinfo.h"

typedef struct ValueWriter ValueWriter;
typedef void (*ValueWrite)(StringInfo out, Datum value, ValueWriter *writer);

struct ValueWriter
{
	ValueWrite write;
	const char *encoding; /* its name in the manual; for an array, the element's */
	bool needs_settings;  /* only to be used after value_pin_settings */
	Oid type;			  /* with domains resolved */
	int32 typmod;
	int16 typlen;
	bool typbyval;
	char typalign;
	FmgrInfo output;
	ValueWriter *element; /* NULL unless it is an array */
};

extern ValueWriter *value_writer(Oid type, int32 typmod);
extern int value_pin_settings(void);

extern void json_put_string(StringInfo out, const char *string);
extern void json_put_integer(StringInfo out, int64 number);
extern void json_put_time(StringInfo out, int64 timestamptz);

/* The server's own are not inlined, and a row calls these dozens of times. */
static inline char *
json_reserve(StringInfo out, int length)
{
	if (unlikely(length >= out->maxlen - out->len))
		enlargeStringInfo(out, length);
	return out->data + out->len;
}

/* Leaves the buffer without a terminating zero. */
static inline void
json_put(StringInfo out, const char *bytes, int length)
{
	memcpy(json_reserve(out, length), bytes, length);
	out->len += length;
}

#define json_put_literal(out, literal) json_put(out, "" literal, sizeof(literal) - 1)

static inline void
json_put_bool(StringInfo out, bool value)
{
	if (value)
		json_put_literal(out, "true");
	else
		json_put_literal(out, "false");
}

#endif
