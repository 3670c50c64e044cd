/*
 * expiry.c
 *	  Buckets that leave a view because of its option "keep".
 *
 * The first bucket that is kept goes with the grant of trust, and only a pass moves it.  Earlier
 * rows are marked by a null in their "closed" column, which a decoder reports as their expiry, and
 * are then deleted; those buckets are trusted to be empty.
 *
 * But a view above must lose nothing, and must still follow late rows.  So while there is one, the
 * marked rows stay and are kept up.  Creating it withdraws trust, which brings them back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "fold/expiry.h"
#include "fold/store.h"

/* Tiny buckets expire together. */
#define MIN_INTERVAL USECS_PER_SEC

void
expiry_check(const ViewPlan *plan, int64 keep)
{
	if (keep != 0 && (plan->timeline == NULL || plan->closing == NULL))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("option \"keep\" needs a time bucket"),
			 errhint("Have one in every grouping set, and in the PARTITION BY of every window.")));
}

/* One that is dropped before we commit would let a pass delete the rows after all. */
static bool
hold_an_upper(int view)
{
	ListCell *cell;

	foreach (cell, view_uppers(view))
	{
		Oid relid = view_relid(view_shown_as(lfirst_int(cell)));

		if (OidIsValid(relid) && ConditionalLockRelationOid(relid, AccessShareLock) &&
			SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)))
			return true;
	}
	return false;
}

/* A view is about to be put on this one, and needs any rows that have been deleted. */
void
expiry_note_upper(int view)
{
	FoldOptions options;
	ViewStatus status;

	/* So would a "keep" that is set before then. */
	LockRelationOid(part_relid(PART_PENDING, view), AccessShareLock);
	view_options(view, &options);
	status_read(view, GetActiveSnapshot(), &status);
	if ((options.keep != 0 || status.kept_for != 0) && !hold_an_upper(view))
		trust_withdraw(view);
}

/* A stage has its view's options, but this one is for that view alone. */
static int64
keep_of(const View *view)
{
	FoldOptions options;

	if (view->plan->timeline == NULL || view->plan->closing == NULL)
		return 0;
	view_options(view->id, &options);
	return options.keep != 0 && OidIsValid(view_relid(view->id)) ? options.keep : 0;
}

static int64
first_kept_at(const View *view, TimestampTz now)
{
	int64 keep = keep_of(view);

	return keep == 0 ? PG_INT64_MIN : closing_horizon(view->plan->closing, now - keep);
}

static Expiry
expiry_from(const View *view, int64 first_kept)
{
	Span shown = {first_kept, PG_INT64_MAX};

	return (Expiry){shown, span_is_all(shown) || view_uppers(view->id) != NIL ? SPAN_ALL : shown};
}

/* Until a pass has granted something, it goes by the clock. */
Expiry
expiry_read(const View *view, const Trust *trust)
{
	return expiry_from(view, trust->granted.count > 0
								 ? trust->first_kept
								 : first_kept_at(view, GetCurrentStatementStartTimestamp()));
}

TimestampTz
expiry_due(const FoldOptions *options, const ViewStatus *status)
{
	if (status->kept_for != options->keep)
		return DT_NOBEGIN;
	return options->keep != 0 ? status->next_expiry : DT_NOEND;
}

/* Buckets that come back, because "keep" has grown, lose trust. */
Expiry
expiry_begin(const View *view, const Trust *trust, TimestampTz now, SpanSet *trusted)
{
	int64 first_kept = first_kept_at(view, now);

	if (trust->granted.count == 0)
		return expiry_from(view, first_kept);
	if (first_kept < trust->first_kept)
		*trusted = spans_remove(*trusted, (Span){first_kept, trust->first_kept - 1});
	return expiry_from(view, Min(first_kept, trust->first_kept));
}

static void
expire_group(TupleTableSlot *stored, void *store)
{
	store_put_again(store, stored);
}

static void
delete_group(TupleTableSlot *stored, void *store)
{
	store_put(store, stored, NULL);
}

/* Under the fold lock, a new snapshot adds only our own changes. */
static int64
visit_rows(const View *view, Outlets *outlets, SpanSet buckets, StoreVisitor visitor)
{
	Snapshot snapshot;
	Store *store;
	int64 growth;

	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	store = store_open_to_write(view, snapshot, outlets, false);
	for (int i = 0; i < buckets.count; i++)
		store_visit(store, buckets.spans[i], visitor, store);
	growth = store_close(store);
	UnregisterSnapshot(snapshot);
	return growth;
}

/*
 * Move on to the present, once the pass has done all else to the store.  Returns whether the status
 * has changed.
 */
bool
expiry_finish(const View *view, Outlets *outlets, TimestampTz now, SpanSet trusted,
			  ViewStatus *status)
{
	int64 before = outlets->expiry.shown.low;
	int64 first_kept = first_kept_at(view, now);
	FoldOptions options;

	if (first_kept > before)
	{
		outlets->expiry = expiry_from(view, first_kept);
		visit_rows(view, outlets, spans_clip(trusted, (Span){before, first_kept - 1}),
				   expire_group);
		if (!span_is_all(outlets->expiry.held))
			status->stored_groups +=
				visit_rows(view, outlets, spans_clip(trusted, (Span){PG_INT64_MIN, first_kept - 1}),
						   delete_group);
	}

	view_options(view->id, &options);
	if (first_kept == before && expiry_due(&options, status) > now)
		return false;

	status->kept_for = options.keep;
	status->next_expiry =
		keep_of(view) == 0 ? DT_NOEND : closing_end(view->plan->closing, first_kept);
	if (status->next_expiry != DT_NOEND)
		status->next_expiry = Max(status->next_expiry + options.keep, now + MIN_INTERVAL);
	return true;
}
