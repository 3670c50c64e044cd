/*
 * delivery.c
 *	  Passing messages to a sink once each, and learning from it how far the slot may move.
 *
 * The slot moves by whole transactions.  After a lost connection the server sends an unfinished one
 * again from its start, with the same positions, by which we skip what the sink has had.
 */
#include <string.h>

#include "client/delivery.h"

#define POLL_INTERVAL 100

/* "pos" is room for the message's position, which the plugin puts last. */
Message
message_parse(const char *text, size_t length, char *pos)
{
	static const char label[] = "\"pos\":\"";
	const size_t tail = strlen(label) + POS_LENGTH + strlen("\"}");
	Message message = {text, length};

	if (length > tail && memcmp(text + length - tail, label, strlen(label)) == 0)
	{
		memcpy(pos, text + length - tail + strlen(label), POS_LENGTH);
		pos[POS_LENGTH] = '\0';
		message.pos = pos;
	}
	return message;
}

/* The plugin puts "op" first. */
bool
message_is(const Message *message, const char *op)
{
	static const char label[] = "{\"op\":\"";
	const char *value = message->text + strlen(label);

	return message->length > strlen(label) + strlen(op) && memcmp(value, op, strlen(op)) == 0 &&
		   value[strlen(op)] == '"';
}

/* Returns false for a repeat. */
bool
delivery_write(Delivery *delivery, const Message *message)
{
	if (message->pos != NULL)
	{
		if (strcmp(message->pos, delivery->last_pos) <= 0)
			return false;
		memcpy(delivery->last_pos, message->pos, POS_LENGTH);
	}
	delivery->written++;
	delivery->sink->write(delivery->sink, message);
	return true;
}

/* All before this LSN has been written. */
void
delivery_mark(Delivery *delivery, Lsn lsn)
{
	if (lsn <= delivery->received)
		return;
	delivery->received = lsn;

	/* Replacing the last mark only delays the slot. */
	if (delivery->nmarks == MAX_MARKS ||
		(delivery->nmarks > 0 &&
		 delivery->marks[delivery->nmarks - 1].messages == delivery->written))
		delivery->nmarks--;
	delivery->marks[delivery->nmarks++] = (Mark){delivery->written, lsn};
}

/* What follows does not go on from what went before, but from this LSN. */
void
delivery_restart(Delivery *delivery, Lsn lsn)
{
	delivery->received = lsn;
	delivery->nmarks = 0;
	delivery->last_pos[0] = '\0';
}

bool
delivery_is_complete(const Delivery *delivery)
{
	return delivery->sink->acknowledged == delivery->written;
}

static void
pass_marks(Delivery *delivery)
{
	int passed = 0;

	while (passed < delivery->nmarks &&
		   delivery->marks[passed].messages <= delivery->sink->acknowledged)
		passed++;
	if (passed == 0)
		return;
	position_set(&delivery->position, delivery->marks[passed - 1].lsn);
	delivery->nmarks -= passed;
	memmove(delivery->marks, delivery->marks + passed, delivery->nmarks * sizeof(Mark));
}

/* Wait for the sink, either socket, a signal or the time, and take in the sink's progress. */
void
delivery_wait(Delivery *delivery, int socket, int other, Milliseconds until)
{
	Sink *sink = delivery->sink;

	if (!delivery_is_complete(delivery) && until > clock_now() + POLL_INTERVAL)
		until = clock_now() + POLL_INTERVAL;
	events_wait(sink->wakeup, socket, other, until);
	sink->poll(sink);
	pass_marks(delivery);
}
