/*
 * kafka.c
 *	  The sink that turns messages into Kafka records.
 *
 * A message may have to wait: for room in the producer, for a schema's id, or for a sweep.  It then
 * joins a backlog, and is tried again from its start, skipping the records that it has already
 * sent.
 */
#include <string.h>

#include "client/avro_format.h"
#include "client/kafka_route.h"
#include "client/kafka_sweep.h"
#include "client/sink.h"

/* What differs between the plugin's formats. */
typedef struct Dialect
{
	const char *old_row;
	const char *new_row;
	const char *insert_op;
	const char *delete_op;
	bool announces_deletes; /* with a record of their own, before the tombstone */
} Dialect;

static const Dialect json_dialect = {"old", "new", "\"insert\"", "\"delete\"", false};
static const Dialect debezium_dialect = {"before", "after", "\"c\"", "\"d\"", true};

/* The members of a message that concern us, as JSON. */
typedef struct Change
{
	Slice text;
	Slice op;
	Slice relation;
	Slice key;
	Slice old_row;
	Slice new_row;
	Slice pos;
} Change;

typedef struct Waiting
{
	struct Waiting *next;
	size_t length;
	char text[];
} Waiting;

/* How far the first message of the backlog has got. */
typedef struct Progress
{
	int records_sent;
	Sweep *sweep;
	bool done;
} Progress;

typedef struct KafkaSink
{
	Sink sink;
	const Dialect *dialect;
	Router router;
	Producer *producer;
	AvroFormat *avro; /* or NULL */
	Bell bell;
	bool described;

	Waiting *backlog;
	Waiting **backlog_end;
	Progress progress;
	int records_met; /* in this try */

	Buffer relation;
	Buffer old_key;
	Buffer new_key;
	Buffer rewritten;
} KafkaSink;

static Change
parse_change(const Dialect *dialect, Slice text)
{
	Change change = {.text = text};
	Member member;

	while (next_member(&text, &member))
	{
		if (member_is(&member, "op"))
			change.op = member.value;
		else if (member_is(&member, "view") || member_is(&member, "table"))
			change.relation = member.value;
		else if (member_is(&member, "key"))
			change.key = member.value;
		else if (member_is(&member, dialect->old_row))
			change.old_row = member.value;
		else if (member_is(&member, dialect->new_row))
			change.new_row = member.value;
		else if (member_is(&member, "pos"))
			change.pos = member.value;
		else if (member_is(&member, "source"))
			change.relation = member_named(member.value, "relation").value;
	}
	return change;
}

static Slice
without_quotes(Slice word)
{
	return word.length >= 2 ? (Slice){word.data + 1, word.length - 2} : slice_of("");
}

static Record
record_of(const Route *route, const Change *change)
{
	return (Record){.topic = route->topic,
					.partition = RD_KAFKA_PARTITION_UA,
					.relation = route->relation,
					.op = without_quotes(change->op),
					.pos = without_quotes(change->pos)};
}

/* The key and the value are still JSON.  This and the functions below return false to wait. */
static bool
send_record(KafkaSink *self, Route *route, Record record)
{
	if (self->records_met++ < self->progress.records_sent)
		return true;
#ifdef USE_AVRO
	if (self->avro != NULL &&
		((record.key.length > 0 && !avro_format_key(self->avro, route, &record.key)) ||
		 (record.value.length > 0 && !avro_format_value(self->avro, route, &record.value))))
		return false;
#endif
	if (!producer_send(self->producer, &record))
		return false;
	self->progress.records_sent++;
	return true;
}

static bool
send_keyed(KafkaSink *self, Route *route, const Change *change, Slice key, Slice value)
{
	Record record = record_of(route, change);

	record.key = key;
	record.value = value;
	record.part = self->records_met;
	return send_record(self, route, record);
}

static bool
send_delete(KafkaSink *self, Route *route, const Change *change, Slice key)
{
	if ((!route->tombstones || self->dialect->announces_deletes) &&
		!send_keyed(self, route, change, key, change->text))
		return false;
	return !route->tombstones || send_keyed(self, route, change, key, NO_SLICE);
}

