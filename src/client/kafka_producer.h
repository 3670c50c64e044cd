/*
 * kafka_producer.h
 *	  Sending records in order, and learning which have arrived.
 */
#ifndef FOLD_CLIENT_KAFKA_PRODUCER_H
#define FOLD_CLIENT_KAFKA_PRODUCER_H

#include <librdkafka/rdkafka.h>
#include <stdint.h>

#include "client/events.h"
#include "client/kafka_json.h"
#include "client/options.h"

#define HEADER_POS "pg_fold.pos"
#define HEADER_OP "pg_fold.op"
#define HEADER_RELATION "pg_fold.relation"

typedef struct Record
{
	const char *topic;
	int32_t partition; /* RD_KAFKA_PARTITION_UA to go by the key */
	Slice key;
	Slice value; /* absent in a tombstone */
	const char *relation;
	Slice op;
	Slice pos;
	uint64_t part; /* orders the records that are made of one message */
} Record;

typedef struct Producer Producer;

extern Producer *producer_open(const Options *options, const Bell *bell);
extern void producer_await_topic(Producer *self, const char *name);
extern void producer_close(Producer *self);

/* Records belong to the current message.  Both return false if there is no room for now. */
extern bool producer_send(Producer *self, const Record *record);
extern bool producer_end_message(Producer *self);

extern void producer_poll(Producer *self);
extern uint64_t producer_acknowledged(Producer *self);
extern bool producer_is_idle(const Producer *self);

extern int producer_count_partitions(Producer *self, const char *topic);
extern rd_kafka_t *producer_open_consumer(const Producer *self);

#endif
