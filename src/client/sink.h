/*
 * sink.h
 *	  Where a stream's messages go.
 *
 * Methods should not wait for the destination: the caller has a replication connection to keep
 * alive, and signals to answer.  It does the waiting, on "wakeup".  A sink that cannot deliver a
 * message, and has given up trying, calls fatal().
 */
#ifndef FOLD_CLIENT_SINK_H
#define FOLD_CLIENT_SINK_H

#include <jansson.h>
#include <stdint.h>

#include "client/options.h"

/* Valid only during the call that is given it. */
typedef struct Message
{
	const char *text; /* one JSON object, with no newline; a zero byte follows it */
	size_t length;
	const char *pos; /* its field of that name, or NULL if it has none */
} Message;

typedef struct Sink Sink;

struct Sink
{
	/*
	 * Unless NULL, told about the stream's views and tables before any message, and again after
	 * each reconnection.  The array has an object for each, with "relation", "kind", "unique_key",
	 * "whole_rows" and "columns", the last an array of the rest of fold.stream_describe().
	 */
	void (*describe)(Sink *sink, json_t *relations);

	/* Take a message, even when full. */
	void (*write)(Sink *sink, const Message *message);

	/* No more messages are at hand, so stop holding any back for the sake of a larger batch. */
	void (*flush)(Sink *sink);

	/* Empty "wakeup", and bring "acknowledged" and "full" up to date. */
	void (*poll)(Sink *sink);

	/* Abandon whatever is not acknowledged, and free the sink. */
	void (*close)(Sink *sink);

	/*
	 * A descriptor that becomes readable when poll() has something to learn, or -1.  In any case
	 * poll() is called ten times a second while any message is unacknowledged.
	 */
	int wakeup;

	/*
	 * The first this many messages written have all arrived for good, and the slot may move past
	 * them.  One that the sink leaves out has arrived when those before it have.
	 */
	uint64_t acknowledged;

	/* Set by write() or poll(): the caller is to stop reading, which keeps memory bounded. */
	bool full;

	/* Set by poll(): whoever took the messages has gone, with none left unacknowledged. */
	bool deserted;
};

/* Refuse options that do not fit together, or that this build lacks; before anything is created. */
extern void sink_check_options(const Options *options);

extern Sink *sink_open(const Options *options);

extern Sink *stdout_sink_open(const Options *options);
extern Sink *kafka_sink_open(const Options *options);

#endif
