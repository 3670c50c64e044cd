/*
 * recompute.c
 *	  Reading groups from the source.
 *
 * Builds, reads of untrusted buckets, groups that have lost their maximum and fold.verify all come
 * through here.  The caller has become the view's owner, whose privileges and policies then apply.
 */
#include "postgres.h"

#include "jit/jit.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "fold/poll.h"
#include "fold/recompute.h"
#include "query/source.h"

#define QUERY_TEXT "pg_fold: read groups from the source"

typedef struct Receiver
{
	DestReceiver dest;
	void (*receive)(TupleTableSlot *slot, void *arg);
	void *arg;
} Receiver;

static bool
receiver_receive(TupleTableSlot *slot, DestReceiver *dest)
{
	Receiver *receiver = (Receiver *) dest;

	slot_getallattrs(slot);
	receiver->receive(slot, receiver->arg);
	return true;
}

void
recompute_run(Query *query, Snapshot snapshot, QueryEnvironment *environment,
			  void (*receive)(TupleTableSlot *slot, void *arg), void *arg)
{
	Receiver receiver = {*None_Receiver, receive, arg};
	PlannedStmt *statement;
	QueryDesc *desc;

	receiver.dest.receiveSlot = receiver_receive;
	PushActiveSnapshot(snapshot);

	statement = pg_plan_query(linitial_node(Query, QueryRewrite(query)), QUERY_TEXT, 0, NULL);

	/* The time goes into calls of our states, which compiling would not shorten. */
	statement->jitFlags = PGJIT_NONE;

	desc = CreateQueryDesc(statement, QUERY_TEXT, GetActiveSnapshot(), InvalidSnapshot,
						   &receiver.dest, NULL, environment, 0);
	ExecutorStart(desc, 0);
	ExecutorRun(desc, ForwardScanDirection, 0);
	ExecutorFinish(desc);
	ExecutorEnd(desc);
	FreeQueryDesc(desc);

	PopActiveSnapshot();
}

static void
receive_group(TupleTableSlot *slot, void *arg)
{
	Recompute *job = arg;
	Finisher *finisher = job->finisher;
	const ViewPlan *plan = finisher->plan;
	const Datum *values = slot->tts_values;
	const bool *nulls = slot->tts_isnull;
	int computed = plan->nkeys + plan->npartials;
	MemoryContext caller;

	fold_poll();
	finisher_reset(finisher);
	caller = MemoryContextSwitchTo(finisher->memory);

	/* The ranges scanned can be too wide, so that other groups come out incomplete. */
	if (spans_contain(job->buckets, plan_position(plan, values, nulls)) &&
		(job->wanted == NULL || job->wanted(values, nulls, job->arg)))
	{
		finisher_load_source(finisher, values + plan->nkeys, nulls + plan->nkeys);
		job->receive(finisher_finish(finisher, values, nulls, values + computed, nulls + computed),
					 job->arg);
	}
	MemoryContextSwitchTo(caller);
}

void
recompute_groups(Recompute *job)
{
	const ViewPlan *plan = job->finisher->plan;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold recompute", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	List *conditions = list_make2(fold_poll_condition(), source_in_buckets(plan, job->buckets));

	recompute_run(source_groups_query(plan, job->access, list_concat(conditions, job->conditions)),
				  job->snapshot, NULL, receive_group, job);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
