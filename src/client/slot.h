/*
 * slot.h
 *	  The replication slot that a stream reads.
 */
#ifndef FOLD_CLIENT_SLOT_H
#define FOLD_CLIENT_SLOT_H

#include "client/connection.h"
#include "client/lsn.h"

#define NAME_SIZE 64

typedef struct Slot
{
	Connection *control;
	Connection *replication;
	bool durable;
	char name[NAME_SIZE];
	char marker[NAME_SIZE];

	/* As found by slot_acquire(), and kept up to date. */
	bool exists;
	bool invalidated;
	bool history_unfinished;
	Lsn confirmed;
} Slot;

extern void slot_acquire(Slot *slot, bool for_good);
extern void slot_create(Slot *slot, bool with_snapshot);
extern void slot_drop(Slot *slot);
extern void slot_set_history_unfinished(Slot *slot, bool unfinished);

#endif
