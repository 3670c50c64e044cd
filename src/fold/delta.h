/*
 * delta.h
 *	  Log batches in, changes of groups out.
 */
#ifndef FOLD_DELTA_H
#define FOLD_DELTA_H

#include "utils/snapshot.h"

#include "fold/groups.h"
#include "query/cache.h"

typedef struct DeltaTotals
{
	int64 rows;
	bool removals;
} DeltaTotals;

extern DeltaTotals delta_collect(const View *view, Snapshot snapshot, GroupSet *set);
extern SpanSet delta_spare_buckets(const View *view, Snapshot snapshot, SpanSet trusted);

#endif
