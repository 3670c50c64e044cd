/*
 * live.c
 *	  Following the slot, by the streaming replication protocol.
 *
 * While the sink is full we read nothing, so the backlog stays in the server's WAL.  We then miss
 * its requests for a sign of life, and so give one regularly in any case.
 */
#include <string.h>
#include <time.h>

#include "client/diagnose.h"
#include "client/query_view.h"
#include "client/stream.h"

#define STATUS_INTERVAL 1000
#define MESSAGES_AT_A_TIME 1000

/* The sizes of the protocol's messages, or of their headers. */
#define DATA_HEADER 25
#define KEEPALIVE_SIZE 18
#define STATUS_SIZE 34

#define SECONDS_FROM_1970_TO_2000 946684800

static uint64_t
get_uint64(const char *bytes)
{
	uint64_t value = 0;

	for (int i = 0; i < 8; i++)
		value = value << 8 | (unsigned char) bytes[i];
	return value;
}

static void
put_uint64(char *bytes, uint64_t value)
{
	for (int i = 0; i < 8; i++)
		bytes[i] = (char) (value >> (56 - 8 * i));
}

/* Let the slot move up to what has been acknowledged.  Returns false if the connection is lost. */
bool
live_send_status(Stream *stream, bool at_once)
{
	PGconn *pg = stream->session->replication.pg;
	char status[STATUS_SIZE] = {'r'};
	struct timespec now;
	Lsn delivered;

	if (!stream->decoding || (!at_once && clock_now() < stream->status_due))
		return true;
	stream->status_due = clock_now() + stream->status_interval;
	delivered = position_sync(&stream->delivery.position);
	clock_gettime(CLOCK_REALTIME, &now);

	put_uint64(status + 1, stream->delivery.received);
	put_uint64(status + 9, delivered);
	put_uint64(status + 17, delivered);
	put_uint64(status + 25,
			   (now.tv_sec - SECONDS_FROM_1970_TO_2000) * 1000000 + now.tv_nsec / 1000);

	/* A server that is busy with other tables' changes says how far it has got only if asked. */
	status[33] = (char) (!at_once && !stream->delivery.sink->full);
	return PQputCopyData(pg, status, STATUS_SIZE) == 1 && PQflush(pg) == 0;
}

static void
start_decoding(Stream *stream)
{
	Connection *connection = &stream->session->replication;
	const StringList *plugin = &stream->request.plugin;
	Milliseconds timeout;

	RUN_SQL(connection,
			"SELECT setting FROM pg_catalog.pg_settings WHERE name = 'wal_sender_timeout'");
	timeout = strtol(PQgetvalue(connection->result, 0, 0), NULL, 10);
	stream->status_interval =
		timeout > 0 && timeout / 4 < STATUS_INTERVAL ? timeout / 4 + 1 : STATUS_INTERVAL;

	/* In a replication command, a backslash is never an escape. */
	connection_format(connection, "START_REPLICATION SLOT \"%s\" LOGICAL " LSN_FORMAT " (",
					  stream->slot.name, LSN_ARGS(stream->delivery.received));
	for (int i = 0; i < plugin->count; i += 2)
	{
		buffer_printf(&connection->sql, "%s\"%s\" '", i > 0 ? ", " : "", plugin->items[i]);
		for (const char *c = plugin->items[i + 1]; *c != '\0'; c++)
			buffer_append(&connection->sql, *c == '\'' ? "''" : c, *c == '\'' ? 2 : 1);
		buffer_append_string(&connection->sql, "'");
	}
	buffer_append_string(&connection->sql, ")");
	if (!TRY_SQL(connection, connection->sql.data))
		diagnose_slot_error(&stream->session->control, connection);

	stream->decoding = true;
	stream->status_due = 0;
	log_progress("following changes from " LSN_FORMAT, LSN_ARGS(stream->delivery.received));
}

/*
 * The end of --duration, as a position that covers every commit so far.  Those that are visible but
 * not yet flushed are among them, so we commit an empty transaction, for which the server flushes.
 */
static Lsn
find_end(Connection *control)
{
	RUN_SQL(control, "SELECT CASE WHEN pg_catalog.pg_is_in_recovery()"
					 " THEN pg_catalog.pg_last_wal_replay_lsn()"
					 " WHEN pg_catalog.pg_current_xact_id() IS NOT NULL"
					 " THEN pg_catalog.pg_current_wal_insert_lsn() END");
	return lsn_parse(PQgetvalue(control->result, 0, 0));
}

static void
report_event(Stream *stream, const Message *message)
{
	json_t *event = json_loadb(message->text, message->length, 0, NULL);
	const char *kind = json_object_get(event, "view") != NULL ? "view" : "table";
	const char *name = text_field(event, kind);
	const char *detail = text_field(event, "detail");

	if (message_is(message, "drop"))
		log_warning("%s %s has been dropped", kind, name);
	else
	{
		(stream->request.on_gap == GAP_STOP ? log_error : log_warning)(
			"the stream of %s %s has a gap", kind, name);
		log_detail("%s", detail != NULL ? detail : message->text);
	}
	json_decref(event);
}

/* In neither case does the slot move past the gap, so a later run cannot overlook it. */
static Outcome
handle_gap(Stream *stream)
{
	if (stream->request.on_gap == GAP_STOP)
	{
		log_hint("Use --from=begin to send history again, or choose with --on-gap.");
		return OUTCOME_FAILED;
	}
	stream->reload_after_commit |= stream->request.on_gap == GAP_RELOAD;
	return OUTCOME_DONE;
}

