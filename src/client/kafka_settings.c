/*
 * kafka_settings.c
 *	  librdkafka's settings: ours, with the user's on top.
 */
#include <string.h>
#include <syslog.h>

#include "client/kafka_settings.h"

#define GAPLESS "enable.gapless.guarantee"
#define VALUE_SIZE 32

typedef struct Setting
{
	const char *name;
	const char *value;
} Setting;

static const Setting defaults[] = {
	{"client.id", PROGRAM},
	{"acks", "all"},
	/* Waiting costs nothing, since the slot keeps what has not arrived. */
	{"message.timeout.ms", "0"},
	/* That of Kafka's own clients, so that topics with equal keys can be joined. */
	{"partitioner", "murmur2_random"},
	{"queue.buffering.max.kbytes", "32768"},
};

/* For reading a topic once from its start, without a group. */
static const Setting reading[] = {
	{"enable.auto.commit", "false"},  {"auto.commit.enable", "false"},
	{"enable.partition.eof", "true"}, {"auto.offset.reset", "earliest"},
	{"fetch.wait.max.ms", "10"},	  {"queued.max.messages.kbytes", "16384"},
};

/* Returns the value of NAME=VALUE.  A mistake is not repeated, since it may hold a password. */
const char *
setting_split(const char *setting, const char *option, char **name)
{
	size_t length = strspn(setting, "abcdefghijklmnopqrstuvwxyz0123456789._");
	const char *equals = setting + length + strspn(setting + length, " \t");

	if (length == 0 || *equals != '=')
		usage_error("%s must have the form NAME=VALUE", option);
	*name = format_string("%.*s", (int) length, setting);
	return equals + 1 + strspn(equals + 1, " \t");
}

static void
set(rd_kafka_conf_t *settings, const char *name, const char *value)
{
	char error[512];

	if (rd_kafka_conf_set(settings, name, value, error, sizeof(error)) != RD_KAFKA_CONF_OK)
		usage_error("invalid Kafka option \"%s\": %s", name, error);
}

static const char *
get(const rd_kafka_conf_t *settings, const char *name, char value[VALUE_SIZE])
{
	size_t size = VALUE_SIZE;

	if (rd_kafka_conf_get(settings, name, value, &size) != RD_KAFKA_CONF_OK)
		value[0] = '\0';
	return value;
}

long
settings_number(const rd_kafka_conf_t *settings, const char *name)
{
	char value[VALUE_SIZE];

	return strtol(get(settings, name, value), NULL, 10);
}

static bool
is_set_to(const rd_kafka_conf_t *settings, const char *name, const char *wanted)
{
	char value[VALUE_SIZE];

	return strcmp(get(settings, name, value), wanted) == 0;
}

static void
set_given(rd_kafka_conf_t *settings, const Options *options)
{
	set(settings, "bootstrap.servers", options->kafka);
	for (int i = 0; i < options->kafka_options.count; i++)
	{
		char *name;
		const char *value = setting_split(options->kafka_options.items[i], "--kafka-option", &name);

		set(settings, name, value);
		free(name);
	}
}

/* Called from librdkafka's threads.  Failures also reach the error callback, which reports them. */
static void
print_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
	/* Remarks on what we have set ourselves, which the user cannot mend. */
	bool ours = strcmp(facility, "CONFWARN") == 0 &&
				(rd_kafka_type(client) == RD_KAFKA_CONSUMER || strstr(text, GAPLESS) != NULL);

	/* A broker tells its very first producer to ask again. */
	bool routine = strcmp(facility, "GETPID") == 0 && strstr(text, "load in progress") != NULL;

	if (level == LOG_DEBUG)
		log_info("Kafka: %s: %s", facility, text);
	else if (ours)
		return;
	else if (level == LOG_WARNING && !routine)
		log_warning("Kafka: %s", text);
	else
		log_progress("Kafka: %s", text);
}

static rd_kafka_conf_t *
common_settings(const Options *options)
{
	rd_kafka_conf_t *settings = rd_kafka_conf_new();

	rd_kafka_conf_set_log_cb(settings, print_log);
	for (size_t i = 0; i < lengthof(defaults); i++)
		set(settings, defaults[i].name, defaults[i].value);
	set_given(settings, options);
	return settings;
}

static void
refuse_if(bool given, const char *setting, const char *reason)
{
	if (!given)
		return;
	log_error("Kafka option %s cannot be used", setting);
	log_detail("%s", reason);
	exit(EXIT_FAILURE);
}

rd_kafka_conf_t *
settings_for_producer(const Options *options)
{
	rd_kafka_conf_t *settings = common_settings(options);

	/* Retries keep their order by the best means that the user's settings allow. */
	if (is_set_to(settings, "acks", "-1"))
		set(settings, "enable.idempotence", "true");
	set_given(settings, options);
	if (is_set_to(settings, "enable.idempotence", "true"))
		set(settings, GAPLESS, "true");
	else
		set(settings, "max.in.flight.requests.per.connection", "1");
	set_given(settings, options);

	refuse_if(is_set_to(settings, "acks", "0"), "acks=0",
			  "The slot advances only when the broker has acknowledged a record.");
	refuse_if(is_set_to(settings, "delivery.report.only.error", "true"),
			  "delivery.report.only.error",
			  "The slot advances only when the broker has acknowledged a record.");
	refuse_if(!is_set_to(settings, "transactional.id", ""), "transactional.id",
			  "Records are not sent in Kafka transactions.");
	return settings;
}

/* Those that end in "_random" differ only for records without a key, of which we have none. */
Partitioner
settings_partitioner(const rd_kafka_conf_t *settings)
{
	char name[VALUE_SIZE];

	get(settings, "partitioner", name);
	if (strstr(name, "consistent") == name)
		return rd_kafka_msg_partitioner_consistent;
	if (strstr(name, "fnv1a") == name)
		return rd_kafka_msg_partitioner_fnv1a;
	refuse_if(strstr(name, "murmur2") != name, "partitioner=random",
			  "A key's records stay in order only if they go to one partition.");
	return rd_kafka_msg_partitioner_murmur2;
}

rd_kafka_conf_t *
settings_for_consumer(const Options *options)
{
	rd_kafka_conf_t *settings = common_settings(options);

	for (size_t i = 0; i < lengthof(reading); i++)
		set(settings, reading[i].name, reading[i].value);
	return settings;
}
