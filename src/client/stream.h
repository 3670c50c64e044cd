/*
 * stream.h
 *	  What the parts of the stream command share.
 */
#ifndef FOLD_CLIENT_STREAM_H
#define FOLD_CLIENT_STREAM_H

#include "client/delivery.h"
#include "client/request.h"
#include "client/session.h"
#include "client/slot.h"

typedef struct Stream
{
	Session *session;
	Request request;
	Slot slot;
	Delivery delivery;
	char *system;  /* the server's identifier */
	Start next;	   /* how the next connection is to start */
	bool has_rows; /* the subscriber may, so a history must begin by clearing them */

	/* live.c */
	bool decoding;
	bool in_transaction;
	bool reload_after_commit;
	Lsn end; /* where --duration ends, once known */
	Milliseconds status_interval;
	Milliseconds status_due;
} Stream;

/* history.c */
extern void history_await_views(Stream *stream);
extern void history_await_sink(Stream *stream);
extern void history_send(Stream *stream);
extern void history_send_gap(Stream *stream, const char *detail);

/* live.c */
extern void live_follow(Stream *stream);
extern bool live_send_status(Stream *stream, bool at_once);

#endif
