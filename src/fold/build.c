/*
 * build.c
 *	  Filling untrusted buckets of the store from the source.
 *
 * This runs within a pass, whose snapshot sees just those rows of the source that the log will not
 * bring again, or ahead of one: see aside.c.  The worker builds in steps, newest first, so that a
 * restart loses little and the buckets that are read most are the first to be fast.  A step that
 * has to scan a large table is prepared by others, which grant no trust: see draft.c.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "capture/triggers.h"
#include "compat.h"
#include "fold/below.h"
#include "fold/build.h"
#include "fold/recompute.h"
#include "fold/store.h"
#include "query/bounds.h"
#include "query/immutable.h"
#include "query/source.h"

/* Later steps are sized by how long the last one took. */
#define FIRST_STEP_ROWS 20000
#define MIN_STEP_ROWS 100
#define MAX_STEP_ROWS 100000000
#define MAX_STEP_GROWTH 4

typedef struct Builder
{
	Store *store;
	Finisher *finisher;
	ViewStatus *status;
} Builder;

/* What keeps the view from being trusted, if anything. */
bool
build_obstacle(const View *view, Obstacle *obstacle)
{
	ListCell *cell;

	foreach (cell, view->plan->sources)
	{
		Source *source = lfirst(cell);

		if (source_is_table(source) && (source_obstacle(source->relid, obstacle) ||
										triggers_obstacle(source->log, source->relid, obstacle)))
			return true;
	}
	return false;
}

static void
receive_time(TupleTableSlot *slot, void *arg)
{
	*(int64 *) arg =
		position_of(slot->tts_values[0], slot->tts_isnull[0],
					getBaseType(TupleDescAttr(slot->tts_tupleDescriptor, 0)->atttypid));
}

/* A time about that many rows before "newest", or the beginning of time. */
static int64
step_back(const ViewPlan *plan, Snapshot snapshot, int64 newest, int64 rows)
{
	int64 latest = PG_INT64_MIN;
	ListCell *cell;

	foreach (cell, plan->sources)
	{
		Source *table = lfirst(cell);
		int64 oldest = PG_INT64_MIN;

		if (source_is_table(table) ? table->time_column == InvalidAttrNumber
								   : !below_is_stepped(table))
			continue;
		if (!source_is_table(table))
			oldest = below_nth_newest(table, snapshot, newest, rows);
		else if (source_is_indexed(table->relid, table->time_column))
			recompute_run(source_nth_newest_query(plan, table, newest, rows), snapshot, NULL,
						  receive_time, &oldest);
		else if ((oldest = source_partition_start(table->relid, table->time_column, newest)) ==
				 PG_INT64_MIN)
			return PG_INT64_MIN; /* each step would scan all of it */
		latest = Max(latest, oldest);
	}
	return latest;
}

/* The newest part of a span that can be read without scanning the rest. */
static Span
choose_step(const ViewPlan *plan, Snapshot snapshot, Span buckets, int64 rows)
{
	const Timeline *timeline = plan->timeline;
	SpanSet values;
	int64 oldest;
	int64 first;

	if (timeline == NULL)
		return buckets;
	values = timeline_values(timeline, spans_of(buckets));
	if (values.count == 0)
		return buckets;

	/* The values can reach into later buckets, so one step back may not get us to these. */
	oldest = values.spans[0].high;
	do
	{
		oldest = step_back(plan, snapshot, oldest, rows);
		first = timeline_buckets(timeline, (Span){oldest, oldest}).low;
	} while (first > buckets.high && oldest-- > PG_INT64_MIN);

	buckets.low = Max(buckets.low, first);
	return buckets;
}

static int64
next_step_rows(int64 rows, int64 took, int64 step_time)
{
	rows = Min(rows * step_time / Max(took, 1), rows * MAX_STEP_GROWTH);
	return Min(Max(rows, MIN_STEP_ROWS), MAX_STEP_ROWS);
}

static void
store_row(const Row *row, void *arg)
{
	Builder *builder = arg;

	store_put(builder->store, store_find(builder->store, row->values, row->nulls), row);
	builder->status->rows_built += finisher_row_count(builder->finisher);
}

static void
sweep_row(TupleTableSlot *stored, void *store)
{
	store_remove_unless_put(store, stored);
}

static void
count_row(TupleTableSlot *stored, void *count)
{
	++*(int64 *) count;
}

/* Make the store's "buckets" what the job returns. */
static void
fill_store(const View *view, Recompute job, SpanSet buckets, bool afresh, Outlets *outlets,
		   ViewStatus *status)
{
	Store *store = store_open_to_write(view, job.snapshot, outlets, true);
	Builder builder = {store, finisher_create(view->plan, store_spill(store), true), status};

	/* A restore can empty the store and the status at different times. */
	if (afresh)
	{
		status->rows_built = status->stored_groups = 0;
		store_visit(store, SPAN_ALL, count_row, &status->stored_groups);
	}

	job.finisher = builder.finisher;
	job.receive = store_row;
	job.arg = &builder;
	if (job.buckets.count > 0)
		recompute_groups(&job);
	for (int i = 0; i < buckets.count; i++)
		store_visit(store, buckets.spans[i], sweep_row, store);
	status->stored_groups += store_close(store);
}

/*
 * Build the "wanted" buckets, or about as many as can be built in "step_time" if that is not zero,
 * and return what is then trusted.  Call it as the view's owner, with the build lock, if there is
 * no obstacle.
 */
SpanSet
build_view(const View *view, Snapshot snapshot, SpanSet trusted, SpanSet wanted, int64 step_time,
		   Outlets *outlets, ViewStatus *status)
{
	int64 step_rows = status->step_rows > 0 ? status->step_rows : FIRST_STEP_ROWS;
	TimestampTz started = GetCurrentTimestamp();
	InputAccess access = {.stored = true};
	Recompute job = {.snapshot = snapshot, .access = &access};
	Draft *draft = NULL;

	/* A function may have been redefined since the view was created. */
	query_check_immutable(view->plan);

	(void) set_config_option("work_mem", psprintf("%d", Max(work_mem, maintenance_work_mem / 2)),
							 PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);

	if (step_time != 0 && spans_clip(wanted, outlets->expiry.held).count > 0)
		wanted =
			spans_of(choose_step(view->plan, snapshot, wanted.spans[wanted.count - 1], step_rows));
	job.buckets = spans_clip(wanted, outlets->expiry.held);

	if (outlets->aside && job.buckets.count > 0)
		draft = draft_open(view, snapshot, job.buckets);
	if (draft == NULL || !draft_extend(draft))
	{
		job.draft = draft != NULL && draft_has_slices(draft) ? draft : NULL;
		fill_store(view, job, wanted, trusted.count == 0, outlets, status);
		draft_discard(view->id, snapshot);
		for (int i = 0; i < wanted.count; i++)
			trusted = spans_add(trusted, wanted.spans[i]);
	}

	if (draft != NULL)
		draft_close(draft);
	else if (step_time != 0)
		status->step_rows = next_step_rows(step_rows, GetCurrentTimestamp() - started, step_time);
	return trusted;
}
