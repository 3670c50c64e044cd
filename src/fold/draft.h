/*
 * draft.h
 *	  What a build has read so far, of a table that it cannot read by buckets.
 */
#ifndef FOLD_DRAFT_H
#define FOLD_DRAFT_H

#include "fold/history.h"
#include "query/cache.h"

typedef struct Draft Draft;

extern void draft_create(int view, const ViewPlan *plan);
extern int64 draft_rows(int view, Snapshot snapshot);
extern void draft_spoil(int view);

/* These need the build lock, and a snapshot that was taken with it or with the fold lock. */
extern Draft *draft_open(const View *view, Snapshot snapshot, SpanSet buckets);
extern bool draft_extend(Draft *draft);
extern bool draft_has_slices(const Draft *draft);
extern void draft_visit(Draft *draft, HistoryVisitor visitor, void *arg);
extern void draft_close(Draft *draft);
extern void draft_discard(int view, Snapshot snapshot);

#endif
