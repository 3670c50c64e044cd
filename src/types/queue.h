/*
 * queue.h
 *	  The state of a sliding window frame, for kinds that cannot remove a row.
 */
#ifndef FOLD_QUEUE_H
#define FOLD_QUEUE_H

#include "state/state.h"

typedef struct StateQueue StateQueue;

extern StateQueue *queue_create(const StateAggregate *agg, MemoryContext context);

/* Add the newest row, given as its own state; drop the oldest. */
extern void queue_push(StateQueue *queue, const void *row);
extern void queue_pop(StateQueue *queue);

/* The state of all the rows, in CurrentMemoryContext. */
extern void *queue_state(const StateQueue *queue);

#endif
