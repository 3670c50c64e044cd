/*
 * history.c
 *	  Sending the rows that a new slot's snapshot sees.
 */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "client/stream.h"

#define PAGE_BYTES (1024 * 1024)
#define FIRST_PAGE_ROWS 4
#define MAX_PAGE_ROWS 1000

/* How long in all a reader may keep the snapshot open. */
#define PATIENCE 1000

/* Returns false if the view is still being built. */
static bool
await_view(Connection *control, const char *view)
{
	const char *state;

	if (result_is_true(RUN_SQL(control, "SELECT fold.wait($1, '1 second')", view), 0, 0))
		return true;
	RUN_SQL(control,
			"SELECT state, build_progress = 1, last_error FROM fold.views"
			" WHERE view_name = $1::pg_catalog.regclass",
			view);
	if (PQntuples(control->result) == 0)
		return false;

	state = PQgetvalue(control->result, 0, 0);
	if (result_is_true(control->result, 0, 1))
	{
		if (strcmp(state, "paused") == 0)
			log_warning("view %s is paused, so its changes will not come until it is resumed",
						view);
		return true;
	}
	if (strcmp(state, "building") == 0)
		return false;

	log_error("view %s is %s, and not fully built", view, state);
	if (!PQgetisnull(control->result, 0, 2))
		log_detail("%s", PQgetvalue(control->result, 0, 2));
	log_hint(strcmp(state, "paused") == 0 ? "Call fold.resume or fold.refresh on it."
										  : "Correct the rows that make its query fail.");
	attempt_abandon(OUTCOME_FAILED);
}

/* Have each view built, and as far as can quickly be done, up to date. */
void
history_await_views(Stream *stream)
{
	json_t *relation;
	size_t i;

	json_array_foreach (stream->request.relations, i, relation)
	{
		const char *name = text_field(relation, "relation");

		if (strcmp(text_field(relation, "kind"), "view") != 0 ||
			await_view(&stream->session->control, name))
			continue;
		log_info("waiting for view %s to be built", name);
		while (!await_view(&stream->session->control, name))
			;
	}
}

/*
 * Send a message of our own, which this frees.  Records of the WAL are aligned, so the positions on
 * either side of the slot's are no transaction's, and are ours to use.
 */
static void
send_own(Stream *stream, Lsn lsn, size_t number, json_t *object)
{
	char pos[POS_LENGTH + 1];
	char *text;

	snprintf(pos, sizeof(pos), POS_FORMAT, lsn, (unsigned) number);
	json_object_set_new(object, "pos", json_string(pos));
	if ((text = json_dumps(object, JSON_COMPACT)) == NULL)
		fatal("out of memory");
	delivery_write(&stream->delivery, &(Message){text, strlen(text), pos});
	free(text);
	json_decref(object);
}

static json_t *
truncate_message(const Stream *stream, const json_t *relation)
{
	json_int_t now = (json_int_t) time(NULL) * 1000;

	if (!stream->request.debezium)
		return json_pack("{ss ss}", "op", "truncate", text_field(relation, "kind"),
						 text_field(relation, "relation"));
	return json_pack("{ss s{ss ss ss ss ss ss sI sI} sI}", "op", "t", "source", "connector",
					 "pg_fold", "db", PQdb(stream->session->control.pg), "schema",
					 text_field(relation, "schema"), "table", text_field(relation, "name"),
					 "relation", text_field(relation, "relation"), "snapshot", "true", "lsn",
					 (json_int_t) stream->slot.confirmed, "ts_ms", now, "ts_ms", now);
}

static void
clear_rows(Stream *stream)
{
	json_t *relation;
	size_t i;

	json_array_foreach (stream->request.relations, i, relation)
		send_own(stream, stream->slot.confirmed - 1, i, truncate_message(stream, relation));
}

/* Tell the subscriber that what lies before the new slot is lost. */
void
history_send_gap(Stream *stream, const char *detail)
{
	json_t *relation;
	size_t i;

	json_array_foreach (stream->request.relations, i, relation)
		send_own(stream, stream->slot.confirmed + 1, i,
				 json_pack("{ss ss ss ss}", "op", "gap", text_field(relation, "kind"),
						   text_field(relation, "relation"), "reason", "slot", "detail", detail));
}

