/*
 * kafka_producer.c
 *	  Sending records in order, and learning which have arrived.
 *
 * A message of the stream becomes any number of records, and partitions acknowledge them in any
 * order.  So each message in a window has a count of its records that are still under way.
 *
 * librdkafka retries whatever can be retried.  Any other failure ends the program, with the slot
 * still before that message.  No later record of its partition may have arrived, or a consumer
 * would take it for a repeat when it comes.  Brokers see to that by sequence numbers, but accept
 * any from a producer that they do not know, so a partition's first record has to travel alone.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/kafka_producer.h"
#include "client/kafka_settings.h"

#define WINDOW 65536

/* Also long enough to try each address of a broker that refuses connections. */
#define METADATA_TIMEOUT_MS 3000
#define REPORT_TIMEOUT_MS 500
#define WARNING_INTERVAL_MS 30000

/* Well within the time for which a broker remembers an idle producer: by default, a day. */
#define KNOWN_FOR_MS (10 * 60 * 1000)

typedef struct Partition
{
	uint32_t under_way;
	Milliseconds known_until;
} Partition;

typedef struct Topic
{
	struct Topic *next;
	rd_kafka_topic_t *handle;
	Milliseconds missing_until; /* while it is being created; zero until it is found missing */
	int count;					/* zero until it is known, then fixed, so that no key moves */
	Partition *partitions;
} Topic;

struct Producer
{
	const Options *options;
	rd_kafka_t *client;
	Partitioner partitioner;
	Topic *topics;

	uint64_t acknowledged; /* messages */
	uint64_t current;
	uint32_t under_way[WINDOW]; /* by a message's number, modulo the window */
	uint64_t total_under_way;

	bool connected;		  /* a broker has answered, now or earlier */
	bool all_down;		  /* at some time */
	bool rejected;		  /* authentication has failed, at some time */
	char trouble[512];	  /* the last that librdkafka reported */
	bool warned;		  /* since a record last arrived */
	Milliseconds warn_at; /* unless a record arrives first */

	rd_kafka_resp_err_t failure; /* of the first record that cannot be delivered */
	char *failed_topic;
};

static Producer *running;

static Topic *
find_topic(const Producer *self, const char *name)
{
	Topic *topic = self->topics;

	while (topic != NULL && strcmp(rd_kafka_topic_name(topic->handle), name) != 0)
		topic = topic->next;
	return topic;
}

static void
on_delivery(rd_kafka_t *client, const rd_kafka_message_t *record, void *opaque)
{
	Producer *self = opaque;
	uint32_t *under_way = record->_private;

	if (record->err == RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		Topic *topic = find_topic(self, rd_kafka_topic_name(record->rkt));

		topic->partitions[record->partition].under_way--;
		topic->partitions[record->partition].known_until = clock_now() + KNOWN_FOR_MS;
		(*under_way)--;
		self->total_under_way--;
	}
	else if (self->failure == RD_KAFKA_RESP_ERR_NO_ERROR &&
			 record->err != RD_KAFKA_RESP_ERR__PURGE_QUEUE &&
			 record->err != RD_KAFKA_RESP_ERR__PURGE_INFLIGHT)
	{
		self->failure = record->err;
		self->failed_topic = copy_string(rd_kafka_topic_name(record->rkt));
	}
}

static void
on_error(rd_kafka_t *client, int error, const char *reason, void *opaque)
{
	Producer *self = opaque;

	if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
		self->all_down = true;
	else if (error != RD_KAFKA_RESP_ERR__FATAL)
	{
		bool news =
			!self->warned || (error == RD_KAFKA_RESP_ERR__AUTHENTICATION && !self->rejected);

		self->rejected |= error == RD_KAFKA_RESP_ERR__AUTHENTICATION;
		snprintf(self->trouble, sizeof(self->trouble), "%s", reason);
		if (self->connected && news)
			log_warning("Kafka: %s; retrying", reason);
		self->warned |= self->connected;
	}
}

static rd_kafka_t *
create_client(rd_kafka_type_t type, rd_kafka_conf_t *settings)
{
	char error[512];
	rd_kafka_t *client = rd_kafka_new(type, settings, error, sizeof(error));

	if (client == NULL)
		fatal("could not set up the Kafka client: %s", error);
	return client;
}

/* librdkafka's threads must not outlive the libraries that they use. */
static void
stop_client(void)
{
	if (running == NULL)
		return;
	rd_kafka_purge(running->client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
										RD_KAFKA_PURGE_F_NON_BLOCKING);
	rd_kafka_poll(running->client, 0);
	while (running->topics != NULL)
	{
		Topic *topic = running->topics;

		running->topics = topic->next;
		rd_kafka_topic_destroy(topic->handle);
		free(topic->partitions);
		free(topic);
	}
	rd_kafka_destroy(running->client);
	running = NULL;
}

