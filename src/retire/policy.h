/*
 * policy.h
 *	  Retiring a table's old rows continually.
 */
#ifndef FOLD_POLICY_H
#define FOLD_POLICY_H

#include "datatype/timestamp.h"
#include "storage/itemptr.h"
#include "utils/snapshot.h"

typedef struct Policy
{
	AttrNumber column;
	Interval *raw;
	bool partitions_only;

	/* How it has gone.  Times are 0 until it has been applied. */
	TimestampTz applied_at;
	TimestampTz due_at;
	int64 rows_retired;
	char *last_error;
	ItemPointerData tid;
} Policy;

extern void policy_set(int log, const Policy *policy);
extern bool policy_read(int log, Snapshot snapshot, bool wait, Policy *policy);
extern bool policy_apply(int log);

#endif
