/*
 * avro_registry.c
 *	  A client of Confluent's protocol for schema registries.
 *
 * One request runs at a time, without holding up the stream.  An outage is waited out, except
 * before the first answer, when it more likely means a wrong address.
 */
#include <curl/curl.h>
#include <string.h>

#include "client/avro_registry.h"
#include "client/events.h"
#include "client/kafka_settings.h"

#define MEDIA_TYPE "application/vnd.schemaregistry.v1+json"
#define MAX_ANSWER_BYTES ((size_t) 16 * 1024 * 1024)

#define DEFAULT_TIMEOUT_MS 30000L
#define WAIT_MS 50
#define MIN_PAUSE_MS 100
#define MAX_PAUSE_MS 10000

typedef enum Naming
{
	NAMING_TOPIC,
	NAMING_RECORD,
	NAMING_TOPIC_RECORD,
} Naming;

struct Registry
{
	char *url; /* without a password */
	Naming naming;
	bool may_register;
	bool answered; /* ever */
	CURLM *multi;
	CURL *curl;
	struct curl_slist *headers;

	bool running;
	Buffer answer;
	char error[CURL_ERROR_SIZE];
	Milliseconds pause; /* after the last failure */
	Milliseconds retry_at;
};

/* The names are those of Confluent's own clients. */
static const struct
{
	const char *name;
	CURLoption option;
} curl_settings[] = {
	{"basic.auth.user.info", CURLOPT_USERPWD}, {"bearer.auth.token", CURLOPT_XOAUTH2_BEARER},
	{"ssl.ca.location", CURLOPT_CAINFO},	   {"ssl.certificate.location", CURLOPT_SSLCERT},
	{"ssl.key.location", CURLOPT_SSLKEY},	   {"ssl.key.password", CURLOPT_KEYPASSWD},
};