/* An update as a delete or an insert, which lacks one of its rows. */
static Change
half_of(KafkaSink *self, const Change *update, const char *op, const char *lacking)
{
	Slice rest = update->text;
	Member member;

	buffer_reset(&self->rewritten);
	while (next_member(&rest, &member))
	{
		if (member_is(&member, "op"))
			member.value = slice_of(op);
		else if (member_is(&member, lacking))
			member.value = slice_of("null");
		append_member(&self->rewritten, member);
	}
	buffer_append_string(&self->rewritten, "}");
	return parse_change(self->dialect, slice_of_buffer(&self->rewritten));
}

static bool
send_row(KafkaSink *self, Route *route, const Change *change)
{
	const Dialect *dialect = self->dialect;
	bool inserted = slice_is(change->op, dialect->insert_op) || slice_is(change->op, "\"r\"");
	Slice old_key = NO_SLICE;
	Slice new_key;
	Change half;

	if (!inserted)
		old_key = route_key(route, change->key, change->old_row, &self->old_key);
	if (slice_is_null(change->new_row))
		return send_delete(self, route, change, old_key);

	new_key = route_key(route, change->key, change->new_row, &self->new_key);
	if (inserted || slices_equal(old_key, new_key))
		return send_keyed(self, route, change, new_key, change->text);

	half = half_of(self, change, dialect->delete_op, dialect->new_row);
	if (!send_delete(self, route, &half, old_key))
		return false;
	half = half_of(self, change, dialect->insert_op, dialect->old_row);
	return send_keyed(self, route, &half, new_key, half.text);
}

/* Every row is gone. */
static bool
send_emptied(KafkaSink *self, Route *route, const Change *change)
{
	Progress *progress = &self->progress;
	int partitions = producer_count_partitions(self->producer, route->topic);
	Record record = record_of(route, change);

	if (partitions == 0)
		return false;
	if (!route->tombstones || self->dialect->announces_deletes)
	{
		/* The key is empty, not null, which a compacted topic would refuse. */
		record.key = slice_of("");
		record.value = change->text;
		for (record.partition = 0; record.partition < partitions; record.partition++)
			if (!send_record(self, route, record))
				return false;
	}
	if (!route->tombstones)
		return true;

	if (progress->sweep == NULL)
	{
		if (!producer_is_idle(self->producer))
			return false;
		log_progress("deleting the rows of %s from topic \"%s\"", route->relation, route->topic);
		progress->sweep = sweep_start(self->producer, route->topic, partitions, &self->bell);
	}
	if (!sweep_continue(progress->sweep, record))
		return false;
	sweep_end(progress->sweep);
	progress->sweep = NULL;
	return true;
}

static void
describe_route(KafkaSink *self, Route *route, json_t *description)
{
	router_describe(&self->router, route, description);
#ifdef USE_AVRO
	if (self->avro != NULL)
		avro_format_describe(self->avro, route);
#endif
}

static bool
send_change(KafkaSink *self, const Change *change)
{
	Route *route;

	/* Kafka has no use for begin and commit. */
	if (change->relation.data == NULL)
		return true;
	buffer_reset(&self->relation);
	append_unquoted(&self->relation, change->relation);
	route = router_find(&self->router, self->relation.data);

	if (slice_is(change->op, "\"describe\""))
	{
		json_error_t error;
		json_t *description = json_loadb(change->text.data, change->text.length, 0, &error);

		if (description == NULL)
			fatal("could not read the description of %s: %s", route->relation, error.text);
		describe_route(self, route, description);
		json_decref(description);
		return true;
	}
	if (slice_is(change->op, "\"truncate\"") || slice_is(change->op, "\"t\"") ||
		slice_is(change->op, "\"drop\""))
		return send_emptied(self, route, change);
	if (slice_is_null(change->old_row) && slice_is_null(change->new_row))
		return true;
	return send_row(self, route, change);
}

