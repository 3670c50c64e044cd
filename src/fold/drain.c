/*
 * drain.c
 *	  A table's log in, changes of groups out.
 *
 * A crew shares a large backlog by stretches of the log's pages.  Each process walks the whole of
 * the log's index, and fetches only the entries that are its own.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "capture/log.h"
#include "fold/crew.h"
#include "fold/drain.h"
#include "fold/pipeline.h"
#include "fold/poll.h"

#define STRETCH_PAGES 32

/* A batch that was written full goes through the pipeline alone. */
#define RUN_BYTES (BLCKSZ / 2)

/* Consecutive small entries, as single-row commits leave, that are unpacked into one batch. */
typedef struct Run
{
	int sign;
	int rows;
	Size bytes;
} Run;

extern PGDLLEXPORT void fold_drain_main(dsm_segment *segment, shm_toc *toc);

static bool
claim_page(BlockNumber page, void *crew)
{
	return crew_claim(crew, page / STRETCH_PAGES);
}

static void
fold_run(Run *run, Pipeline *pipeline, Crew *crew)
{
	if (run->rows == 0)
		return;
	pipeline_run(pipeline, run->rows, run->sign);
	if (crew != NULL)
		crew_exchange(crew, run->rows);
	*run = (Run){0};
}

/* With a crew, only this process's share. */
static DeltaTotals
fold_entries(const Changes *changes, GroupSet *set, Crew *crew)
{
	InputBatch *batch = input_batch_create(set->plan);
	Pipeline *pipeline = pipeline_create(set, batch);
	LogScan *scan = log_scan_since(set->plan->table->log, changes->since, changes->snapshot);
	DeltaTotals totals = {0};
	Run run = {0};
	LogEntry entry;

	if (crew != NULL)
		log_scan_choose_pages(scan, claim_page, crew);
	while (log_scan_next(scan, &entry))
	{
		MemoryContext caller;
		bytea *packed;

		if (entry.sign != run.sign || run.rows + entry.rows > BATCH_MAX_ROWS)
			fold_run(&run, pipeline, crew);
		fold_poll();

		caller = MemoryContextSwitchTo(batch->memory);
		packed = log_scan_batch(scan);
		batch_read(packed, entry.rows, batch->ncolumns, batch->attributes, batch->columns,
				   run.rows);
		MemoryContextSwitchTo(caller);

		run = (Run){entry.sign, run.rows + entry.rows, run.bytes + VARSIZE_ANY(packed)};
		if (run.bytes >= RUN_BYTES)
			fold_run(&run, pipeline, crew);
		totals.rows += entry.rows;
		totals.removals |= entry.sign < 0;
	}
	fold_run(&run, pipeline, crew);
	log_scan_end(scan);
	pipeline_end(pipeline);
	return totals;
}

void
fold_drain_main(dsm_segment *segment, shm_toc *toc)
{
	GroupSet *set;
	List *orders;
	Crew *crew = crew_join(segment, toc, &set, &orders);

	fold_entries(&(Changes){GetActiveSnapshot()}, set, crew);
	crew_leave(crew);
}

static bool
note_page(BlockNumber page, void *arg)
{
	Bitmapset **pages = arg;

	*pages = bms_add_member(*pages, (int) Min(page, PG_INT32_MAX));
	return false;
}

/* From the index alone, so entries that the snapshot does not see count too. */
static Bitmapset *
pending_pages(int log, Snapshot snapshot)
{
	LogScan *scan = log_scan_begin(log, snapshot);
	Bitmapset *pages = NULL;
	LogEntry entry;

	log_scan_choose_pages(scan, note_page, &pages);
	(void) log_scan_next(scan, &entry);
	log_scan_end(scan);
	return pages;
}

/* NULL if the backlog is better folded alone. */
static Crew *
launch_crew(const Changes *changes, GroupSet *set)
{
	int log = set->plan->table->log;
	CrewJob job = {"fold_drain_main"};
	Bitmapset *pages;

	if (!changes->parallel || crew_size(set->plan, log_file_bytes(log) / BLCKSZ) == 0)
		return NULL;
	pages = pending_pages(log, changes->snapshot);
	if ((job.workers = crew_size(set->plan, bms_num_members(pages))) == 0)
		return NULL;
	job.tasks = bms_prev_member(pages, -1) / STRETCH_PAGES + 1;
	return crew_launch(&job, set, changes->snapshot);
}

/* For a view whose input is just a table. */
DeltaTotals
drain_log(const Changes *changes, GroupSet *set)
{
	Crew *crew = launch_crew(changes, set);
	DeltaTotals totals = fold_entries(changes, set, crew);

	return crew != NULL ? (DeltaTotals){totals.rows + crew_finish(crew), true} : totals;
}
