/*
 * status.h
 *	  A view's counters, and why it last failed.
 */
#ifndef FOLD_STATUS_H
#define FOLD_STATUS_H

#include "datatype/timestamp.h"
#include "storage/itemptr.h"
#include "utils/snapshot.h"

/* Durations are in microseconds. */
typedef struct ViewStatus
{
	int64 stored_groups;
	int64 rows_folded;
	int64 rows_built; /* in the build under way */
	int64 groups_recomputed;
	int64 fold_time;
	int64 missed_deadlines;
	int64 failures; /* in a row, with the source unchanged */
	int64 failed_at;
	int64 failed_after;
	char *last_error; /* NULL unless the view is failing */
	ItemPointerData tid;
} ViewStatus;

extern void status_create(int view, Oid owner);
extern void status_read(int view, Snapshot snapshot, ViewStatus *status);
extern void status_write(int view, ViewStatus *status);
extern TimestampTz status_retry_time(const ViewStatus *status);

#endif
