/*
 * avro_format.h
 *	  Records in Avro, in Confluent's wire format.
 */
#ifndef FOLD_CLIENT_AVRO_FORMAT_H
#define FOLD_CLIENT_AVRO_FORMAT_H

#include "client/kafka_route.h"

typedef struct AvroFormat AvroFormat;

extern AvroFormat *avro_format_open(const Options *options);
extern void avro_format_close(AvroFormat *format, Route *routes);

/* The route's columns may have changed. */
extern void avro_format_describe(AvroFormat *format, Route *route);

/* Wait for the registry's first answer, and exit if there is none. */
extern void avro_format_check(AvroFormat *format, Route *route);

/*
 * Replace JSON with its encoding, which is valid until the function's next call.  These return
 * false while they wait for the registry.
 */
extern bool avro_format_key(AvroFormat *format, Route *route, Slice *key);
extern bool avro_format_value(AvroFormat *format, Route *route, Slice *message);

#endif
