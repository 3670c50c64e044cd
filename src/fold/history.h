/*
 * history.h
 *	  Writing and reading the states of a view's retired rows.
 */
#ifndef FOLD_HISTORY_H
#define FOLD_HISTORY_H

#include "utils/snapshot.h"

#include "catalog/datarel.h"
#include "fold/groups.h"
#include "fold/history_table.h"

/* The keys, and then each partial's encoded state, which is null where there is none to merge. */
typedef void (*HistoryVisitor)(const Datum *values, const bool *nulls, void *arg);

typedef struct History
{
	int view;
	const ViewPlan *plan;
	DataRel *data;
	MemoryContext scratch; /* for one group or row */

	/* A row in the order of history_columns, and where the table has each of those. */
	int ncolumns;
	Datum *values;
	bool *nulls;
	int *places;
	TupleTableSlot *slot;

	int *columns;	/* the first of each partial's, or -1 */
	BagType *types; /* of those that list values */
} History;

extern History history_open(int view, const ViewPlan *plan, LOCKMODE lockmode);
extern void history_close(History *history);
extern bool history_is_indexed(const History *history);
extern int64 history_put(History *history, const GroupSet *set, const DeltaGroup *group,
						 bool count_only);
extern int64 history_count(History *history, Snapshot snapshot, SpanSet buckets);
extern void history_delete(History *history, Snapshot snapshot, SpanSet buckets);

extern void history_visit(int view, const ViewPlan *plan, Snapshot snapshot, SpanSet buckets,
						  HistoryVisitor visitor, void *arg);
extern Span history_buckets(int view, const ViewPlan *plan, Snapshot snapshot);

#endif
