/*
 * schedule.c
 *	  When to fold which of a database's families.
 *
 * max_lag is a deadline for waiting and folding together.  Larger chunks cost less for each row, so
 * a family waits for as long as its recent passes suggest that it safely can.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/objects.h"
#include "worker/backlog.h"
#include "worker/pool.h"
#include "worker/schedule.h"

#define MILLISECOND INT64CONST(1000)

/* The watcher looks for new commits this many times within max_lag. */
#define LOOKS_PER_LAG 4
#define MIN_TICK MILLISECOND

/* A pass begins early enough to take this many times as long.  Decoding it takes time too. */
#define PASSES_IN_HAND 2
#define DECODED_PASSES_IN_HAND 4

/* While jobs are due, surveys take at most about this fraction of the time. */
#define SURVEY_SHARE 4

/* Tiny buckets are closed together, at this interval or half of max_lag. */
#define CLOSING_INTERVAL (250 * MILLISECOND)

/* After an attempt to build that got nowhere. */
#define BUILD_PAUSE (20 * MILLISECOND)

static List *
list_passes(bool *expecting)
{
	MemoryContext caller = CurrentMemoryContext;
	List *jobs = NIL;
	Bitmapset *seen = NULL;
	ListCell *cell;

	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (cell, part_ids(PART_LOG))
	{
		Job *job;
		ListCell *log;

		if (bms_is_member(lfirst_int(cell), seen))
			continue;
		job = palloc0(sizeof(Job));
		job->family = family_of_log(lfirst_int(cell));
		job->task = (Task){linitial_int(job->family.logs), .urgency.due = DT_NOEND};
		foreach (log, job->family.logs)
			seen = bms_add_member(seen, lfirst_int(log));
		jobs = lappend(jobs, job);
	}
	*expecting = jobs != NIL && survey_prepared_transactions();
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return jobs;
}

static bool
survey(Job *job, void *arg)
{
	Agenda *agenda = arg;
	bool surveyed;

	PushActiveSnapshot(GetTransactionSnapshot());
	surveyed = survey_family(&job->family, &job->survey);
	if (surveyed)
	{
		TimestampTz again = backlog_check(job->survey.changed_logs);

		agenda->look_at = Min(agenda->look_at, again);
	}
	PopActiveSnapshot();
	return surveyed;
}

static bool
try_survey(Agenda *agenda, Job *job)
{
	Record record = ledger_get(job->task.log, LEDGER_SURVEY);
	bool backed_off = record.backoff != 0;
	bool surveyed = false;

	if (GetCurrentTimestamp() >= record.not_before)
		surveyed = task_transact(survey, job, agenda, &record);
	if (!surveyed)
		agenda->look_at = Min(agenda->look_at, record.not_before);
	if (!surveyed || backed_off)
		ledger_put(&record);
	return surveyed;
}

/* Work with no deadline takes its place in line when it is first seen to be due. */
static TimestampTz
chore_time(Record *record, TimestampTz build_at, TimestampTz close_at, TimestampTz now)
{
	TimestampTz due =
		Min(record->fruitless ? Max(build_at, record->ended_at + BUILD_PAUSE) : build_at, close_at);

	if (due > now)
		record->due_since = 0;
	else if (record->due_since == 0)
		record->due_since = now;
	return due > now ? due : record->due_since;
}

static TimestampTz
fold_time(const Survey *survey, const Record *record)
{
	int64 lag = survey->max_lag == PG_INT64_MAX || record->hurried ? 0 : survey->max_lag;
	int passes = XLogLogicalInfoActive() ? DECODED_PASSES_IN_HAND : PASSES_IN_HAND;
	int64 margin = lag / 4 + (record->duration > 0 ? passes * record->duration : lag / 4);

	if (survey->pending_since == DT_NOEND)
		return DT_NOEND;
	return Max(survey->pending_since, record->clear_at) + Max(lag - margin, 0);
}

/* "clear_at" is a time by which nothing that is newly pending had been committed. */
static void
plan_pass(Job *job, Record *record, TimestampTz clear_at, int hurry_log, TimestampTz now)
{
	const Survey *survey = &job->survey;
	TimestampTz close_at =
		Max(survey->close_at, record->began_at + Min(CLOSING_INTERVAL, survey->max_lag / 2));
	TimestampTz chores = chore_time(record, survey->build_at, close_at, now);
	TimestampTz folds;

	if (survey->pending_since == DT_NOEND)
		record->clear_at = 0;
	else if (record->clear_at == 0)
		record->clear_at = clear_at;
	record->hurried = survey->pending_since != DT_NOEND &&
					  (record->hurried || list_member_int(job->family.logs, hurry_log));

	folds = fold_time(survey, record);
	job->task.urgency = (Urgency){survey->priority, Max(Min(chores, folds), record->not_before)};
	job->not_before = Max(Min(chores, Max(survey->pending_since, now)), record->not_before);
}

