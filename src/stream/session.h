/*
 * session.h
 *	  One run of decoding, and the sending of its messages.
 */
#ifndef FOLD_SESSION_H
#define FOLD_SESSION_H

#include "replication/logical.h"

#include "stream/message.h"

typedef struct Session
{
	LogicalDecodingContext *decoding;
	List *targets;
	HTAB *routes;
	MemoryContext scratch; /* reset after each callback */
	uint64 changes;

	/* Of the transaction being decoded. */
	uint64 transaction; /* counts them */
	Origin origin;
	uint64 ordinal; /* the next free one */
	bool begun;
	int settings_level; /* 0 unless they are pinned */
	List *changed;		/* targets whose rows have changed */
	List *broken;		/* targets for which a gap has been sent */
} Session;

extern void session_begin(Session *session, const ReorderBufferTXN *txn);
extern void session_commit(Session *session);
extern void session_pin_settings(Session *session);
extern void session_note(List **targets, Target *target);
extern char *session_absorb_error(ErrorData *error);

extern void session_send(Session *session, const char *message, int length);
extern void session_send_truncate(Session *session, const Target *target);
extern void session_send_event(Session *session, const Target *target, const char *op);
extern void session_send_gap(Session *session, Target *target, GapReason reason,
							 const char *detail);

#endif