static Milliseconds
setup_deadline(const Producer *self)
{
	return clock_now() +
		   settings_number(rd_kafka_conf(self->client), "socket.connection.setup.timeout.ms");
}

/* A wrong address or password should not look like an outage, so the first attempt has a limit. */
static void
await_broker(Producer *self)
{
	Milliseconds patience = clock_now() + METADATA_TIMEOUT_MS;
	Milliseconds deadline = setup_deadline(self);
	const struct rd_kafka_metadata *metadata;

	while (rd_kafka_metadata(self->client, false, NULL, &metadata, METADATA_TIMEOUT_MS) != 0)
	{
		rd_kafka_poll(self->client, 10);
		if (stop_requested())
			return;
		if (self->rejected || (self->all_down && clock_now() >= patience) || clock_now() > deadline)
		{
			log_error("could not connect to Kafka at \"%s\": %s", self->options->kafka,
					  self->trouble[0] != '\0' ? self->trouble : "no broker answered");
			exit(EXIT_NO_CONNECTION);
		}
	}
	rd_kafka_metadata_destroy(metadata);
	rd_kafka_poll(self->client, 0);
	self->connected = true;
}

Producer *
producer_open(const Options *options, const Bell *bell)
{
	Producer *self = allocate(sizeof(Producer));
	rd_kafka_conf_t *settings = settings_for_producer(options);
	rd_kafka_queue_t *events;

	rd_kafka_conf_set_opaque(settings, self);
	rd_kafka_conf_set_dr_msg_cb(settings, on_delivery);
	rd_kafka_conf_set_error_cb(settings, on_error);
	self->options = options;
	self->partitioner = settings_partitioner(settings);
	self->client = create_client(RD_KAFKA_PRODUCER, settings);
	running = self;
	atexit(stop_client);

	events = rd_kafka_queue_get_main(self->client);
	rd_kafka_queue_io_event_enable(events, bell->rung, "", 1);
	rd_kafka_queue_destroy(events);
	await_broker(self);
	return self;
}

void
producer_close(Producer *self)
{
	stop_client();
	free(self->failed_topic);
	free(self);
}

rd_kafka_t *
producer_open_consumer(const Producer *self)
{
	return create_client(RD_KAFKA_CONSUMER, settings_for_consumer(self->options));
}

static _Noreturn void
give_up(const Producer *self, const char *topic, rd_kafka_resp_err_t error)
{
	log_error("could not send to Kafka topic \"%s\": %s", topic, rd_kafka_err2str(error));
	if (self->options->slot != NULL && self->current > 0)
		log_detail("Nothing is lost: the slot has not moved past what Kafka has acknowledged.");
	switch (error)
	{
		case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
		case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
			log_hint("Raise the topic's max.message.bytes and --kafka-option message.max.bytes, or "
					 "leave out large columns with --columns. The Kafka option batch.size must "
					 "also be within the topic's limit.");
			break;
		case RD_KAFKA_RESP_ERR__QUEUE_FULL:
			log_hint("Raise --kafka-option queue.buffering.max.kbytes above the record's size.");
			break;
		case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
		case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
		case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
			log_hint("Create the topic, or name another with --topic.");
			break;
		case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
			log_hint("Allow the Kafka user Write on the topic.");
			break;
		default:
			break;
	}
	exit(EXIT_FAILURE);
}

/* Asking also creates the topic, where the broker allows that. */
static void
count_partitions(const Producer *self, Topic *topic)
{
	const struct rd_kafka_metadata *metadata;
	rd_kafka_resp_err_t error;

	if (rd_kafka_metadata(self->client, false, topic->handle, &metadata, METADATA_TIMEOUT_MS) != 0)
		return;
	error = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__PARTIAL;
	if (error == RD_KAFKA_RESP_ERR_NO_ERROR && metadata->topics[0].partition_cnt > 0)
	{
		topic->count = metadata->topics[0].partition_cnt;
		topic->partitions = allocate(topic->count * sizeof(Partition));
	}
	rd_kafka_metadata_destroy(metadata);

	if (topic->missing_until == 0)
		topic->missing_until = setup_deadline(self);
	if (topic->count == 0 &&
		(error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
		 error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION || clock_now() > topic->missing_until))
		give_up(self, rd_kafka_topic_name(topic->handle), error);
}

static Topic *
open_topic(Producer *self, const char *name)
{
	Topic *topic = find_topic(self, name);

	if (topic == NULL)
	{
		rd_kafka_topic_t *handle = rd_kafka_topic_new(self->client, name, NULL);

		if (handle == NULL)
			give_up(self, name, rd_kafka_last_error());
		topic = allocate(sizeof(Topic));
		*topic = (Topic){.next = self->topics, .handle = handle};
		self->topics = topic;
	}
	if (topic->count == 0)
		count_partitions(self, topic);
	return topic;
}

