/*
 * append.c
 *	  Adding groups to a history, and compacting the buckets in which they pile up.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_publication.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/lock.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "fold/history.h"
#include "fold/published.h"
#include "retire/append.h"

/* A bucket with fewer is left as it is. */
#define MIN_ROWS_TO_COMPACT 16

/* The rows that a retirement has added to a bucket. */
typedef struct Growth
{
	int64 bucket;
	int64 rows;
} Growth;

static void
absorb_row(const Datum *values, const bool *nulls, void *groups)
{
	groups_absorb(groups, values, nulls);
}

static int64
append_groups(History *history, GroupSet *groups, bool count_only)
{
	int64 rows = 0;

	groups_rewind(groups);
	while (groups_next_chunk(groups))
	{
		for (int i = 0; i < groups->count; i++)
			rows += history_put(history, groups, groups->groups[i], count_only);
	}
	return rows;
}

/*
 * Try merging a bucket's rows whenever their number passes a power of two, and keep the result if
 * it is half as many.  So the work follows the rows that are added, and a bucket has at most four
 * times the rows that it needs.
 */
static void
compact_if_due(History *history, Snapshot snapshot, Growth growth)
{
	SpanSet bucket = {1, &(Span){growth.bucket, growth.bucket}};
	int64 rows = history_count(history, snapshot, bucket);
	GroupSet *groups;

	if (rows < MIN_ROWS_TO_COMPACT || rows <= growth.rows ||
		pg_leftmost_one_pos64(rows) == pg_leftmost_one_pos64(rows - growth.rows))
		return;

	groups = groups_create(history->plan, maintenance_work_mem, true);
	history_visit(history->view, history->plan, snapshot, bucket, absorb_row, groups);
	if (append_groups(history, groups, true) <= rows / 2)
	{
		history_delete(history, snapshot, bucket);
		append_groups(history, groups, false);
	}
	groups_destroy(groups);
}

static int
compare_growths(const void *a, const void *b)
{
	int64 first = ((const Growth *) a)->bucket;
	int64 second = ((const Growth *) b)->bucket;

	return (first > second) - (first < second);
}

static void
compact_buckets(History *history, Growth *growths, int count)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold compaction", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Snapshot snapshot;

	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	qsort(growths, count, sizeof(Growth), compare_growths);
	for (int i = 0; i < count; i++)
	{
		if (i + 1 < count && growths[i + 1].bucket == growths[i].bucket)
			growths[i + 1].rows += growths[i].rows;
		else
			compact_if_due(history, snapshot, growths[i]);
		MemoryContextReset(context);
	}
	UnregisterSnapshot(snapshot);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/*
 * A subscriber may be sent no deletions, or be unable to tell which row is meant.  The lock keeps
 * out the compaction of a retirement from another of the view's tables.
 */
static bool
may_compact(const History *history)
{
	PublicationDesc published;
	LOCKTAG tag;

	RelationBuildPublicationDesc(history->data->rel, &published);
	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, RelationGetRelid(history->data->rel),
					   0);
	return !published.pubactions.pubinsert && !published.pubactions.pubdelete &&
		   (history->plan->timeline == NULL || history_is_indexed(history)) &&
		   LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* The groups are of rows that were added, and none removed. */
void
append_to_history(int view, GroupSet *groups)
{
	History history = history_open(view, groups->plan, RowExclusiveLock);
	bool compacting = may_compact(&history);

	/* The publisher's own retirement of the same rows would have them count twice. */
	if (published_is_subscribed(RelationGetRelid(history.data->rel)))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("cannot retire rows while %s is replicated from a publisher",
							   part_qualified_name(PART_HISTORY, view)),
						errhint("Retire them on the publisher.")));

	groups_rewind(groups);
	while (groups_next_chunk(groups))
	{
		Growth *growths = palloc(groups->count * sizeof(Growth));

		for (int i = 0; i < groups->count; i++)
		{
			DeltaGroup *group = groups->groups[i];

			growths[i].bucket =
				plan_position(groups->plan, group->keys, group_nulls(groups, group));
			growths[i].rows = history_put(&history, groups, group, false);
		}
		if (compacting)
			compact_buckets(&history, growths, groups->count);
		pfree(growths);
	}
	history_close(&history);
}
