/*
 * trust.h
 *	  Which buckets of a view can be answered from its store and log.
 */
#ifndef FOLD_TRUST_H
#define FOLD_TRUST_H

#include "access/attnum.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "catalog/spans.h"

/* Every row concerned has a value in this span in this column of the source. */
typedef struct ColumnBound
{
	AttrNumber column;
	Span values;
} ColumnBound;

/* Rows of a log's table have changed without being logged. */
typedef struct Withdrawal
{
	int log;
	List *bounds; /* if NIL, nothing of the view is to be trusted */
} Withdrawal;

typedef struct Trust
{
	SpanSet granted;   /* buckets, as of the last fold */
	List *withdrawals; /* since then */
	List *retirements; /* Withdrawals too, for the partitions emptied since the snapshot */
	int64 first_kept;  /* goes with the grant; see fold/expiry.c */
} Trust;

extern void trust_create(int view, List *logs, List *lower_views, Oid owner);
extern Trust trust_read(int view, Snapshot snapshot);
extern void trust_narrow(int view, Snapshot snapshot, Span buckets);
extern bool trust_await_withdrawals(int view, Snapshot snapshot);
extern void trust_write(int view, Snapshot snapshot, SpanSet granted, int64 first_kept);
extern void trust_withdraw(int view);
extern void trust_note_retirement(int log, List *bounds);
extern void trust_pass_on_retirements(int from, int to);
extern void trust_withdraw_all_views(int log, List *bounds);

static inline bool
trust_is_complete(const Trust *trust)
{
	return spans_are_all(trust->granted) && trust->withdrawals == NIL;
}

#endif
