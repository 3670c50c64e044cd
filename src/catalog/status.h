/*
 * status.h
 *	  A view's counters, and why it last failed.
 */
#ifndef FOLD_STATUS_H
#define FOLD_STATUS_H

#include "datatype/timestamp.h"
#include "storage/itemptr.h"
#include "utils/snapshot.h"

#include "catalog/spans.h"

/* Durations are in microseconds. */
typedef struct ViewStatus
{
	int64 stored_groups;
	int64 rows_folded;
	int64 rows_built; /* in the build under way */
	int64 step_rows;  /* how many its next step is to read; 0 if unknown */
	int64 groups_recomputed;
	int64 fold_time;
	int64 missed_deadlines;
	int64 failures; /* in a row, with the source unchanged */
	int64 failed_at;
	int64 failed_after;
	char *last_error; /* NULL unless the view is failing */

	SpanSet closed;			   /* buckets */
	TimestampTz closed_before; /* where the first bucket that is not closed begins */
	int64 oldest_open;		   /* of the trusted buckets with rows, none before this is open */
	TimestampTz next_end;	   /* nothing more can be closed until close_after past this */

	int64 kept_for;			 /* the option "keep", as the last pass found it */
	TimestampTz next_expiry; /* if that is not 0 */

	ItemPointerData tid;
} ViewStatus;

extern void status_create(int view, Oid owner);
extern void status_read(int view, Snapshot snapshot, ViewStatus *status);
extern void status_write(int view, ViewStatus *status);
extern TimestampTz status_retry_time(const ViewStatus *status);

#endif
