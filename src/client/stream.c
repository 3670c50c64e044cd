/*
 * stream.c
 *	  The stream command: where each connection takes up the stream, and how it ends.
 */
#include <stdio.h>
#include <string.h>

#include "client/commands.h"
#include "client/diagnose.h"
#include "client/query_view.h"
#include "client/stream.h"

static void
open_replication(void *connection)
{
	connection_open(connection);
}

/* Connect for replication, and take the slot's name.  Returns how far the server's WAL reaches. */
static Lsn
connect_replication(Stream *stream)
{
	Session *session = stream->session;
	Outcome outcome = attempt(open_replication, &session->replication);
	PGresult *identity;
	Lsn wal_end;

	if (outcome == OUTCOME_DISCONNECTED && !session->established)
		diagnose_replication_refused(&session->control, attempt_trouble());
	if (outcome != OUTCOME_DONE)
		attempt_abandon(outcome);

	slot_acquire(&stream->slot, !session->established);
	identity = RUN_SQL(&session->replication, "IDENTIFY_SYSTEM");
	wal_end = lsn_parse(PQgetvalue(identity, 0, 2));
	if (stream->system == NULL)
	{
		stream->system = copy_string(PQgetvalue(identity, 0, 0));
		if (stream->slot.durable)
			position_load(&stream->delivery.position, session->options, stream->system);
		stream->delivery.received = stream->delivery.position.lsn;
	}
	else if (strcmp(stream->system, PQgetvalue(identity, 0, 0)) != 0)
	{
		log_error("the connection now leads to another cluster, with system identifier %s, not %s",
				  PQgetvalue(identity, 0, 0), stream->system);
		attempt_abandon(OUTCOME_FAILED);
	}
	return wal_end;
}

/* Why the slot cannot go on from what the subscriber has had, or NULL if it can. */
static const char *
find_gap(const Stream *stream, Lsn wal_end)
{
	const Slot *slot = &stream->slot;
	Lsn received = stream->delivery.received;

	if (!slot->durable)
		return "the temporary slot was lost with the connection";
	if (!slot->exists)
		return received != 0 ? "the slot has been dropped" : "the slot does not exist";
	if (slot->invalidated)
		return "the server has invalidated the slot, and removed what it needs";
	if (received == 0)
		return NULL;
	if (slot->confirmed > received)
		return "the slot has been made again, or read by somebody else";
	if (received > wal_end)
		return "the server has gone back to before what was delivered";
	if (stream->delivery.position.fingerprint != request_fingerprint(&stream->request))
		return "the slot was last read with other relations, or another --filter or --emit";
	return NULL;
}

static GapAction
report_gap(const Stream *stream, const char *gap)
{
	const Options *options = stream->session->options;
	const Slot *slot = &stream->slot;
	GapAction action = stream->request.on_gap;

	/* Nothing is hidden by starting again, and nothing was meant to last. */
	if (options->on_gap == NULL && !slot->durable && stream->request.start != START_NOW)
		action = GAP_RELOAD;

	if (slot->durable)
		(action == GAP_STOP ? log_error : log_warning)(
			"cannot resume from replication slot \"%s\": %s", slot->name, gap);
	else
		(action == GAP_STOP ? log_error : log_warning)("cannot resume: %s", gap);

	if (slot->exists && slot->invalidated)
		log_detail("It fell too far behind; see max_slot_wal_keep_size.");
	else if (slot->exists && stream->delivery.position.is_open)
		log_detail("The slot is at " LSN_FORMAT ", and file \"%s\" at " LSN_FORMAT ".",
				   LSN_ARGS(slot->confirmed), stream->delivery.position.path,
				   LSN_ARGS(stream->delivery.position.lsn));
	if (action == GAP_RELOAD)
		log_info("sending history again");
	else if (action == GAP_STOP && slot->durable)
		log_hint("Use --from=begin to send history again, or --on-gap=continue to do without what "
				 "is missing.");
	else if (action == GAP_STOP)
		log_hint("Use --slot for a position that outlasts the connection.");
	return action;
}

/* From here on, the subscriber lacks nothing that comes before "lsn". */
static void
settle_at(Stream *stream, Lsn lsn)
{
	Position *position = &stream->delivery.position;

	position->fingerprint = request_fingerprint(&stream->request);
	position_set(position, lsn);
	position_sync(position);
	slot_set_history_unfinished(&stream->slot, false);
	stream->next = START_OFFSET;
	stream->in_transaction = stream->reload_after_commit = false;
}

static void
start_with_history(Stream *stream)
{
	stream->next = START_HISTORY;
	history_send(stream);
	settle_at(stream, stream->slot.confirmed);
}

static void
start_now(Stream *stream)
{
	if (stream->slot.exists)
		log_warning("skipping the changes that replication slot \"%s\" holds", stream->slot.name);
	history_await_views(stream);
	slot_create(&stream->slot, false);
	delivery_restart(&stream->delivery, stream->slot.confirmed);
	settle_at(stream, stream->slot.confirmed);
}