/* A slot whose history has failed would only hold back WAL. */
static void
drop_slot(void *arg)
{
	Stream *stream = arg;

	if (PQtransactionStatus(stream->session->replication.pg) != PQTRANS_IDLE)
		RUN_SQL(&stream->session->replication, "ROLLBACK");
	slot_drop(&stream->slot);
	slot_set_history_unfinished(&stream->slot, stream->has_rows);
}

static void
run(Stream *stream, const char *sql)
{
	Connection *connection = &stream->session->replication;

	if (TRY_SQL(connection, sql))
		return;

	/* A view lost trust after we had waited for it. */
	if (connection_error_is(connection, "55000"))
	{
		log_progress("%s", PQresultErrorField(connection->result, PG_DIAG_MESSAGE_PRIMARY));
		attempt_sleep(100);
		attempt_abandon(OUTCOME_AGAIN);
	}
	connection_fail(connection);
}

/* Returns the size of the next page, or zero after the last. */
static int
send_page(Stream *stream, int wanted, bool first)
{
	Connection *connection = &stream->session->replication;
	size_t widest = 1;
	int rows;

	run(stream, connection_format(connection, "FETCH %d FROM history", wanted));

	/* Not before, so that a history that fails at once leaves the subscriber what it has. */
	if (first && stream->has_rows)
		clear_rows(stream);
	rows = PQntuples(connection->result);
	for (int row = 0; row < rows; row++)
	{
		char pos[POS_LENGTH + 1];
		Message message = message_parse(PQgetvalue(connection->result, row, 0),
										PQgetlength(connection->result, row, 0), pos);

		delivery_write(&stream->delivery, &message);
		stream->has_rows = true;
		if (message.length > widest)
			widest = message.length;
	}
	if (rows < wanted)
		return 0;
	wanted = wanted * 4 < MAX_PAGE_ROWS ? wanted * 4 : MAX_PAGE_ROWS;
	return PAGE_BYTES / widest < (size_t) wanted ? (int) (PAGE_BYTES / widest) + 1 : wanted;
}

/*
 * An open snapshot holds back vacuum, and its locks hold up DDL.  So if the reader is slow we
 * commit, which has the server set aside the cursor's remaining rows.
 */
static void
send_rows(void *arg)
{
	Stream *stream = arg;
	Connection *connection = &stream->session->replication;
	Delivery *delivery = &stream->delivery;
	Milliseconds patience = PATIENCE;

	connection_format(connection,
					  "DECLARE history NO SCROLL CURSOR WITH HOLD FOR SELECT fold.stream_history(");
	request_append_array(&stream->request, connection);
	buffer_append_string(&connection->sql, ", ");
	connection_append_literal(connection, stream->request.since);
	buffer_printf(&connection->sql, ", '" LSN_FORMAT "')", LSN_ARGS(stream->slot.confirmed));
	run(stream, connection->sql.data);

	for (int page = send_page(stream, FIRST_PAGE_ROWS, true); page > 0;
		 page = send_page(stream, page, false))
	{
		delivery->sink->flush(delivery->sink);
		delivery_wait(delivery, -1, -1, 0);
		while (delivery->sink->full)
		{
			Milliseconds start = clock_now();

			attempt_check_signals();
			delivery_wait(delivery, -1, -1, NEVER);
			if (patience > 0 && (patience -= clock_now() - start) <= 0)
				run(stream, "COMMIT");
		}
	}
	run(stream, patience > 0 ? "CLOSE history; COMMIT" : "CLOSE history");
}

void
history_await_sink(Stream *stream)
{
	Delivery *delivery = &stream->delivery;

	delivery->sink->flush(delivery->sink);
	while (!delivery_is_complete(delivery))
	{
		attempt_check_signals();
		delivery_wait(delivery, -1, -1, NEVER);
	}
}

/* Make the slot afresh, and return when all that precedes it has been acknowledged. */
void
history_send(Stream *stream)
{
	Outcome outcome;

	history_await_views(stream);
	slot_set_history_unfinished(&stream->slot, true);
	slot_create(&stream->slot, true);
	session_established(stream->session);
	delivery_restart(&stream->delivery, stream->slot.confirmed);

	if ((outcome = attempt(send_rows, stream)) != OUTCOME_DONE)
	{
		if (outcome == OUTCOME_FAILED && stream->slot.durable)
			attempt(drop_slot, stream);
		attempt_abandon(outcome);
	}
	history_await_sink(stream);
}
