/*
 * queue.c
 *	  The state of a sliding window frame, for kinds that cannot remove a row.
 *
 * Rows leave a frame in the order in which they entered it.  So new rows are merged into one
 * running state, and when the oldest must leave they are all turned into a stack of states, each of
 * one row and those after it.  A row is merged a fixed number of times, however long the frame is.
 *
 * A state can be as large as a sketch, and one for each row would be too much.  The stack therefore
 * has two levels: a state for each run of about sqrt(n) rows, and one for each row of the oldest
 * run only.  The other rows wait in their encodings.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "types/queue.h"

/* Rows in order of arrival, and what was computed from them. */
typedef struct Rows
{
	MemoryContext context;
	List *encodings;
} Rows;

struct StateQueue
{
	const StateAggregate *agg;

	Rows newer;
	void *newer_state; /* of them all */

	Rows older;
	int gone; /* how many of them have left */
	int run_length;
	void **after_run; /* for each run, the state of all the later ones */

	MemoryContext run_context;
	void **from_row; /* for each row of the oldest run, the state of the rest of that run */
};

static void *
new_state(const StateQueue *queue, MemoryContext context)
{
	return MemoryContextAllocZero(context, queue->agg->kind->size);
}

static void
merge_state(const StateQueue *queue, void *state, const void *other, MemoryContext context)
{
	queue->agg->kind->merge(queue->agg, state, other, context);
}

StateQueue *
queue_create(const StateAggregate *agg, MemoryContext context)
{
	StateQueue *queue = MemoryContextAllocZero(context, sizeof(StateQueue));

	queue->agg = agg;
	queue->newer.context = AllocSetContextCreate(context, "pg_fold frame", ALLOCSET_DEFAULT_SIZES);
	queue->older.context = AllocSetContextCreate(context, "pg_fold frame", ALLOCSET_DEFAULT_SIZES);
	queue->run_context = AllocSetContextCreate(context, "pg_fold run", ALLOCSET_DEFAULT_SIZES);
	queue->newer_state = new_state(queue, queue->newer.context);
	return queue;
}

void
queue_push(StateQueue *queue, const void *row)
{
	bool isnull;
	Datum encoding = queue->agg->kind->encode(queue->agg, row, &isnull);
	MemoryContext caller = MemoryContextSwitchTo(queue->newer.context);

	queue->newer.encodings =
		lappend(queue->newer.encodings, DatumGetPointer(datumCopy(encoding, false, -1)));
	MemoryContextSwitchTo(caller);
	merge_state(queue, queue->newer_state, row, queue->newer.context);
}

/*
 * Cut the older rows from "first" to "end" into pieces of "step" rows.  Returns, for each piece,
 * the state of it and all that follow, and then an empty state.
 */
static void **
suffix_states(const StateQueue *queue, int first, int end, int step, MemoryContext context)
{
	int count = (end - first + step - 1) / step;
	void **states = MemoryContextAlloc(context, (count + 1) * sizeof(void *));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	states[count] = new_state(queue, context);
	for (int piece = count - 1; piece >= 0; piece--)
	{
		states[piece] = new_state(queue, context);
		merge_state(queue, states[piece], states[piece + 1], context);
		for (int i = first + piece * step; i < Min(first + (piece + 1) * step, end); i++)
		{
			void *row = new_state(queue, scratch);

			CHECK_FOR_INTERRUPTS();
			queue->agg->kind->decode(queue->agg, row,
									 PointerGetDatum(list_nth(queue->older.encodings, i)), scratch);
			merge_state(queue, states[piece], row, context);
			MemoryContextReset(scratch);
		}
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return states;
}

/* Once the older rows are all gone, the newer take their place. */
static void
turn_over(StateQueue *queue)
{
	MemoryContext spare = queue->older.context;
	int count = list_length(queue->newer.encodings);

	Assert(count > 0);
	MemoryContextReset(spare);
	queue->older = queue->newer;
	queue->newer = (Rows){spare, NIL};
	queue->newer_state = new_state(queue, spare);

	queue->gone = 0;
	queue->run_length = (int) sqrt(count);
	queue->after_run =
		suffix_states(queue, queue->run_length, count, queue->run_length, queue->older.context);
}

void
queue_pop(StateQueue *queue)
{
	if (queue->gone == list_length(queue->older.encodings))
		turn_over(queue);

	if (queue->gone % queue->run_length == 0)
	{
		int end = Min(queue->gone + queue->run_length, list_length(queue->older.encodings));

		MemoryContextReset(queue->run_context);
		queue->from_row = suffix_states(queue, queue->gone + 1, end, 1, queue->run_context);
	}
	queue->gone++;
}

void *
queue_state(const StateQueue *queue)
{
	MemoryContext context = CurrentMemoryContext;
	void *state = new_state(queue, context);

	if (queue->gone > 0)
	{
		int last_gone = queue->gone - 1;

		merge_state(queue, state, queue->after_run[last_gone / queue->run_length], context);
		merge_state(queue, state, queue->from_row[last_gone % queue->run_length], context);
	}
	merge_state(queue, state, queue->newer_state, context);
	return state;
}