/* Keep what the slot still holds, and tell the subscriber about the rest. */
static void
start_after_gap(Stream *stream, const char *gap, Lsn wal_end)
{
	Delivery *delivery = &stream->delivery;
	Slot *slot = &stream->slot;

	if (!slot->exists || slot->invalidated)
		slot_create(slot, false);
	else if (delivery->received > slot->confirmed && delivery->received <= wal_end)
		slot->confirmed = delivery->received;
	delivery_restart(delivery, slot->confirmed);
	history_send_gap(stream, gap);
	history_await_sink(stream);
	settle_at(stream, slot->confirmed);
}

static void
resume(Stream *stream, Lsn wal_end)
{
	const char *gap = find_gap(stream, wal_end);

	if (gap == NULL)
	{
		/* With no record of our own, we can only take the slot's word. */
		if (stream->delivery.received == 0)
		{
			delivery_restart(&stream->delivery, stream->slot.confirmed);
			settle_at(stream, stream->slot.confirmed);
		}
		stream->next = START_OFFSET;
		return;
	}
	switch (report_gap(stream, gap))
	{
		case GAP_STOP:
			attempt_abandon(OUTCOME_FAILED);
		case GAP_RELOAD:
			start_with_history(stream);
			break;
		case GAP_CONTINUE:
			start_after_gap(stream, gap, wal_end);
			break;
	}
}

static void
take_up(Stream *stream, Lsn wal_end)
{
	const Slot *slot = &stream->slot;
	bool ran_before = slot->exists || slot->history_unfinished || stream->delivery.received != 0;

	if (!stream->session->established)
		stream->has_rows = ran_before;

	if (stream->next == START_NOW)
		start_now(stream);
	else if (stream->next == START_HISTORY || (stream->next == START_ANYHOW && !ran_before))
		start_with_history(stream);
	else if (slot->history_unfinished)
	{
		log_warning("the history of replication slot \"%s\" was cut short", slot->name);
		log_info("sending history again");
		start_with_history(stream);
	}
	else
		resume(stream, wal_end);
}

static void
connect_and_stream(void *arg)
{
	Stream *stream = arg;
	Session *session = stream->session;
	Sink *sink = stream->delivery.sink;
	Lsn wal_end;
	bool resuming;

	stream->decoding = false;
	connection_open(&session->control);
	require_extension(&session->control);
	require_logical_wal(&session->control);
	wal_end = connect_replication(stream);

	session->sweep = session->options->query != NULL;
	resuming =
		stream->slot.exists && (stream->next == START_ANYHOW || stream->next == START_OFFSET);
	request_describe(&stream->request, &session->control,
					 query_view_acquire(&session->control, resuming));
	query_view_hold(&session->replication);
	if (sink->describe != NULL)
		sink->describe(sink, stream->request.relations);

	take_up(stream, wal_end);
	live_follow(stream);
}

static void
drop_slot(void *arg)
{
	Stream *stream = arg;
	Slot *slot = &stream->slot;
	bool known;

	connection_open(&stream->session->control);
	connect_replication(stream);
	known = slot->exists || slot->history_unfinished || stream->delivery.received != 0;
	if (slot->exists)
		slot_drop(slot);
	slot_set_history_unfinished(slot, false);
	position_forget(&stream->delivery.position);
	stream->session->sweep = true;
	if (!known)
		fatal("replication slot \"%s\" does not exist", slot->name);
}

/* However the stream ended, deliver what has been read, and let the slot move past it. */
static void
finish(Stream *stream)
{
	Delivery *delivery = &stream->delivery;
	Sink *sink = delivery->sink;

	sink->flush(sink);
	delivery_wait(delivery, -1, -1, 0);
	while (!delivery_is_complete(delivery) && !stop_is_overdue())
	{
		live_send_status(stream, false);
		delivery_wait(delivery, -1, -1, NEVER);
	}
	live_send_status(stream, true);
	position_sync(&delivery->position);

	if (!delivery_is_complete(delivery) || stream->in_transaction)
		log_warning(stream->slot.durable ? "stopped in mid-delivery; the slot keeps what is missing"
										 : "stopped in mid-delivery");
	sink->close(sink);
}

void
stream_command(Options *options)
{
	static Stream stream;
	Outcome outcome;

	stream.request = request_parse(options);
	stream.next = stream.request.start;
	stream.session = session_create(options);
	stream.slot = (Slot){&stream.session->control, &stream.session->replication};
	if (options->drop_slot)
	{
		session_exit_unless_done(attempt(drop_slot, &stream));
		return;
	}

	sink_check_options(options);
	stream.delivery.sink = sink_open(options);

	outcome = session_run(stream.session, connect_and_stream, &stream);
	finish(&stream);
	session_exit_unless_done(outcome);
	if (stream.next != START_OFFSET)
		fatal(stream.next == START_HISTORY ? "stopped before history was complete"
										   : "stopped before the stream had begun");
}
