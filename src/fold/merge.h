/*
 * merge.h
 *	  Changes of groups and the store in, the groups' present rows out.
 */
#ifndef FOLD_MERGE_H
#define FOLD_MERGE_H

#include "fold/groups.h"
#include "fold/store.h"

typedef struct Merge
{
	GroupSet *changes;
	Store *store;
	Snapshot snapshot;
	const InputAccess *access;
	Finisher *finisher;
	SpanSet buckets;		 /* groups outside these are passed over */
	ExprState *key_filter;	 /* as are those that fail this, if it is not NULL */
	List *source_conditions; /* added to any query of the source */

	/* "stored" is NULL if the group is new, and "row" if it has no rows left. */
	void (*receive)(TupleTableSlot *stored, const Row *row, void *arg);
	void *arg;

	int64 recomputed; /* how many groups had to be read from the source */
} Merge;

extern void merge_changes(Merge *merge);
extern void merge_groups(Merge *merge, DeltaGroup **groups, int count);

#endif