static bool
try_message(KafkaSink *self, Slice text)
{
	if (!self->progress.done)
	{
		Change change = parse_change(self->dialect, text);

		self->records_met = 0;
		self->progress.done = send_change(self, &change);
	}
	if (!self->progress.done || !producer_end_message(self->producer))
		return false;
	self->progress = (Progress){0};
	return true;
}

static void
drop_first_waiting(KafkaSink *self)
{
	Waiting *first = self->backlog;

	self->backlog = first->next;
	free(first);
}

/*
 * This is the catalog as it is now, which serves to find mistakes before anything is created.  Rows
 * go by the stream's own describe messages, which hold as of each change.
 */
static void
kafka_describe(Sink *sink, json_t *relations)
{
	KafkaSink *self = (KafkaSink *) sink;

	if (self->described)
		return;
	self->described = true;
	for (size_t i = 0; i < json_array_size(relations); i++)
	{
		json_t *description = json_array_get(relations, i);
		const char *relation = json_string_value(json_object_get(description, "relation"));

		describe_route(self, router_find(&self->router, relation), description);
	}
	for (Route *route = self->router.routes; route != NULL; route = route->next)
	{
#ifdef USE_AVRO
		if (self->avro != NULL)
			avro_format_check(self->avro, route);
#endif
		producer_await_topic(self->producer, route->topic);
	}
}

static void
kafka_write(Sink *sink, const Message *message)
{
	KafkaSink *self = (KafkaSink *) sink;
	Waiting *waiting;

	if (self->backlog == NULL)
	{
		if (try_message(self, (Slice){message->text, message->length}))
			return;
		self->backlog_end = &self->backlog;
	}
	waiting = allocate(sizeof(Waiting) + message->length);
	waiting->length = message->length;
	memcpy(waiting->text, message->text, message->length);
	*self->backlog_end = waiting;
	self->backlog_end = &waiting->next;
	sink->full = true;
}

/* The producer holds records back only for linger.ms, which is the user's to set. */
static void
kafka_flush(Sink *sink)
{
}

static void
kafka_poll(Sink *sink)
{
	KafkaSink *self = (KafkaSink *) sink;

	bell_answer(&self->bell);
	producer_poll(self->producer);
	while (self->backlog != NULL &&
		   try_message(self, (Slice){self->backlog->text, self->backlog->length}))
		drop_first_waiting(self);
	sink->full = self->backlog != NULL;
	sink->acknowledged = producer_acknowledged(self->producer);
}

static void
kafka_close(Sink *sink)
{
	KafkaSink *self = (KafkaSink *) sink;

	if (self->progress.sweep != NULL)
		sweep_end(self->progress.sweep);
	producer_close(self->producer);
#ifdef USE_AVRO
	if (self->avro != NULL)
		avro_format_close(self->avro, self->router.routes);
#endif
	router_free(&self->router);
	while (self->backlog != NULL)
		drop_first_waiting(self);
	buffer_free(&self->relation);
	buffer_free(&self->old_key);
	buffer_free(&self->new_key);
	buffer_free(&self->rewritten);
	free(self);
}

Sink *
kafka_sink_open(const Options *options)
{
	KafkaSink *self = allocate(sizeof(KafkaSink));
	bool debezium = options->format != NULL && strcmp(options->format, "debezium") == 0;

	self->dialect = debezium ? &debezium_dialect : &json_dialect;
	self->router = router_create(options);
#ifdef USE_AVRO
	if (options->schema_registry != NULL)
		self->avro = avro_format_open(options);
#endif
	self->bell = bell_create();
	self->producer = producer_open(options, &self->bell);
	self->sink = (Sink){.describe = kafka_describe,
						.write = kafka_write,
						.flush = kafka_flush,
						.poll = kafka_poll,
						.close = kafka_close,
						.wakeup = self->bell.heard};
	return &self->sink;
}
