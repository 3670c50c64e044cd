/*
 * ledger.h
 *	  What the workers have learnt of each task.
 */
#ifndef FOLD_LEDGER_H
#define FOLD_LEDGER_H

#include "datatype/timestamp.h"

/* In place of a view, for when to measure a log's backlog or survey a family again. */
#define LEDGER_BACKLOG (-2)
#define LEDGER_SURVEY (-3)

typedef struct Record
{
	Oid database;
	int log;
	int view;
	bool hurried;		   /* has somebody been waiting for it? */
	bool fruitless;		   /* did the last attempt fold and build nothing? */
	bool untidy;		   /* has it run since its relations were last shrunk? */
	int32 garbage;		   /* dead rows since the last vacuum */
	TimestampTz clear_at;  /* nothing now pending had been committed by then; 0 if unknown */
	TimestampTz due_since; /* for work with no deadline; 0 if none is due */
	TimestampTz began_at;  /* the last attempt */
	TimestampTz ended_at;
	int64 duration; /* recent ones took up to this long; 0 if unknown */
	int64 backoff;
	TimestampTz not_before;
	TimestampTz tidy_not_before;
} Record;

extern Record ledger_get(int log, int view);
extern void ledger_put(const Record *record);

#endif
