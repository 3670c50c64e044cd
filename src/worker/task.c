/*
 * task.c
 *	  Carrying out a pass or a chore, and learning from it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/objects.h"
#include "fold/aside.h"
#include "retire/policy.h"
#include "worker/task.h"
#include "worker/tidy.h"
#include "worker/yield.h"

/* After a lock conflict or an error, the wait doubles from the first of these to another. */
#define MIN_BACKOFF (USECS_PER_SEC / 100)
#define MAX_LOCK_BACKOFF (USECS_PER_SEC / 4)
#define MAX_ERROR_BACKOFF (30 * USECS_PER_SEC)

/* A step of a build is to take this fraction of max_lag, between these limits. */
#define STEPS_PER_LAG 4
#define MIN_STEP_TIME (USECS_PER_SEC / 50)
#define MAX_STEP_TIME USECS_PER_SEC

/* Vacuum after this many dead rows, and for at most this fraction of the time. */
#define TIDY_ENTRIES 512
#define ENTRIES_PER_PASS 8
#define TIDY_SHARE 10

static char *
describe(const Task *task)
{
	if (task->view == TASK_RETIRE)
		return psprintf("retire " DATA_SCHEMA ".%s", part_name(PART_LOG, task->log));
	return task->view != 0 ? psprintf("build " DATA_SCHEMA ".%s", part_name(PART_STORE, task->view))
						   : psprintf("fold " DATA_SCHEMA ".%s", part_name(PART_LOG, task->log));
}

static void
name_task(void *description)
{
	errcontext("pg_fold task: %s", (char *) description);
}

/* Do one thing in a transaction of its own.  If that fails, the record backs off, alone. */
bool
task_transact(bool (*work)(Job *job, void *arg), Job *job, void *arg, Record *record)
{
	ErrorContextCallback context = {error_context_stack, name_task, describe(&job->task)};
	MemoryContext caller = CurrentMemoryContext;
	volatile int64 limit = MAX_LOCK_BACKOFF;
	volatile bool done = false;

	PG_TRY();
	{
		error_context_stack = &context;
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		MemoryContextSwitchTo(caller);
		done = work(job, arg);
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		yield_watch(false);
		if (geterrcode() != ERRCODE_LOCK_NOT_AVAILABLE)
		{
			limit = MAX_ERROR_BACKOFF;
			EmitErrorReport();
		}
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
		done = false;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);

	record->backoff = done ? 0 : Min(Max(2 * record->backoff, MIN_BACKOFF), limit);
	record->not_before = done ? 0 : GetCurrentTimestamp() + record->backoff;
	return done;
}

static bool
carry_out(Job *job, void *arg)
{
	Pass *pass = arg;
	bool done = true;
	ListCell *cell;

	yield_watch(true);
	if (job->task.view == TASK_RETIRE)
	{
		foreach (cell, job->family.logs)
			pass->progress |= policy_apply(lfirst_int(cell));
	}
	else
		done = job->task.view != 0 ? aside_build(job->task.view, pass) : pass_run(pass);
	yield_watch(false);
	return done;
}

static bool
tidy(Job *job, void *shrink)
{
	tidy_family(&job->family, *(bool *) shrink);
	return true;
}

static void
tidy_if_due(Job *job, Record *record)
{
	bool shrink = false;

	if (record->garbage < TIDY_ENTRIES || record->ended_at < record->tidy_not_before)
		return;
	task_transact(tidy, job, &shrink, record);
	record->garbage = 0;
	record->tidy_not_before =
		record->ended_at + TIDY_SHARE * (GetCurrentTimestamp() - record->ended_at);
}

/* Returns whether anything was folded or built. */
bool
task_run(Job *job)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold task", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Record record = ledger_get(job->task.log, job->task.view);
	Pass pass = {job->task.log};
	bool done;

	pass.step_time = Min(Max(job->survey.max_lag / STEPS_PER_LAG, MIN_STEP_TIME), MAX_STEP_TIME);
	if (job->task.view == 0 && job->survey.pending_since != DT_NOEND)
		pass.pending_since = Max(job->survey.pending_since, record.clear_at);

	pgstat_report_activity(STATE_RUNNING, describe(&job->task));
	record.began_at = GetCurrentTimestamp();
	done = task_transact(carry_out, job, &pass, &record);
	record.ended_at = GetCurrentTimestamp();
	record.fruitless = !done || !pass.progress;

	if (done && job->task.view == TASK_RETIRE)
		record.due_since = 0;
	else if (done)
	{
		record.clear_at = record.began_at;
		record.due_since = 0;
		record.hurried = false;
		record.untidy = true;
		record.duration = Max(record.ended_at - record.began_at, record.duration * 3 / 4);
		record.garbage =
			(int32) Min(record.garbage + pass.consumed + ENTRIES_PER_PASS, TIDY_ENTRIES);
		tidy_if_due(job, &record);
	}
	ledger_put(&record);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return !record.fruitless;
}

/* Give back the space that the passes have used. */
void
task_wind_down(Job *job)
{
	Record record = ledger_get(job->task.log, job->task.view);
	bool shrink = true;

	if (!record.untidy)
		return;
	record.untidy = false;
	ledger_put(&record);
	task_transact(tidy, job, &shrink, &record);
}
