/*
 * crew.c
 *	  Parallel workers that help to fill a set of groups.
 *
 * The work is divided into numbered tasks, and each belongs to the process that first asks for it.
 * The leader asks for all, so it does not matter how many workers start or when they stop.
 *
 * A worker gathers groups in a small set of its own, and sends them to be merged into the leader's.
 * The results are those of one process alone, since states merge alike in any order.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "executor/tqueue.h"
#include "optimizer/clauses.h"
#include "optimizer/paths.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "catalog/roster.h"
#include "fold/crew.h"
#include "fold/packed.h"
#include "fold/poll.h"
#include "query/cache.h"

#define KEY_SHARED UINT64CONST(1)
#define KEY_ORDERS UINT64CONST(2)
#define KEY_QUEUES UINT64CONST(3)

#define QUEUE_BYTES ((Size) 256 * 1024)
#define WORKER_SET_BYTES ((Size) 4 * 1024 * 1024)

/* It takes this many times min_parallel_table_scan_size to repay the start of a worker. */
#define SCANS_PER_WORKER 4

/* With fewer, the leader would fold the rows faster than it merges their groups. */
#define MIN_ROWS_PER_GROUP 24

/* Slots of max_worker_processes for our timer, and the server's launcher of subscriptions. */
#define STANDING_PROCESSES 2

typedef struct Shared
{
	int view;
	pg_atomic_uint64 rows; /* that workers have folded */
	uint32 tasks;
	pg_atomic_uint32 owners[FLEXIBLE_ARRAY_MEMBER]; /* 0 for none */
} Shared;

struct Crew
{
	Shared *shared;
	uint32 number; /* as an owner */
	bool claiming;
	GroupSet *set;
	TupleTableSlot *slot;
	MemoryContext scratch;

	/* The leader's. */
	ParallelContext *context;
	List *readers; /* of the workers that have more to send */

	/* A worker's. */
	DestReceiver *queue;
	int64 rows; /* in the groups that it has now */
};

/* Are all of the view's aggregates states of ours?  Others need not merge alike in any order. */
bool
crew_suits(const ViewPlan *plan)
{
	for (int i = 0; i < plan->npartials; i++)
	{
		if (plan->partials[i].agg->is_foreign)
			return false;
	}
	return plan->kind == PLAN_GROUPS && !plan->recomputed;
}

/* How many workers so many pages are worth. */
int
crew_size(const ViewPlan *plan, int64 pages)
{
	int64 workers = Min(pages / Max((int64) SCANS_PER_WORKER * min_parallel_table_scan_size, 1),
						max_parallel_maintenance_workers);

	if (workers == 0 || !IsUnderPostmaster || IsInParallelMode() || !crew_suits(plan) ||
		max_parallel_hazard(view_open(plan->view)->query) != PROPARALLEL_SAFE)
		return 0;
	return (int) workers;
}

static Crew *
create_crew(Shared *shared, GroupSet *set, const TupleTableSlotOps *slot_kind)
{
	Crew *crew = palloc(sizeof(Crew));

	*crew = (Crew){shared, ParallelWorkerNumber + 2, true, set,
				   MakeSingleTupleTableSlot(packed_desc(set), slot_kind)};
	crew->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold crew", ALLOCSET_DEFAULT_SIZES);
	return crew;
}

static Shared *
create_shared(ParallelContext *context, int view, const CrewJob *job)
{
	Size size = offsetof(Shared, owners) + job->tasks * sizeof(pg_atomic_uint32);
	const char *orders = nodeToString(job->orders);
	Size length = strlen(orders) + 1;
	Shared *shared;

	shm_toc_estimate_chunk(&context->estimator, size);
	shm_toc_estimate_chunk(&context->estimator, length);
	shm_toc_estimate_chunk(&context->estimator, context->nworkers * QUEUE_BYTES);
	shm_toc_estimate_keys(&context->estimator, 3);
	InitializeParallelDSM(context);

	shared = shm_toc_allocate(context->toc, size);
	shared->view = view;
	shared->tasks = job->tasks;
	pg_atomic_init_u64(&shared->rows, 0);
	for (uint32 i = 0; i < job->tasks; i++)
		pg_atomic_init_u32(&shared->owners[i], 0);
	shm_toc_insert(context->toc, KEY_SHARED, shared);
	shm_toc_insert(context->toc, KEY_ORDERS,
				   memcpy(shm_toc_allocate(context->toc, length), orders, length));
	return shared;
}

