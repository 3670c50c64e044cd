/*
 * schedule.c
 *	  When to fold which of a database's families.
 *
 * max_lag is a deadline for waiting and folding together.  Larger chunks cost less for each row, so
 * a family waits for as long as its recent passes suggest that it safely can.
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
#include "retire/policy.h"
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

/* What this worker has learnt of a family. */
typedef struct Charge
{
	int log;	   /* hash key; the family's first */
	Family family; /* good for one round */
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
} Charge;

static HTAB *charges = NULL;

static void
name_charge(void *charge)
{
	errcontext("folding " DATA_SCHEMA ".%s", part_name(PART_LOG, ((Charge *) charge)->log));
}

static void
back_off(Charge *charge, int64 limit)
{
	charge->backoff = Min(Max(2 * charge->backoff, MIN_BACKOFF), limit);
	charge->not_before = GetCurrentTimestamp() + charge->backoff;
}

/* Do one thing for a family in a transaction of its own.  If that fails, it fails alone. */
static void
transact(void (*work)(Charge *charge), Charge *charge)
{
	ErrorContextCallback context = {error_context_stack, name_charge, charge};
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		error_context_stack = &context;
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		MemoryContextSwitchTo(caller);
		work(charge);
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
		back_off(charge, conflict ? MAX_LOCK_BACKOFF : MAX_ERROR_BACKOFF);
		charge->passed = false;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
}

static void
survey(Charge *charge)
{
	TimestampTz now = GetCurrentTimestamp();

	PushActiveSnapshot(GetTransactionSnapshot());
	charge->surveyed = survey_family(&charge->family, &charge->survey);
	PopActiveSnapshot();

	if (!charge->surveyed)
		back_off(charge, MAX_LOCK_BACKOFF);
	else if (charge->survey.pending_since == DT_NOEND)
		charge->clear_at = now;
}

static TimestampTz
due_time(const Charge *charge, bool hurry)
{
	const Survey *survey = &charge->survey;
	TimestampTz due = survey->build_at;

	if (!charge->surveyed)
		return charge->not_before;

	due = Min(
		due, Max(survey->close_at, charge->pass.time + Min(CLOSING_INTERVAL, survey->max_lag / 2)));

	if (survey->pending_since != DT_NOEND)
	{
		int64 lag = survey->max_lag == PG_INT64_MAX || hurry ? 0 : survey->max_lag;
		int64 margin = lag / 5 + (charge->pass_time > 0 ? 2 * charge->pass_time : lag / 3);

		due = Min(due, Max(survey->pending_since, charge->clear_at) + Max(lag - margin, 0));
	}
	return Max(due, charge->not_before);
}

static void
pass(Charge *charge)
{
	yield_watch(true);
	charge->passed = pass_run(&charge->pass);
	yield_watch(false);
	if (!charge->passed)
		back_off(charge, MAX_LOCK_BACKOFF);
}

static void
retain(Charge *charge)
{
	ListCell *cell;

	yield_watch(true);
	foreach (cell, charge->family.logs)
		charge->pass.progress |= policy_apply(lfirst_int(cell));
	yield_watch(false);
}

static void
tidy(Charge *charge)
{
	tidy_family(&charge->family, false);
}

static void
shrink(Charge *charge)
{
	tidy_family(&charge->family, true);
}

static void
serve(Charge *charge)
{
	TimestampTz started = GetCurrentTimestamp();
	TimestampTz since = charge->survey.pending_since;
	TimestampTz finished;

	/* All that we know of a commit before our own start is that it started us. */
	charge->pass = (Pass){charge->log};
	if (since != DT_NOEND)
		charge->pass.pending_since = Max(Max(since, charge->clear_at), MyStartTimestamp);

	pgstat_report_activity(STATE_RUNNING,
						   psprintf("fold %s", part_qualified_name(PART_LOG, charge->log)));
	transact(pass, charge);
	if (!charge->passed)
		return;

	finished = GetCurrentTimestamp();
	charge->clear_at = started;
	charge->pass_time = Max(finished - started, charge->pass_time * 3 / 4);
	charge->backoff = 0;
	charge->untidy = true;
	charge->garbage += charge->pass.consumed + ENTRIES_PER_PASS;
	if (charge->survey.build_at <= finished)
		transact(retain, charge);

	if (charge->garbage >= TIDY_ENTRIES && finished >= charge->tidy_not_before)
	{
		transact(tidy, charge);
		charge->garbage = 0;
		charge->tidy_not_before = finished + TIDY_SHARE * (GetCurrentTimestamp() - finished);
	}
}

static List *
list_charges(bool *expecting)
{
	MemoryContext caller = CurrentMemoryContext;
	List *list = NIL;
	List *seen = NIL;
	ListCell *cell;

	if (charges == NULL)
	{
		HASHCTL control = {.keysize = sizeof(int), .entrysize = sizeof(Charge)};

		charges = hash_create("pg_fold charges", 16, &control, HASH_ELEM | HASH_BLOBS);
	}

	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (cell, part_ids(PART_LOG))
	{
		bool found;
		Charge *charge;

		if (list_member_int(seen, lfirst_int(cell)))
			continue;
		charge = hash_search(charges, &lfirst_int(cell), HASH_ENTER, &found);
		if (!found)
			*charge = (Charge){lfirst_int(cell)};
		charge->family = family_of_log(charge->log);
		seen = list_concat(seen, charge->family.logs);
		list = lappend(list, charge);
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
	const Charge *left = lfirst(a);
	const Charge *right = lfirst(b);

	if (left->survey.priority != right->survey.priority)
		return left->survey.priority > right->survey.priority ? -1 : 1;
	return timestamp_cmp_internal(left->due, right->due);
}

/* Look at every family, and give a pass to each that is due. */
Outlook
schedule_run(int hurry_log)
{
	Outlook outlook = {DT_NOEND, MAX_TICK};
	List *list = list_charges(&outlook.expecting);
	ListCell *cell;

	outlook.has_sources = list != NIL;
	foreach (cell, list)
	{
		Charge *charge = lfirst(cell);

		charge->surveyed = false;
		if (GetCurrentTimestamp() >= charge->not_before)
			transact(survey, charge);
		charge->due = due_time(charge, list_member_int(charge->family.logs, hurry_log));
		if (charge->surveyed)
			outlook.tick = Max(Min(outlook.tick, charge->survey.max_lag / LOOKS_PER_LAG), MIN_TICK);
	}
	list_sort(list, by_urgency);

	foreach (cell, list)
	{
		Charge *charge = lfirst(cell);

		if (charge->surveyed && charge->due <= GetCurrentTimestamp())
		{
			serve(charge);
			outlook.progress |= charge->passed && charge->pass.progress;
		}

		/* For one just served this is in the past, so that the next round sees what is left. */
		outlook.next_due = Min(outlook.next_due, charge->due);
	}
	return outlook;
}

/* Give back the space that the passes have used. */
void
schedule_wind_down(void)
{
	bool expecting;
	ListCell *cell;

	foreach (cell, list_charges(&expecting))
	{
		Charge *charge = lfirst(cell);

		if (!charge->untidy)
			continue;
		charge->untidy = false;
		transact(shrink, charge);
	}
}
