/*
 * statement.h
 *	  Running a query given as text: read-only, with the caller's rights and snapshot.
 */
#ifndef FOLD_STATEMENT_H
#define FOLD_STATEMENT_H

#include "access/tupdesc.h"

typedef struct Statement
{
	const char *argument; /* the name of the argument that held it, for errors */
	char *text;			  /* one SELECT, with no semicolon */
	TupleDesc columns;	  /* the first is the key */
} Statement;

/* The keys whose rows are wanted, as text. */
typedef struct KeyList
{
	int count;
	char **keys;
} KeyList;

/* Called in a context that is reset after every row. */
typedef void (*RowCallback)(void *arg, const Datum *values, const bool *nulls);

extern Statement *statement_check(const char *argument, const char *text);

/* With domains looked through. */
extern Oid statement_type(const Statement *statement, int column);
extern void statement_wrong_type(const Statement *statement, int column, const char *hint)
	__attribute__((noreturn));
extern void statement_wrong_width(const Statement *statement, const char *hint)
	__attribute__((noreturn));

/* "only" may be NULL, for all the rows. */
extern void statement_run(const Statement *statement, const KeyList *only, RowCallback callback,
						  void *arg);

#endif
