/*
 * schedule.c
 *	  When to fold which of a database's sources.
 *
 * max_lag is a deadline for waiting and folding together.  Larger chunks cost less for each row, so
 * a source waits for as long as its recent passes suggest that it safely can.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/hsearch.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/objects.h"
#include "fold/pass.h"
#include "worker/schedule.h"
#include "worker/survey.h"
#include "worker/tidy.h"
#include "worker/yield.h"

#define MILLISECOND INT64CONST(1000)

/* The worker looks for new commits this many times within max_lag, between these limits. */
#define LOOKS_PER_LAG 4
#define MIN_TICK MILLISECOND
#define MAX_TICK (250 * MILLISECOND)

/* After a lock conflict or an error, the wait doubles from the first of these to the second. */
#define MIN_BACKOFF (10 * MILLISECOND)
#define MAX_LOCK_BACKOFF (250 * MILLISECOND)
#define MAX_ERROR_BACKOFF (30 * USECS_PER_SEC)

/* Tiny buckets are closed together, at this interval or half of max_lag. */
#define CLOSING_INTERVAL (250 * MILLISECOND)

/* Vacuum after this many dead rows, and for at most this fraction of the time. */
#define TIDY_ENTRIES 512
#define ENTRIES_PER_PASS 8
#define TIDY_SHARE 10

/* What this worker has learnt of a source. */
typedef struct Source
{
	int log; /* hash key */
	Survey survey;
	bool surveyed;
	TimestampTz due;
	TimestampTz clear_at; /* nothing now pending had been committed by then */
	int64 pass_time;	  /* recent passes took up to this long; 0 if unknown */
	int64 backoff;
	TimestampTz not_before;
	int64 garbage;
	bool untidy;
	TimestampTz tidy_not_before;
	Pass pass;
	bool passed;
} Source;

static HTAB *sources = NULL;

static void
name_source(void *source)
{
	errcontext("folding " DATA_SCHEMA ".%s", part_name(PART_LOG, ((Source *) source)->log));
}

static void
back_off(Source *source, int64 limit)
{
	source->backoff = Min(Max(2 * source->backoff, MIN_BACKOFF), limit);
	source->not_before = GetCurrentTimestamp() + source->backoff;
}

/* Do one thing for a source in a transaction of its own.  If that fails, it fails alone. */
static void
transact(void (*work)(Source *source), Source *source)
{
	ErrorContextCallback context = {error_context_stack, name_source, source};
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		error_context_stack = &context;
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		MemoryContextSwitchTo(caller);
		work(source);
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		bool conflict = geterrcode() == ERRCODE_LOCK_NOT_AVAILABLE;

		HOLD_INTERRUPTS();
		yield_watch(false);
		if (!conflict)
			EmitErrorReport();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
		back_off(source, conflict ? MAX_LOCK_BACKOFF : MAX_ERROR_BACKOFF);
		source->passed = false;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
}

static void
survey(Source *source)
{
	TimestampTz now = GetCurrentTimestamp();

	PushActiveSnapshot(GetTransactionSnapshot());
	source->surveyed = survey_source(source->log, &source->survey);
	PopActiveSnapshot();

	if (!source->surveyed)
		back_off(source, MAX_LOCK_BACKOFF);
	else if (source->survey.pending_since == DT_NOEND)
		source->clear_at = now;
}

static TimestampTz
due_time(const Source *source, bool hurry)
{
	const Survey *survey = &source->survey;
	TimestampTz due = survey->build_at;

	if (!source->surveyed)
		return source->not_before;

	due = Min(
		due, Max(survey->close_at, source->pass.time + Min(CLOSING_INTERVAL, survey->max_lag / 2)));

	if (survey->pending_since != DT_NOEND)
	{
		int64 lag = survey->max_lag == PG_INT64_MAX || hurry ? 0 : survey->max_lag;
		int64 margin = lag / 5 + (source->pass_time > 0 ? 2 * source->pass_time : lag / 3);

		due = Min(due, Max(survey->pending_since, source->clear_at) + Max(lag - margin, 0));
	}
	return Max(due, source->not_before);
}

