/*
 * memo.h
 *	  Joining many changed rows to the few that they match, without a query.
 */
#ifndef FOLD_MEMO_H
#define FOLD_MEMO_H

#include "utils/snapshot.h"

#include "fold/rows.h"

/* A join of changed rows to a side that has not changed. */
typedef struct MemoJoin
{
	List *vars;	   /* of the changed rows */
	Operand other; /* the present rows of the other side */
	List *on;
	bool pads; /* is a row with no match kept, as by a left join? */
	Snapshot snapshot;

	RowSink sink; /* for joined rows: "vars", and then the other side's */
	void *arg;
	SignedRows *rest; /* gains the changed rows that are left for the caller to join */
} MemoJoin;

typedef struct Memo Memo;

extern Memo *memo_create(const MemoJoin *join);
extern void memo_put(const Datum *values, const bool *nulls, int sign, void *arg);

#endif
