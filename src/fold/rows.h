/*
 * rows.h
 *	  Rows that have been added or removed, kept so that a query can read them.
 */
#ifndef FOLD_ROWS_H
#define FOLD_ROWS_H

#include "executor/tuptable.h"
#include "utils/tuplestore.h"

#include "query/select.h"

/* For columns that no input has. */
#define ROWS_EXTRA_VARNO PG_INT32_MAX

/* The sign is 1 for an added row and -1 for a removed one.  The values last only for the call. */
typedef void (*RowSink)(const Datum *values, const bool *nulls, int sign, void *arg);

typedef struct SignedRows
{
	TupleDesc desc; /* the columns, and then the sign */
	Tuplestorestate *store;
	int64 added;
	int64 removed;

	Datum *values;
	bool *nulls;
} SignedRows;

extern int rows_kilobytes(void);
extern SignedRows *rows_create(List *columns);
extern void rows_destroy(SignedRows *rows);
extern void rows_clear(SignedRows *rows);
extern void rows_add(const Datum *values, const bool *nulls, int sign, void *arg);
extern void rows_add_numbered(const Datum *values, const bool *nulls, int sign, void *arg);
extern void rows_cancel(SignedRows *rows);
extern void rows_replay(SignedRows *rows, RowSink sink, void *arg);
extern Query *rows_select(SignedRows *rows, QueryEnvironment *environment);

static inline int64
rows_count(const SignedRows *rows)
{
	return rows->added + rows->removed;
}

#endif