static void
pass(Source *source)
{
	yield_watch(true);
	source->passed = pass_run(&source->pass);
	yield_watch(false);
	if (!source->passed)
		back_off(source, MAX_LOCK_BACKOFF);
}

static void
tidy(Source *source)
{
	tidy_source(source->log, false);
}

static void
shrink(Source *source)
{
	tidy_source(source->log, true);
}

static void
serve(Source *source)
{
	TimestampTz started = GetCurrentTimestamp();
	TimestampTz since = source->survey.pending_since;
	TimestampTz finished;

	/* All that we know of a commit before our own start is that it started us. */
	source->pass = (Pass){source->log};
	if (since != DT_NOEND)
		source->pass.pending_since = Max(Max(since, source->clear_at), MyStartTimestamp);

	pgstat_report_activity(STATE_RUNNING,
						   psprintf("fold %s", part_qualified_name(PART_LOG, source->log)));
	transact(pass, source);
	if (!source->passed)
		return;

	finished = GetCurrentTimestamp();
	source->clear_at = started;
	source->pass_time = Max(finished - started, source->pass_time * 3 / 4);
	source->backoff = 0;
	source->untidy = true;
	source->garbage += source->pass.consumed + ENTRIES_PER_PASS;

	if (source->garbage >= TIDY_ENTRIES && finished >= source->tidy_not_before)
	{
		transact(tidy, source);
		source->garbage = 0;
		source->tidy_not_before = finished + TIDY_SHARE * (GetCurrentTimestamp() - finished);
	}
}

static List *
list_sources(bool *expecting)
{
	MemoryContext caller = CurrentMemoryContext;
	List *list = NIL;
	ListCell *cell;

	if (sources == NULL)
	{
		HASHCTL control = {.keysize = sizeof(int), .entrysize = sizeof(Source)};

		sources = hash_create("pg_fold sources", 16, &control, HASH_ELEM | HASH_BLOBS);
	}

	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (cell, part_ids(PART_LOG))
	{
		bool found;
		Source *source = hash_search(sources, &lfirst_int(cell), HASH_ENTER, &found);

		if (!found)
			*source = (Source){lfirst_int(cell)};
		list = lappend(list, source);
	}
	*expecting = list != NIL && survey_prepared_transactions();
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return list;
}

static int
by_urgency(const ListCell *a, const ListCell *b)
{
	const Source *left = lfirst(a);
	const Source *right = lfirst(b);

	if (left->survey.priority != right->survey.priority)
		return left->survey.priority > right->survey.priority ? -1 : 1;
	return timestamp_cmp_internal(left->due, right->due);
}

/* Look at every source, and give a pass to each that is due. */
Outlook
schedule_run(int hurry_log)
{
	Outlook outlook = {DT_NOEND, MAX_TICK};
	List *list = list_sources(&outlook.expecting);
	ListCell *cell;

	outlook.has_sources = list != NIL;
	foreach (cell, list)
	{
		Source *source = lfirst(cell);

		source->surveyed = false;
		if (GetCurrentTimestamp() >= source->not_before)
			transact(survey, source);
		source->due = due_time(source, source->log == hurry_log);
		if (source->surveyed)
			outlook.tick = Max(Min(outlook.tick, source->survey.max_lag / LOOKS_PER_LAG), MIN_TICK);
	}
	list_sort(list, by_urgency);

	foreach (cell, list)
	{
		Source *source = lfirst(cell);

		if (source->surveyed && source->due <= GetCurrentTimestamp())
		{
			serve(source);
			outlook.progress |= source->passed && source->pass.progress;
		}

		/* For one just served this is in the past, so that the next round sees what is left. */
		outlook.next_due = Min(outlook.next_due, source->due);
	}
	return outlook;
}

/* Give back the space that the passes have used. */
void
schedule_wind_down(void)
{
	bool expecting;
	ListCell *cell;

	foreach (cell, list_sources(&expecting))
	{
		Source *source = lfirst(cell);

		if (!source->untidy)
			continue;
		source->untidy = false;
		transact(shrink, source);
	}
}
