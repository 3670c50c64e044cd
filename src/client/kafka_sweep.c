/*
 * kafka_sweep.c
 *	  Deleting all of a relation's rows from a topic.
 *
 * The stream tells of a TRUNCATE or DROP without listing the rows, and Kafka deletes only by key.
 * So we read the topic, a partition at a time, and send a tombstone for each key that has a row.
 *
 * A tombstone's "part" is the offset of the record that it deletes, plus one.  Positions then rise
 * within the partition, and are the same if an interrupted sweep is made again.
 */
#include <jansson.h>
#include <string.h>

#include "client/kafka_sweep.h"

/* Beyond this we delete the keys seen so far, and at worst delete some of them again later. */
#define MAX_KEY_BYTES ((size_t) 16 * 1024 * 1024)
#define KEY_OVERHEAD 100

#define RECORDS_AT_A_TIME 10000

struct Sweep
{
	Producer *producer;
	const Bell *bell;
	rd_kafka_t *consumer;
	rd_kafka_topic_t *topic;
	rd_kafka_queue_t *queue;
	int partitions;
	int partition;
	bool at_end;  /* of that partition */
	json_t *live; /* keys in hex, and their last offsets, in the order of those */
	size_t live_bytes;
	Buffer key;
};

static Sweep *running;

/* librdkafka's threads must not outlive the libraries that they use. */
static void
end_running(void)
{
	if (running != NULL)
		sweep_end(running);
}

static _Noreturn void
give_up(const char *topic, rd_kafka_resp_err_t error)
{
	log_error("could not read Kafka topic \"%s\": %s", topic, rd_kafka_err2str(error));
	log_detail("After TRUNCATE or DROP, the topic is read to find which keys need a tombstone.");
	log_hint("Allow the Kafka user Read on the topic, or use --tombstones=off.");
	exit(EXIT_FAILURE);
}

static void
start_partition(Sweep *self)
{
	self->at_end = false;
	if (rd_kafka_consume_start_queue(self->topic, self->partition, RD_KAFKA_OFFSET_BEGINNING,
									 self->queue) != 0)
		give_up(rd_kafka_topic_name(self->topic), rd_kafka_last_error());
}

/* All earlier records must have been acknowledged. */
Sweep *
sweep_start(Producer *producer, const char *topic, int partitions, const Bell *bell)
{
	static bool registered;
	Sweep *self = allocate(sizeof(Sweep));

	self->producer = producer;
	self->bell = bell;
	self->partitions = partitions;
	self->live = json_object();
	self->consumer = producer_open_consumer(producer);
	self->topic = rd_kafka_topic_new(self->consumer, topic, NULL);
	if (self->topic == NULL)
		give_up(topic, rd_kafka_last_error());
	self->queue = rd_kafka_queue_new(self->consumer);
	rd_kafka_queue_io_event_enable(self->queue, bell->rung, "", 1);
	start_partition(self);

	running = self;
	if (!registered)
		registered = atexit(end_running) == 0;
	return self;
}

static bool
belongs_to(const rd_kafka_message_t *record, const char *relation)
{
	rd_kafka_headers_t *headers;
	const void *value;
	size_t length;

	return rd_kafka_message_headers(record, &headers) == 0 &&
		   rd_kafka_header_get_last(headers, HEADER_RELATION, &value, &length) == 0 &&
		   slice_is((Slice){value, length}, relation);
}

static void
note_record(Sweep *self, const rd_kafka_message_t *record)
{
	const unsigned char *key = record->key;
	size_t size = 2 * record->key_len + KEY_OVERHEAD;

	buffer_reset(&self->key);
	for (size_t i = 0; i < record->key_len; i++)
	{
		buffer_append(&self->key, &"0123456789abcdef"[key[i] / 16], 1);
		buffer_append(&self->key, &"0123456789abcdef"[key[i] % 16], 1);
	}
	if (json_object_del(self->live, self->key.data) == 0)
		self->live_bytes -= size;
	if (record->payload == NULL)
		return;
	if (json_object_set_new_nocheck(self->live, self->key.data, json_integer(record->offset)) != 0)
		fatal("out of memory");
	self->live_bytes += size;
}

static void
note_error(Sweep *self, rd_kafka_resp_err_t error)
{
	switch (error)
	{
		case RD_KAFKA_RESP_ERR__PARTITION_EOF:
			self->at_end = true;
			break;
		case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
		case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
		case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
			give_up(rd_kafka_topic_name(self->topic), error);
		default:
			log_warning("Kafka: %s; retrying", rd_kafka_err2str(error));
			break;
	}
}

/* Returns false if there is nothing to read for now. */
static bool
read_record(Sweep *self, const char *relation)
{
	rd_kafka_message_t *record = rd_kafka_consume_queue(self->queue, 0);
	rd_kafka_resp_err_t error;
	bool current;

	if (record == NULL)
		return false;
	error = record->err;
	current = record->partition == self->partition;
	if (current && error == 0 && record->key_len > 0 && belongs_to(record, relation))
		note_record(self, record);
	rd_kafka_message_destroy(record);
	if (current && error != 0)
		note_error(self, error);
	return true;
}

static bool
delete_live_keys(Sweep *self, Record *tombstone)
{
	void *first;

	while ((first = json_object_iter(self->live)) != NULL)
	{
		const char *hex = json_object_iter_key(first);

		buffer_reset(&self->key);
		append_unhexed(&self->key, slice_of(hex));
		tombstone->partition = self->partition;
		tombstone->key = slice_of_buffer(&self->key);
		tombstone->value = NO_SLICE;
		tombstone->part = json_integer_value(json_object_iter_value(first)) + 1;
		if (!producer_send(self->producer, tombstone))
			return false;
		json_object_del(self->live, hex);
	}
	self->live_bytes = 0;
	return true;
}

/* Returns true when all tombstones have been handed to the producer. */
bool
sweep_continue(Sweep *self, Record tombstone)
{
	rd_kafka_poll(self->consumer, 0);
	for (int i = 0; i < RECORDS_AT_A_TIME; i++)
	{
		if ((self->at_end || self->live_bytes > MAX_KEY_BYTES) &&
			!delete_live_keys(self, &tombstone))
			return false;
		if (self->at_end)
		{
			if (self->partition + 1 == self->partitions)
				return true;
			rd_kafka_consume_stop(self->topic, self->partition++);
			start_partition(self);
		}
		if (!read_record(self, tombstone.relation))
			return false;
	}

	/* Give the caller a turn, and have it come straight back. */
	bell_ring(self->bell);
	return false;
}

void
sweep_end(Sweep *self)
{
	running = NULL;
	rd_kafka_consume_stop(self->topic, self->partition);
	rd_kafka_queue_destroy(self->queue);
	rd_kafka_topic_destroy(self->topic);
	rd_kafka_destroy(self->consumer);
	json_decref(self->live);
	buffer_free(&self->key);
	free(self);
}
