/*
 * delivery.h
 *	  Passing messages to a sink once each, and learning from it how far the slot may move.
 */
#ifndef FOLD_CLIENT_DELIVERY_H
#define FOLD_CLIENT_DELIVERY_H

#include "client/events.h"
#include "client/position.h"
#include "client/sink.h"

#define MAX_MARKS 64

/* Once this many messages are acknowledged, all before this LSN has been delivered. */
typedef struct Mark
{
	uint64_t messages;
	Lsn lsn;
} Mark;

typedef struct Delivery
{
	Sink *sink;
	uint64_t written;
	char last_pos[POS_LENGTH + 1];
	Lsn received; /* all before this has been written */
	Position position;
	Mark marks[MAX_MARKS];
	int nmarks;
} Delivery;

extern Message message_parse(const char *text, size_t length, char *pos);
extern bool message_is(const Message *message, const char *op);

extern bool delivery_write(Delivery *delivery, const Message *message);
extern void delivery_mark(Delivery *delivery, Lsn lsn);
extern void delivery_restart(Delivery *delivery, Lsn lsn);
extern bool delivery_is_complete(const Delivery *delivery);
extern void delivery_wait(Delivery *delivery, int socket, int other, Milliseconds until);

#endif