/* Zero if that cannot be learned now. */
int
producer_count_partitions(Producer *self, const char *topic)
{
	return open_topic(self, topic)->count;
}

/* Exits if the topic cannot be had.  Should the brokers fall silent, that is an outage. */
void
producer_await_topic(Producer *self, const char *name)
{
	Milliseconds deadline = setup_deadline(self) + 2 * METADATA_TIMEOUT_MS;

	while (open_topic(self, name)->count == 0 && !stop_requested() && clock_now() < deadline)
		rd_kafka_poll(self->client, 20);
}

bool
producer_send(Producer *self, const Record *record)
{
	uint32_t *under_way = &self->under_way[self->current % WINDOW];
	Topic *topic = open_topic(self, record->topic);
	int32_t number = record->partition;
	char longer[64];
	Slice pos = record->pos;
	rd_kafka_resp_err_t error;

	if (topic->count == 0)
		return false;
	if (number == RD_KAFKA_PARTITION_UA)
		number = self->partitioner(topic->handle, record->key.data, record->key.length,
								   topic->count, NULL, NULL);
	if (topic->partitions[number].under_way > 0 &&
		clock_now() >= topic->partitions[number].known_until)
		return false;

	if (record->part > 0)
	{
		snprintf(longer, sizeof(longer), "%.*s-%012" PRIX64, (int) pos.length, pos.data,
				 record->part);
		pos = slice_of(longer);
	}
	error =
		rd_kafka_producev(self->client, RD_KAFKA_V_RKT(topic->handle), RD_KAFKA_V_PARTITION(number),
						  RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_OPAQUE(under_way),
						  RD_KAFKA_V_KEY(record->key.data, record->key.length),
						  RD_KAFKA_V_VALUE((void *) record->value.data, record->value.length),
						  RD_KAFKA_V_HEADER(HEADER_POS, pos.data, pos.length),
						  RD_KAFKA_V_HEADER(HEADER_OP, record->op.data, record->op.length),
						  RD_KAFKA_V_HEADER(HEADER_RELATION, record->relation, -1), RD_KAFKA_V_END);

	/* The cause of a fatal error is for producer_poll() to report. */
	if (error == RD_KAFKA_RESP_ERR__FATAL ||
		(error == RD_KAFKA_RESP_ERR__QUEUE_FULL && !producer_is_idle(self)))
		return false;
	if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
		give_up(self, record->topic, error);

	if (self->total_under_way++ == 0)
		self->warn_at = clock_now() + WARNING_INTERVAL_MS;
	topic->partitions[number].under_way++;
	(*under_way)++;
	return true;
}

/* How many of the first messages have wholly arrived. */
uint64_t
producer_acknowledged(Producer *self)
{
	while (self->acknowledged < self->current && self->under_way[self->acknowledged % WINDOW] == 0)
		self->acknowledged++;
	return self->acknowledged;
}

bool
producer_end_message(Producer *self)
{
	if (self->current + 1 - producer_acknowledged(self) >= WINDOW)
		return false;
	self->current++;
	return true;
}

bool
producer_is_idle(const Producer *self)
{
	return self->total_under_way == 0;
}

static void
check_for_failure(Producer *self)
{
	char reason[512];
	bool broken = rd_kafka_fatal_error(self->client, reason, sizeof(reason)) != 0;

	/* The report on the record that caused it says more, and may be a moment behind. */
	if (broken && self->failure == RD_KAFKA_RESP_ERR_NO_ERROR)
		rd_kafka_flush(self->client, REPORT_TIMEOUT_MS);
	if (self->failure != RD_KAFKA_RESP_ERR_NO_ERROR)
		give_up(self, self->failed_topic, self->failure);
	if (broken)
		fatal("could not send to Kafka: %s", reason);
}

void
producer_poll(Producer *self)
{
	uint64_t before = self->total_under_way;

	while (rd_kafka_poll(self->client, 0) > 0)
		;
	check_for_failure(self);

	if (self->total_under_way < before)
	{
		if (self->warned)
			log_info("Kafka is acknowledging records again");
		self->warned = self->rejected = false;
		self->warn_at = clock_now() + WARNING_INTERVAL_MS;
		self->trouble[0] = '\0';
	}
	else if (!producer_is_idle(self) && clock_now() >= self->warn_at)
	{
		log_warning("still waiting for Kafka to acknowledge %" PRIu64 " records",
					self->total_under_way);
		if (self->trouble[0] != '\0')
			log_detail("%s", self->trouble);
		self->warned = true;
		self->warn_at = clock_now() + WARNING_INTERVAL_MS;
	}
}