static int
choose(const char *name, const char *value, const char *const *choices, int count)
{
	Buffer list = {0};

	for (int i = 0; i < count; i++)
		if (strcmp(value, choices[i]) == 0)
			return i;
	for (int i = 0; i < count; i++)
		buffer_printf(&list, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", choices[i]);
	usage_error("registry option \"%s\" must be %s", name, list.data);
}

static void
apply_setting(Registry *self, const char *name, const char *value)
{
	static const char *const booleans[] = {"false", "true"};
	static const char *const namings[] = {"topic", "record", "topic_record"};

	for (size_t i = 0; i < lengthof(curl_settings); i++)
	{
		if (strcmp(name, curl_settings[i].name) != 0)
			continue;
		if (curl_easy_setopt(self->curl, curl_settings[i].option, value) != CURLE_OK)
			usage_error("libcurl does not accept registry option \"%s\"", name);
		if (curl_settings[i].option == CURLOPT_XOAUTH2_BEARER)
			curl_easy_setopt(self->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		return;
	}
	if (strcmp(name, "auto.register.schemas") == 0)
		self->may_register = choose(name, value, booleans, lengthof(booleans));
	else if (strcmp(name, "subject.name.strategy") == 0)
		self->naming = choose(name, value, namings, lengthof(namings));
	else if (strcmp(name, "request.timeout.ms") == 0)
	{
		char *end;
		long timeout = strtol(value, &end, 10);

		if (timeout <= 0 || *end != '\0' ||
			curl_easy_setopt(self->curl, CURLOPT_TIMEOUT_MS, timeout) != CURLE_OK)
			usage_error("registry option \"%s\" must be a positive number", name);
	}
	else
		usage_error("unrecognized registry option \"%s\"", name);
}

static void
move_credential(Registry *self, CURLU *url, CURLUPart part, CURLoption option)
{
	char *value;

	if (curl_url_get(url, part, &value, CURLU_URLDECODE) != CURLUE_OK)
		return;
	curl_easy_setopt(self->curl, option, value);
	curl_url_set(url, part, NULL, 0);
	curl_free(value);
}

static void
set_url(Registry *self, const char *given)
{
	CURLU *url = curl_url();
	char *text = NULL;
	size_t length;

	/* A URL that cannot be read is not repeated, since it may hold a password. */
	if (curl_url_set(url, CURLUPART_URL, given, 0) == CURLUE_OK)
	{
		move_credential(self, url, CURLUPART_USER, CURLOPT_USERNAME);
		move_credential(self, url, CURLUPART_PASSWORD, CURLOPT_PASSWORD);
		curl_url_get(url, CURLUPART_URL, &text, 0);
	}
	if (text == NULL || strpbrk(text, "?#@") != NULL ||
		(strncmp(text, "http://", 7) != 0 && strncmp(text, "https://", 8) != 0))
		usage_error(
			"--schema-registry must have the form http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH]");
	length = strlen(text);
	self->url = format_string("%.*s", (int) (length - (text[length - 1] == '/')), text);
	curl_free(text);
	curl_url_cleanup(url);
}

static size_t
receive(char *bytes, size_t size, size_t count, void *answer)
{
	if (((Buffer *) answer)->length + count > MAX_ANSWER_BYTES)
		return 0;
	buffer_append(answer, bytes, count);
	return count;
}

Registry *
registry_open(const Options *options)
{
	Registry *self = allocate(sizeof(Registry));

	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
		(self->multi = curl_multi_init()) == NULL || (self->curl = curl_easy_init()) == NULL)
		fatal("could not set up libcurl");
	self->may_register = true;
	self->headers = curl_slist_append(NULL, "Content-Type: " MEDIA_TYPE);
	self->headers = curl_slist_append(self->headers, "Accept: " MEDIA_TYPE ", application/json");
	curl_easy_setopt(self->curl, CURLOPT_HTTPHEADER, self->headers);
	curl_easy_setopt(self->curl, CURLOPT_USERAGENT, PROGRAM "/" FOLD_VERSION);
	curl_easy_setopt(self->curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(self->curl, CURLOPT_TIMEOUT_MS, DEFAULT_TIMEOUT_MS);
	curl_easy_setopt(self->curl, CURLOPT_ERRORBUFFER, self->error);
	curl_easy_setopt(self->curl, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(self->curl, CURLOPT_WRITEDATA, &self->answer);
	set_url(self, options->schema_registry);

	for (int i = 0; i < options->registry_options.count; i++)
	{
		char *name;
		const char *value =
			setting_split(options->registry_options.items[i], "--registry-option", &name);

		apply_setting(self, name, value);
		free(name);
	}
	return self;
}

void
registry_close(Registry *self)
{
	curl_multi_remove_handle(self->multi, self->curl);
	curl_easy_cleanup(self->curl);
	curl_multi_cleanup(self->multi);
	curl_slist_free_all(self->headers);
	buffer_free(&self->answer);
	free(self->url);
	free(self);
}

/* "role" is "key" or "value", and "record" a full name.  No part needs escaping in a URL. */
char *
registry_subject(const Registry *self, const char *topic, const char *role, const char *record)
{
	if (self->naming == NAMING_RECORD)
		return copy_string(record);
	return format_string("%s-%s", topic, self->naming == NAMING_TOPIC ? role : record);
}

static void
start_request(Registry *self, const char *subject, const char *path, const char *schema)
{
	char *url = format_string("%s/subjects/%s%s", self->url, subject, path);

	curl_easy_setopt(self->curl, CURLOPT_URL, url);
	free(url);
	if (schema != NULL)
	{
		json_t *request = json_pack("{ss}", "schema", schema);
		char *body = json_dumps(request, JSON_COMPACT);

		if (body == NULL)
			fatal("out of memory");
		curl_easy_setopt(self->curl, CURLOPT_COPYPOSTFIELDS, body);
		free(body);
		json_decref(request);
	}
	else
		curl_easy_setopt(self->curl, CURLOPT_HTTPGET, 1L);
	buffer_reset(&self->answer);
	self->error[0] = '\0';
	if (curl_multi_add_handle(self->multi, self->curl) != CURLM_OK)
		fatal("could not start a request to the schema registry");
	self->running = true;
}

/* Most requests end within the short wait, and need no other turn. */
static bool
finish_request(Registry *self, CURLcode *result)
{
	Milliseconds deadline = clock_now() + WAIT_MS;
	CURLMsg *done;
	int count;

	for (;;)
	{
		CURLMcode error = curl_multi_perform(self->multi, &count);

		if (error != CURLM_OK)
			fatal("could not ask the schema registry: %s", curl_multi_strerror(error));
		if ((done = curl_multi_info_read(self->multi, &count)) != NULL)
			break;
		if (clock_now() >= deadline)
			return false;
		curl_multi_poll(self->multi, NULL, 0, WAIT_MS, NULL);
	}
	*result = done->data.result;
	curl_multi_remove_handle(self->multi, self->curl);
	self->running = false;
	return true;
}

static void
retry_later(Registry *self, const char *reason)
{
	if (!self->answered)
	{
		log_error("could not connect to the schema registry at \"%s\": %s", self->url, reason);
		exit(EXIT_NO_CONNECTION);
	}
	self->pause = self->pause == 0				   ? MIN_PAUSE_MS
				  : self->pause < MAX_PAUSE_MS / 2 ? self->pause * 2
												   : MAX_PAUSE_MS;
	if (self->pause == MIN_PAUSE_MS || self->pause == MAX_PAUSE_MS)
		log_warning("schema registry at \"%s\": %s; retrying", self->url, reason);
	self->retry_at = clock_now() + self->pause;
}

/* A GET, or a POST of a schema.  Returns the HTTP status, or zero if there is no answer yet. */
static long
ask(Registry *self, const char *subject, const char *path, const char *schema, json_t **answer)
{
	CURLcode result;
	long status = 0;

	if (!self->running && clock_now() >= self->retry_at)
		start_request(self, subject, path, schema);
	if (!self->running || !finish_request(self, &result))
		return 0;

	curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &status);
	if (result != CURLE_OK)
		retry_later(self, self->error[0] != '\0' ? self->error : curl_easy_strerror(result));
	else if (status == 408 || status == 429 || status >= 500)
	{
		char *reason = format_string("HTTP status %ld", status);

		retry_later(self, reason);
		free(reason);
	}
	else
	{
		self->answered = true;
		self->pause = 0;
		*answer = json_loads(self->answer.length > 0 ? self->answer.data : "", 0, NULL);
		return status;
	}
	return 0;
}

static _Noreturn void
give_up(const Registry *self, const char *subject, long status, json_t *answer)
{
	const char *message = json_string_value(json_object_get(answer, "message"));

	log_error("schema registry at \"%s\" refused subject \"%s\" with HTTP status %ld", self->url,
			  subject, status);
	if (message != NULL)
		log_detail("%s", message);
	if (status == 401 || status == 403)
		log_hint("Check --registry-option basic.auth.user.info or bearer.auth.token.");
	else if (status == 409)
		log_hint("The subject has a schema of another relation, or with other column types. Use "
				 "another --topic, or set the subject's compatibility to NONE.");
	else if (message == NULL)
		log_hint("Check that --schema-registry is the address of a Confluent-compatible API.");
	exit(EXIT_FAILURE);
}

/* The schema is NULL if the subject has none. */
bool
registry_latest(Registry *self, const char *subject, json_t **schema)
{
	json_t *answer = NULL;
	long status = ask(self, subject, "/versions/latest", NULL, &answer);
	const char *text = json_string_value(json_object_get(answer, "schema"));

	if (status == 0)
		return false;
	if (status == 200 && text != NULL)
		*schema = json_loads(text, 0, NULL);
	else if (status == 404)
		*schema = NULL;
	else
		give_up(self, subject, status, answer);
	json_decref(answer);
	return true;
}

bool
registry_id(Registry *self, const char *subject, const char *schema, uint32_t *id)
{
	json_t *answer = NULL;
	long status = ask(self, subject, self->may_register ? "/versions" : "", schema, &answer);

	if (status == 0)
		return false;
	if (status == 404 && !self->may_register)
	{
		log_error("subject \"%s\" lacks a schema, and auto.register.schemas is false", subject);
		log_hint("Register this schema: %s", schema);
		exit(EXIT_FAILURE);
	}
	if (status != 200 || !json_is_integer(json_object_get(answer, "id")))
		give_up(self, subject, status, answer);
	*id = json_integer_value(json_object_get(answer, "id"));
	json_decref(answer);
	return true;
}
