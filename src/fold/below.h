/*
 * below.h
 *	  What a build learns from the store of a view that it reads.
 */
#ifndef FOLD_BELOW_H
#define FOLD_BELOW_H

#include "fold/changes.h"

extern bool below_is_stepped(const Source *source);
extern int64 below_nth_newest(const Source *source, Snapshot snapshot, int64 newest, int64 offset);
extern ViewChanges *below_changes(const ViewPlan *plan, SpanSet buckets, int lower, Snapshot since,
								  Snapshot snapshot);

#endif
