/*
 * request.h
 *	  What the options mean for a stream.
 */
#ifndef FOLD_CLIENT_REQUEST_H
#define FOLD_CLIENT_REQUEST_H

#include <jansson.h>

#include "client/connection.h"

typedef enum Start
{
	START_ANYHOW, /* from the slot's position if there is one, else with history */
	START_HISTORY,
	START_OFFSET,
	START_NOW,
} Start;

typedef enum GapAction
{
	GAP_STOP,
	GAP_RELOAD,
	GAP_CONTINUE,
} GapAction;

typedef struct Request
{
	const Options *options;
	Start start;
	const char *since; /* the first bucket of history, or NULL */
	Milliseconds duration;
	GapAction on_gap;
	bool debezium;

	/* Set by request_describe(). */
	StringList plugin; /* the plugin's options: name, value, name, value... */
	json_t *relations; /* as in sink.h */
} Request;

extern Request request_parse(const Options *options);
extern void request_describe(Request *request, Connection *control, const char *query_view);
extern void request_append_array(const Request *request, Connection *connection);
extern uint32_t request_fingerprint(const Request *request);

extern Milliseconds parse_duration(const char *option, const char *text);
extern void check_query_options(const Options *options);

static inline const char *
text_field(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}

#endif
