/*
 * change.h
 *	  What the change of a stored row means to a subscriber.
 */
#ifndef FOLD_CHANGE_H
#define FOLD_CHANGE_H

#include "access/htup.h"

#include "stream/message.h"

#define MAX_CHANGE_MESSAGES 2
#define CHANGE_UNIDENTIFIED (-1)

/* The tuples are NULL where the WAL has none. */
typedef struct Change
{
	RowOp op;
	TupleDesc desc;
	HeapTuple old;
	HeapTuple new;
} Change;

extern int change_interpret(const Shape *shape, const Change *change, RowMessage *messages);

#endif