/* A job that another worker has, or has had since the survey began, is not ours to plan. */
static bool
is_open(const Agenda *agenda, const Job *job, Record *record)
{
	if (pool_is_taken(&job->task))
		return false;
	*record = ledger_get(job->task.log, job->task.view);
	return record->ended_at <= agenda->made_at || record->ended_at > GetCurrentTimestamp();
}

static void
plan_job(const Agenda *agenda, Job *job, TimestampTz build_at, TimestampTz clear_at, int hurry_log)
{
	TimestampTz now = GetCurrentTimestamp();
	Record record;
	Record before;

	if (!(job->ready = is_open(agenda, job, &record)))
		return;

	before = record;
	if (job->task.view == 0)
		plan_pass(job, &record, clear_at, hurry_log, now);
	else
	{
		job->not_before = chore_time(&record, build_at, DT_NOEND, now);
		job->not_before = Max(job->not_before, record.not_before);
		job->task.urgency = (Urgency){RANK_LEAST, job->not_before};
	}

	/* Families with nothing to do would crowd the others out of the ledger. */
	if (record.clear_at != before.clear_at || record.due_since != before.due_since ||
		record.hurried != before.hurried)
		ledger_put(&record);
}

/* Look at every family.  The agenda's jobs are made in the current memory context. */
void
schedule_survey(Agenda *agenda, const News *news)
{
	TimestampTz clear_at = news->since != 0 ? news->since : Max(agenda->made_at, MyStartTimestamp);
	int64 top_rank = RANK_LEAST;
	int64 least_lag = USECS_PER_MINUTE;
	TimestampTz now;
	ListCell *cell;

	*agenda = (Agenda){.made_at = GetCurrentTimestamp(), .look_at = DT_NOEND};
	foreach (cell, list_passes(&agenda->expecting))
	{
		Job *job = lfirst(cell);
		ListCell *wanted;

		agenda->jobs = lappend(agenda->jobs, job);
		if (!try_survey(agenda, job))
			continue;
		top_rank = Max(top_rank, job->survey.priority);
		least_lag = Min(least_lag, job->survey.max_lag);
		plan_job(agenda, job, DT_NOEND, clear_at, news->hurry_log);

		foreach (wanted, job->survey.chores)
		{
			const Chore *chore = lfirst(wanted);
			Job *other = palloc(sizeof(Job));

			*other = *job;
			other->task.view = chore->view;
			plan_job(agenda, other, chore->at, 0, 0);
			agenda->jobs = lappend(agenda->jobs, other);
		}
	}

	now = GetCurrentTimestamp();
	agenda->fresh_until = now + SURVEY_SHARE * (now - agenda->made_at);
	agenda->tick = Min(Max(least_lag / LOOKS_PER_LAG, MIN_TICK), MAX_TICK);
	pool_describe(top_rank, least_lag / LOOKS_PER_LAG);
}

/* The most urgent of the jobs that are due by "horizon" and can be done now, or NULL. */
Job *
schedule_choose(const Agenda *agenda, TimestampTz horizon, int64 least_rank)
{
	TimestampTz now = GetCurrentTimestamp();
	Job *first = NULL;
	ListCell *cell;

	foreach (cell, agenda->jobs)
	{
		Job *job = lfirst(cell);
		Urgency urgency = job->task.urgency;
		Record record;

		if (!job->ready || urgency.due > horizon || job->not_before > now ||
			urgency.rank < least_rank ||
			(first != NULL && !urgency_precedes(urgency, first->task.urgency, now)))
			continue;
		if ((job->ready = is_open(agenda, job, &record)))
			first = job;
	}
	return first;
}

/* Is there anything that should not have to wait for this job to end? */
bool
schedule_has_others(const Agenda *agenda, const Job *job)
{
	ListCell *cell;

	foreach (cell, agenda->jobs)
	{
		if (lfirst(cell) != job && ((Job *) lfirst(cell))->task.view != TASK_RETIRE)
			return true;
	}
	return false;
}

/* When a watcher is next needed, later than "after". */
Urgency
schedule_next(const Agenda *agenda, TimestampTz after)
{
	Urgency next = {RANK_LEAST, agenda->look_at};
	ListCell *cell;

	foreach (cell, agenda->jobs)
	{
		const Job *job = lfirst(cell);
		Urgency urgency = job->task.urgency;

		if (!job->ready || urgency.due <= after || urgency.due == DT_NOEND)
			continue;
		next.due = Min(next.due, urgency.due);
		if (urgency.due < agenda->made_at + USECS_PER_SEC || urgency.due == next.due)
			next.rank = Max(next.rank, urgency.rank);
	}
	return next;
}
