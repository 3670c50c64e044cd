/*
 * connection.h
 *	  Connections to the server.  Every wait answers signals, and a lost connection abandons the
 *	  attempt.
 */
#ifndef FOLD_CLIENT_CONNECTION_H
#define FOLD_CLIENT_CONNECTION_H

#include <libpq-fe.h>

#include "client/attempt.h"
#include "client/options.h"

/* The first halves of our advisory locks' keys: "fol" and a number. */
#define LOCK_SLOT "1718578177"
#define LOCK_QUERY_VIEW "1718578178"

typedef struct Connection
{
	const Options *options;
	bool replication; /* takes only statements without parameters */
	PGconn *pg;
	PGresult *result; /* of the last statement */
	Buffer sql;
	const char *if_slow; /* to say if the next statement takes long */
} Connection;

extern void connection_open(Connection *connection);
extern void connection_close(Connection *connection);
extern _Noreturn void connection_lost(Connection *connection);
extern bool connection_is_alive(Connection *connection);

/* These take a statement and its parameters, if any.  One reports an error and abandons. */
#define TRY_SQL(connection, ...) connection_try(connection, WITH_COUNT(__VA_ARGS__))
#define RUN_SQL(connection, ...) connection_run(connection, WITH_COUNT(__VA_ARGS__))
#define WITH_COUNT(...)                                                                            \
	(const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)

extern bool connection_try(Connection *connection, const char *const *strings, int count);
extern PGresult *connection_run(Connection *connection, const char *const *strings, int count);
extern bool connection_collect(Connection *connection);

/* Statements are put together in "sql". */
extern const char *connection_format(Connection *connection, const char *format, ...)
	PRINTF_LIKE(2);
extern void connection_append_literal(Connection *connection, const char *text);

extern bool connection_error_is(const Connection *connection, const char *sqlstate);
extern void connection_report_error(const Connection *connection);
extern _Noreturn void connection_fail(const Connection *connection);

static inline bool
result_is_true(const PGresult *result, int row, int column)
{
	return PQgetvalue(result, row, column)[0] == 't';
}

#endif
