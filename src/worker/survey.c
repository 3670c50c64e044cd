/*
 * survey.c
 *	  How much work a family has waiting, and since when.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "executor/spi.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "capture/log.h"
#include "catalog/objects.h"
#include "catalog/status.h"
#include "catalog/trust.h"
#include "fold/aside.h"
#include "fold/expiry.h"
#include "fold/published.h"
#include "retire/policy.h"
#include "worker/survey.h"

#define POLICY_POLL (USECS_PER_SEC / 4)

static bool
try_lock(Part part, int id)
{
	Oid relid = part_relid(part, id);

	return OidIsValid(relid) && ConditionalLockRelationOid(relid, AccessShareLock) &&
		   part_relid(part, id) == relid;
}

static void
add_chore(Survey *survey, int view, TimestampTz at)
{
	Chore *chore = palloc(sizeof(Chore));

	*chore = (Chore){view, at};
	survey->chores = lappend(survey->chores, chore);
}

static void
want_build(int view, TimestampTz at, Survey *survey)
{
	bool aside = aside_suits(view);
	ListCell *cell;

	/*
	 * A view above one that is built aside follows it in the pass that ends each step, or else
	 * comes after it.  But one that is failing may never be built.
	 */
	foreach (cell, survey->chores)
	{
		const Chore *chore = lfirst(cell);

		if ((!aside || chore->at == DT_NOBEGIN) &&
			list_member_int(family_below(view).views, chore->view))
			return;
	}

	if (aside)
		add_chore(survey, view, at);
	else
		survey->build_at = Min(survey->build_at, at);
}

static bool
survey_view(int view, Survey *survey)
{
	FoldOptions options;
	ViewStatus status;
	Trust trust;

	if (!try_lock(PART_TRUST, view) || !try_lock(PART_STATUS, view) ||
		!try_lock(PART_PENDING, view))
		return false;

	view_options(view, &options);
	survey->max_lag = Min(survey->max_lag, options.max_lag);
	survey->priority = Max(survey->priority, options.priority);

	trust = trust_read(view, GetActiveSnapshot());
	status_read(view, GetActiveSnapshot(), &status);
	if (trust.withdrawals != NIL)
		survey->build_at = DT_NOBEGIN;
	else if (!trust_is_complete(&trust))
		want_build(view, status_retry_time(&status), survey);

	if (trust.granted.count > 0 && status.next_end != DT_NOEND)
		survey->close_at = Min(survey->close_at, status.next_end + options.close_after);

	if (trust.granted.count > 0)
		survey->close_at = Min(survey->close_at, expiry_due(&options, &status));

	if (OidIsValid(part_relid(PART_PUBLISHED, view)))
	{
		PublishedState published;

		if (!try_lock(PART_PUBLISHED, view))
			return false;
		published = published_read(view, GetActiveSnapshot());
		survey->build_at =
			Min(survey->build_at, published_repair_time(&published, trust_is_complete(&trust)));
	}
	return true;
}

/*
 * One that cannot be read is being changed, and nothing will wake us when that is over: not a
 * rollback, and a commit does so before it tells the caches or lets go of its locks.
 */
static bool
has_policy(int log)
{
	return OidIsValid(part_relid_as_of(PART_RETENTION, log, SnapshotSelf));
}

/* False if it cannot be told now: something of the family is being dropped, altered or restored. */
bool
survey_family(const Family *family, Survey *survey)
{
	TimestampTz pending_since = DT_NOEND;
	TimestampTz retire_at = DT_NOEND;
	bool paused = false;
	ListCell *cell;

	*survey = (Survey){PG_INT64_MAX, PG_INT32_MIN, DT_NOEND, DT_NOEND, DT_NOEND};
	foreach (cell, family->logs)
	{
		LogHead head;
		Policy policy;

		if (!try_lock(PART_LOG, lfirst_int(cell)) || !try_lock(PART_LOG_INDEX, lfirst_int(cell)))
			return false;
		head = log_head(lfirst_int(cell), GetActiveSnapshot());
		paused |= head.paused;
		if (policy_read(lfirst_int(cell), GetActiveSnapshot(), false, &policy))
			retire_at = Min(retire_at, policy.due_at);
		else if (has_policy(lfirst_int(cell)))
			retire_at = Min(retire_at, GetCurrentTimestamp() + POLICY_POLL);
		if (!head.has_entries)
			continue;
		pending_since = Min(pending_since, head.first.since);
		survey->changed_logs = lappend_int(survey->changed_logs, lfirst_int(cell));
	}
	if (paused)
		return true;
	survey->pending_since = pending_since;

	foreach (cell, family->views)
	{
		if (!survey_view(lfirst_int(cell), survey))
			return false;
	}

	/* Retiring can take locks that would make a build start over. */
	foreach (cell, survey->chores)
	{
		if (((Chore *) lfirst(cell))->at == DT_NOBEGIN)
			return true;
	}
	if (retire_at != DT_NOEND)
		add_chore(survey, TASK_RETIRE, retire_at);
	return true;
}

/* COMMIT PREPARED runs none of our code, so while one is to come the worker has to keep looking. */
bool
survey_prepared_transactions(void)
{
	bool found;

	if (max_prepared_xacts == 0)
		return false;

	SPI_connect();
	found =
		SPI_execute("SELECT FROM pg_catalog.pg_prepared_xacts WHERE database = current_database()",
					true, 1) == SPI_OK_SELECT &&
		SPI_processed > 0;
	SPI_finish();
	return found;
}
