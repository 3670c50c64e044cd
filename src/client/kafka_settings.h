/*
 * kafka_settings.h
 *	  librdkafka's settings: ours, with the user's on top.
 */
#ifndef FOLD_CLIENT_KAFKA_SETTINGS_H
#define FOLD_CLIENT_KAFKA_SETTINGS_H

#include <librdkafka/rdkafka.h>

#include "client/options.h"

typedef int32_t (*Partitioner)(const rd_kafka_topic_t *topic, const void *key, size_t length,
							   int32_t partitions, void *topic_opaque, void *record_opaque);

extern const char *setting_split(const char *setting, const char *option, char **name);

extern rd_kafka_conf_t *settings_for_producer(const Options *options);
extern rd_kafka_conf_t *settings_for_consumer(const Options *options);
extern Partitioner settings_partitioner(const rd_kafka_conf_t *settings);
extern long settings_number(const rd_kafka_conf_t *settings, const char *name);

#endif
