/*
 * kafka_route.h
 *	  Which topic a relation's rows go to, and under which keys.
 */
#ifndef FOLD_CLIENT_KAFKA_ROUTE_H
#define FOLD_CLIENT_KAFKA_ROUTE_H

#include <jansson.h>

#include "client/kafka_json.h"
#include "client/options.h"

typedef enum Tombstones
{
	TOMBSTONES_AUTO, /* where a key is known to stand for one row */
	TOMBSTONES_ON,
	TOMBSTONES_OFF,
} Tombstones;

typedef struct Route
{
	struct Route *next;
	char *relation; /* as in messages */
	char *schema;
	char *name;
	char *topic;
	json_t *columns; /* as the server describes them; NULL until it has */
	StringList key;	 /* the columns of a record's key */
	bool chosen_key; /* they are not simply the row's key */
	bool tombstones;
	struct AvroRoute *avro;
} Route;

typedef struct Router
{
	const char *topic_template;
	StringList chosen_key;
	Tombstones tombstones;
	Route *routes;
} Router;

extern Router router_create(const Options *options);
extern Route *router_find(Router *router, const char *relation);
extern void router_describe(const Router *router, Route *route, json_t *description);
extern void router_free(Router *router);

extern json_t *route_column(const Route *route, const char *name);
extern Slice route_key(const Route *route, Slice key, Slice row, Buffer *space);

#endif
