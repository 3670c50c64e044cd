/*
 * description.h
 *	  Writing the JSON that describes a state.
 *
 * Like state/seam.h, this is supplied by the server or by a program that stands in for it.  A key
 * is NULL inside an array.
 */
#ifndef FOLD_DESCRIPTION_H
#define FOLD_DESCRIPTION_H

typedef struct StringInfoData Description;

extern void describe_null(Description *description, const char *key);
extern void describe_integer(Description *description, const char *key, int64 value);
extern void describe_string(Description *description, const char *key, const char *value);

/* A number that is already written as JSON has it. */
extern void describe_number(Description *description, const char *key, const char *digits);

/* Infinities and NaN become strings, as they do in to_jsonb(). */
extern void describe_float(Description *description, const char *key, double value);

/* Microseconds since 2000, shown in UTC. */
extern void describe_timestamp(Description *description, const char *key, int64 value);

/* A timestamp with no zone, and days since 2000. */
extern void describe_local_timestamp(Description *description, const char *key, int64 value);
extern void describe_date(Description *description, const char *key, int32 value);

extern void describe_begin_array(Description *description, const char *key);
extern void describe_end_array(Description *description);
extern void describe_begin_object(Description *description, const char *key);
extern void describe_end_object(Description *description);

#endif
