/*
 * sink.c
 *	  Choosing where a stream's messages go.
 */
#include <string.h>

#include "client/sink.h"

static bool
wants_avro(const Options *options)
{
	return options->format != NULL && strcmp(options->format, "avro") == 0;
}

static void
refuse_without_kafka(bool given, const char *option)
{
	if (given)
		usage_error("%s needs --kafka", option);
}

#if !defined(USE_KAFKA) || !defined(USE_AVRO)
static _Noreturn void
refuse_left_out(const char *feature, const char *packages)
{
	log_error("this build of " PROGRAM " does not support %s", feature);
	log_hint("Install %s, and build it again.", packages);
	exit(EXIT_FAILURE);
}
#endif

void
sink_check_options(const Options *options)
{
	if (options->kafka == NULL)
	{
		refuse_without_kafka(options->topic != NULL, "--topic");
		refuse_without_kafka(options->key != NULL, "--key");
		refuse_without_kafka(options->tombstones != NULL, "--tombstones");
		refuse_without_kafka(options->registry_options.count > 0, "--registry-option");
		refuse_without_kafka(options->schema_registry != NULL, "--schema-registry");
		refuse_without_kafka(options->kafka_options.count > 0, "--kafka-option");
		refuse_without_kafka(wants_avro(options), "--format=avro");
		return;
	}
	if (wants_avro(options) && options->schema_registry == NULL)
		usage_error("--format=avro needs --schema-registry");
	if (!wants_avro(options) && options->schema_registry != NULL)
		usage_error("--schema-registry needs --format=avro");
	if (!wants_avro(options) && options->registry_options.count > 0)
		usage_error("--registry-option needs --format=avro");
#ifndef USE_KAFKA
	refuse_left_out("Kafka", "librdkafka-dev");
#endif
#ifndef USE_AVRO
	if (wants_avro(options))
		refuse_left_out("Avro", "libavro-dev and libcurl4-openssl-dev");
#endif
}

Sink *
sink_open(const Options *options)
{
#ifdef USE_KAFKA
	if (options->kafka != NULL)
		return kafka_sink_open(options);
#endif
	return stdout_sink_open(options);
}