static Outcome
handle_message(Stream *stream, const char *text, size_t length)
{
	char pos[POS_LENGTH + 1];
	Message message = message_parse(text, length, pos);

	if (message.pos == NULL)
	{
		delivery_write(&stream->delivery, &message);
		return OUTCOME_DONE;
	}
	if (stream->end != 0 && !stream->in_transaction && lsn_of_pos(pos) > stream->end)
	{
		stream->end = stream->delivery.received;
		return OUTCOME_DONE;
	}
	if (!delivery_write(&stream->delivery, &message))
		return OUTCOME_DONE;

	stream->has_rows = true;
	stream->in_transaction = !message_is(&message, "commit");
	if (!stream->in_transaction && stream->reload_after_commit)
		return OUTCOME_AGAIN;
	if (!stream->in_transaction)
		delivery_mark(&stream->delivery, lsn_of_pos(pos));
	else if (message_is(&message, "drop") || message_is(&message, "gap"))
		report_event(stream, &message);
	return message_is(&message, "gap") ? handle_gap(stream) : OUTCOME_DONE;
}

static void
handle_keepalive(Stream *stream, const char *data)
{
	if (!stream->in_transaction)
		delivery_mark(&stream->delivery, get_uint64(data + 1));
	if (data[KEEPALIVE_SIZE - 1] != 0)
	{
		/* A server that is shutting down waits to hear that we have everything. */
		stream->delivery.sink->flush(stream->delivery.sink);
		delivery_wait(&stream->delivery, -1, -1, 0);
		live_send_status(stream, true);
	}
}

static _Noreturn void
handle_end_of_data(Stream *stream)
{
	Connection *connection = &stream->session->replication;

	stream->decoding = false;
	if (!connection_collect(connection))
		connection_fail(connection);
	attempt_disconnected("connection lost: the server has ended the stream");
}

/* Handle one message, if a whole one has come. */
static bool
receive(Stream *stream)
{
	Connection *connection = &stream->session->replication;
	Outcome outcome = OUTCOME_DONE;
	char *data;
	int length = PQgetCopyData(connection->pg, &data, true);

	if (length == 0)
		length = PQconsumeInput(connection->pg) ? PQgetCopyData(connection->pg, &data, true) : -2;
	if (length == -1)
		handle_end_of_data(stream);
	if (length < 0)
		connection_lost(connection);
	if (length == 0)
		return false;

	if (data[0] == 'w' && length > DATA_HEADER)
		outcome = handle_message(stream, data + DATA_HEADER, length - DATA_HEADER);
	else if (data[0] == 'k' && length >= KEEPALIVE_SIZE)
		handle_keepalive(stream, data);
	PQfreemem(data);

	if (outcome == OUTCOME_AGAIN)
		stream->next = START_HISTORY;
	if (outcome != OUTCOME_DONE)
		attempt_abandon(outcome);
	return true;
}

/*
 * A server that is shutting down would wait for a blocked reader for ever.  It ends ordinary
 * sessions first, and then we fail to get a new one, and leave.
 */
static void
keep_control(Stream *stream)
{
	Connection *control = &stream->session->control;

	if (connection_is_alive(control))
		return;
	connection_open(control);
	query_view_hold(control);
}

static bool
is_finished(const Stream *stream)
{
	return !stream->in_transaction &&
		   (stop_requested() || (stream->end != 0 && stream->delivery.received >= stream->end));
}

/* Returns true if it has run out of messages. */
static bool
receive_some(Stream *stream)
{
	for (int i = 0; i < MESSAGES_AT_A_TIME && !stream->delivery.sink->full && !is_finished(stream);
		 i++)
		if (!receive(stream))
			return true;
	return false;
}

static void
await_more(Stream *stream, bool starved)
{
	Session *session = stream->session;
	Sink *sink = stream->delivery.sink;
	Milliseconds until = 0;

	if (starved || sink->full)
	{
		sink->flush(sink);
		until = stream->status_due;
		if (stream->end == 0 && session->deadline < until && !stop_requested())
			until = session->deadline;
	}
	delivery_wait(&stream->delivery, starved ? PQsocket(session->replication.pg) : -1,
				  stop_requested() ? -1 : PQsocket(session->control.pg), until);
}

/* Returns at the end of --duration, or at the first end of a transaction after a signal. */
void
live_follow(Stream *stream)
{
	Session *session = stream->session;

	start_decoding(stream);
	session_established(session);
	if (session->deadline == NEVER && stream->request.duration != NEVER)
		session->deadline = clock_now() + stream->request.duration;

	for (;;)
	{
		bool starved = receive_some(stream);
		bool deserted;

		if (is_finished(stream))
			return;
		await_more(stream, starved);
		deserted = stream->delivery.sink->deserted;
		if (!live_send_status(stream, deserted))
			connection_lost(&session->replication);
		if (deserted)
			exit_on_broken_pipe();
		if (stop_is_overdue())
			attempt_abandon(OUTCOME_INTERRUPTED);
		if (stop_requested())
			continue;

		keep_control(stream);
		if (stream->end == 0 && clock_now() >= session->deadline)
			stream->end = find_end(&session->control);
	}
}