/* Whatever parallel workers there are already, leave a slot for each process of the pool. */
static void
launch_in_spare_slots(ParallelContext *context)
{
	int spare = Max(max_worker_processes - fold_max_workers - STANDING_PROCESSES, 0);
	int level = NewGUCNestLevel();

	(void) set_config_option("max_parallel_workers",
							 psprintf("%d", Min(max_parallel_workers, spare)), PGC_SUSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	LaunchParallelWorkers(context);
	AtEOXact_GUC(false, level);
}

static void
launch_workers(Crew *crew)
{
	ParallelContext *context = crew->context;
	char *queues = shm_toc_allocate(context->toc, context->nworkers * QUEUE_BYTES);

	for (int i = 0; i < context->nworkers; i++)
		shm_mq_set_receiver(shm_mq_create(queues + i * QUEUE_BYTES, QUEUE_BYTES), MyProc);
	shm_toc_insert(context->toc, KEY_QUEUES, queues);

	launch_in_spare_slots(context);
	for (int i = 0; i < context->nworkers_launched; i++)
		crew->readers = lappend(crew->readers, CreateTupleQueueReader(shm_mq_attach(
												   (shm_mq *) (queues + i * QUEUE_BYTES),
												   context->seg, context->worker[i].bgwhandle)));
	elog(DEBUG1, "pg_fold launched %d of %d parallel workers", context->nworkers_launched,
		 context->nworkers);
}

/* Nothing can be written until crew_finish. */
Crew *
crew_launch(const CrewJob *job, GroupSet *set, Snapshot snapshot)
{
	ParallelContext *context;
	Crew *crew;

	PushActiveSnapshot(snapshot);
	EnterParallelMode();
	context = CreateParallelContext("pg_fold", job->main, job->workers);
	crew = create_crew(create_shared(context, set->plan->view, job), set, &TTSOpsMinimalTuple);
	crew->context = context;
	launch_workers(crew);
	return crew;
}

/* Is the task this process's?  Greater numbers than there are count as the last. */
bool
crew_claim(Crew *crew, uint32 task)
{
	pg_atomic_uint32 *owner = &crew->shared->owners[Min(task, crew->shared->tasks - 1)];
	uint32 found = pg_atomic_read_u32(owner);

	if (found == 0 && crew->claiming && pg_atomic_compare_exchange_u32(owner, &found, crew->number))
		return true;
	return found == crew->number;
}

static void
send_groups(Crew *crew)
{
	MemoryContext caller = MemoryContextSwitchTo(crew->scratch);

	for (int i = 0; i < crew->set->count; i++)
	{
		/* If the leader is gone it has failed, and we are about to be told. */
		CHECK_FOR_INTERRUPTS();
		(void) crew->queue->receiveSlot(packed_store(crew->set, crew->set->groups[i], crew->slot),
										crew->queue);
		MemoryContextReset(crew->scratch);
	}
	MemoryContextSwitchTo(caller);
	groups_clear(crew->set);
	crew->rows = 0;
}

/* Take in whatever has been sent, without waiting. */
static void
receive_groups(Crew *crew)
{
	ListCell *cell;

	foreach (cell, crew->readers)
	{
		MinimalTuple row;
		bool done;

		while ((row = TupleQueueReaderNext(lfirst(cell), true, &done)) != NULL)
		{
			MemoryContext caller = MemoryContextSwitchTo(crew->scratch);

			fold_poll();
			packed_merge(crew->set, ExecStoreMinimalTuple(row, crew->slot, false));
			MemoryContextSwitchTo(caller);
			MemoryContextReset(crew->scratch);
			groups_make_room(crew->set);
		}
		if (done)
			crew->readers = foreach_delete_current(crew->readers, cell);
	}
}

static void
note_rows(Crew *crew, int rows)
{
	pg_atomic_fetch_add_u64(&crew->shared->rows, rows);
	crew->rows += rows;
	if (MemoryContextMemAllocated(crew->set->memory, false) > WORKER_SET_BYTES)
	{
		crew->claiming &= crew->rows >= (int64) MIN_ROWS_PER_GROUP * crew->set->count;
		send_groups(crew);
	}
}

/* Call it after each batch of rows.  Returns how many the workers have folded so far. */
int64
crew_exchange(Crew *crew, int rows)
{
	if (crew->queue == NULL)
		receive_groups(crew);
	else
		note_rows(crew, rows);
	return (int64) pg_atomic_read_u64(&crew->shared->rows);
}

/* For the leader, once it has done its tasks.  Returns how many rows the workers have folded. */
int64
crew_finish(Crew *crew)
{
	int64 rows;

	for (receive_groups(crew); crew->readers != NIL; receive_groups(crew))
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, 0,
						 WAIT_EVENT_PARALLEL_FINISH);
		ResetLatch(MyLatch);
		fold_poll();
	}

	/* This raises an error unless each worker has run to its end. */
	WaitForParallelWorkersToFinish(crew->context);
	rows = (int64) pg_atomic_read_u64(&crew->shared->rows);

	DestroyParallelContext(crew->context);
	ExitParallelMode();
	PopActiveSnapshot();
	return rows;
}

/* For a worker, which starts with the leader's role and settings, and its snapshot active. */
Crew *
crew_join(dsm_segment *segment, shm_toc *toc, GroupSet **set, List **orders)
{
	Shared *shared = shm_toc_lookup(toc, KEY_SHARED, false);
	shm_mq *queue = (shm_mq *) ((char *) shm_toc_lookup(toc, KEY_QUEUES, false) +
								ParallelWorkerNumber * QUEUE_BYTES);
	Crew *crew;

	*set = groups_create(view_open(shared->view)->plan, MAX_KILOBYTES, false);
	*orders = stringToNode(shm_toc_lookup(toc, KEY_ORDERS, false));
	crew = create_crew(shared, *set, &TTSOpsVirtual);
	shm_mq_set_sender(queue, MyProc);
	crew->queue = CreateTupleQueueDestReceiver(shm_mq_attach(queue, segment, NULL));
	return crew;
}

void
crew_leave(Crew *crew)
{
	send_groups(crew);
	crew->queue->rShutdown(crew->queue);
}
