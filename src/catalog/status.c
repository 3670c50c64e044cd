/*
 * status.c
 *	  A view's counters, its closed buckets, and why it last failed.
 *
 * The one row is written by each fold, so it commits with the work that it describes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "catalog/datarel.h"
#include "catalog/status.h"
#include "compat.h"

#define FIRST_RETRY (USECS_PER_SEC / 4)
#define MAX_DOUBLINGS 7

/* A failing view may take this fraction of the worker's time. */
#define RETRY_SHARE 10

/* The columns of the status relation.  last_error and closed follow them. */
static const struct
{
	const char *name;
	size_t offset;
} counters[] = {
	{"stored_groups", offsetof(ViewStatus, stored_groups)},
	{"rows_folded", offsetof(ViewStatus, rows_folded)},
	{"rows_built", offsetof(ViewStatus, rows_built)},
	{"step_rows", offsetof(ViewStatus, step_rows)},
	{"groups_recomputed", offsetof(ViewStatus, groups_recomputed)},
	{"fold_time", offsetof(ViewStatus, fold_time)},
	{"missed_deadlines", offsetof(ViewStatus, missed_deadlines)},
	{"failures", offsetof(ViewStatus, failures)},
	{"failed_at", offsetof(ViewStatus, failed_at)},
	{"failed_after", offsetof(ViewStatus, failed_after)},
	{"closed_before", offsetof(ViewStatus, closed_before)},
	{"oldest_open", offsetof(ViewStatus, oldest_open)},
	{"next_end", offsetof(ViewStatus, next_end)},
	{"kept_for", offsetof(ViewStatus, kept_for)},
	{"next_expiry", offsetof(ViewStatus, next_expiry)},
};

#define NCOUNTERS ((int) lengthof(counters))

static int64 *
counter(ViewStatus *status, int i)
{
	return (int64 *) ((char *) status + counters[i].offset);
}

static Datum
encode_spans(SpanSet set)
{
	Datum *ends = palloc(2 * sizeof(Datum) * set.count);
	int count = 0;

	for (int i = 0; i < set.count; i++)
	{
		ends[count++] = Int64GetDatum(set.spans[i].low);
		ends[count++] = Int64GetDatum(set.spans[i].high);
	}
	return PointerGetDatum(
		construct_array(ends, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

static SpanSet
decode_spans(Datum value)
{
	ArrayType *ends = DatumGetArrayTypePCopy(value);

	return (SpanSet){ArrayGetNItems(ARR_NDIM(ends), ARR_DIMS(ends)) / 2,
					 (Span *) ARR_DATA_PTR(ends)};
}

void
status_create(int view, Oid owner)
{
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < NCOUNTERS; i++)
		appendStringInfo(&columns, "NULL::int8 AS %s, ", counters[i].name);
	appendStringInfoString(&columns, "NULL::text AS last_error, NULL::int8[] AS closed");

	datarel_create(PART_STATUS, view, columns.data, "vacuum_truncate = off",
				   list_make1_oid(part_relid(PART_TRUST, view)), owner);
}

void
status_read(int view, Snapshot snapshot, ViewStatus *status)
{
	DataRel *data = datarel_open(PART_STATUS, view, AccessShareLock);
	TupleTableSlot *slot = table_slot_create(data->rel, NULL);

	*status = (ViewStatus){
		.closed_before = DT_NOBEGIN, .oldest_open = PG_INT64_MAX, .next_end = DT_NOEND};
	if (datarel_fetch_only_row(data->rel, snapshot, slot))
	{
		slot_getsomeattrs(slot, NCOUNTERS + 2);
		for (int i = 0; i < NCOUNTERS; i++)
			*counter(status, i) = DatumGetInt64(slot->tts_values[i]);
		if (!slot->tts_isnull[NCOUNTERS])
			status->last_error = TextDatumGetCString(slot->tts_values[NCOUNTERS]);
		status->closed = decode_spans(slot->tts_values[NCOUNTERS + 1]);
		status->tid = slot->tts_tid;
	}

	ExecDropSingleTupleTableSlot(slot);
	datarel_close(data);
}

/* The status was read under the fold lock, which is still held. */
void
status_write(int view, ViewStatus *status)
{
	DataRel *data = datarel_open(PART_STATUS, view, RowExclusiveLock);
	Datum values[NCOUNTERS + 2] = {0};
	bool nulls[NCOUNTERS + 2] = {0};

	for (int i = 0; i < NCOUNTERS; i++)
		values[i] = Int64GetDatum(*counter(status, i));
	if (status->last_error != NULL)
		values[NCOUNTERS] = CStringGetTextDatum(status->last_error);
	else
		nulls[NCOUNTERS] = true;
	values[NCOUNTERS + 1] = encode_spans(status->closed);

	datarel_put(data, ItemPointerIsValid(&status->tid) ? &status->tid : NULL, values, nulls);
	datarel_close(data);
}

/* The earliest time at which the worker should try to build the view. */
TimestampTz
status_retry_time(const ViewStatus *status)
{
	int64 backoff = 0;

	if (status->last_error == NULL)
		return DT_NOBEGIN;
	if (status->failures > 0)
		backoff = FIRST_RETRY << Min(status->failures - 1, MAX_DOUBLINGS);
	return status->failed_at + Max(backoff, RETRY_SHARE * status->failed_after);
}
