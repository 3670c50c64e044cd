/*
 * options.c
 *	  The table of options, from which the command line, the configuration file and --help follow.
 */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "client/config.h"
#include "client/options.h"

typedef enum OptionKind
{
	OPTION_HEADING,	 /* of the rows after it, in the help */
	OPTION_FLAG,	 /* bool */
	OPTION_TEXT,	 /* char *; the last one given counts */
	OPTION_LIST,	 /* StringList; the command line's replace the file's */
	OPTION_SETTINGS, /* StringList; the command line's follow the file's */
} OptionKind;

typedef struct Option
{
	const char *name;
	char letter;
	OptionKind kind;
	size_t offset;
	int commands;
	const char *placeholder;
	const char *help;
} Option;

#define HEADING(title)                                                                             \
	{                                                                                              \
		.kind = OPTION_HEADING, .help = (title)                                                    \
	}
#define FLAG(field) OPTION_FLAG, offsetof(Options, field)
#define TEXT(field) OPTION_TEXT, offsetof(Options, field)
#define LIST(field) OPTION_LIST, offsetof(Options, field)
#define SETTINGS(field) OPTION_SETTINGS, offsetof(Options, field)

#define STREAM COMMAND_STREAM
#define ROWS (COMMAND_STREAM | COMMAND_WATCH)
#define ANY (~0)

/* clang-format off */
static const Option table[] = {
	HEADING("What to stream or watch"),
	{"view", 0, LIST(views), ROWS, "NAME", "a pg_fold view; stream takes several"},
	{"table", 0, LIST(tables), STREAM, "NAME", "an ordinary table, or several (stream only)"},
	{"query", 0, TEXT(query), ROWS, "SQL", "an aggregate query, through a view of it"},
	{"max-lag", 0, TEXT(max_lag), ROWS, "INTERVAL", "max_lag of the view that --query creates"},
	{"close-after", 0, TEXT(close_after), ROWS, "INTERVAL", "close_after of that view"},
	{"filter", 0, TEXT(filter), ROWS, "SQL", "only rows that meet this condition"},
	{"columns", 0, TEXT(columns), ROWS, "LIST", "only these columns"},
	{"duration", 0, TEXT(duration), ANY, "TIME", "stop after this long, such as 10s or 5min"},

	HEADING("Options of stream"),
	{"emit", 0, TEXT(emit), STREAM, "WHAT", "changes (default), or final: closed buckets"},
	{"format", 0, TEXT(format), STREAM, "FORMAT", "json (default), debezium, or avro for Kafka"},
	{"from", 0, TEXT(from), STREAM, "START", "begin, offset, now, or the first bucket's time"},
	{"slot", 'S', TEXT(slot), STREAM, "NAME", "keep the position in this replication slot"},
	{"position-file", 0, TEXT(position_file), STREAM, "FILE", "where to note the slot's position as well"},
	{"on-gap", 0, TEXT(on_gap), STREAM, "ACTION", "if changes were lost: stop, reload or continue"},
	{"drop-slot", 0, FLAG(drop_slot), STREAM, NULL, "drop that slot and any view made for it; exit"},

	HEADING("Kafka options of stream"),
	{"kafka", 0, TEXT(kafka), STREAM, "BROKERS", "send to these brokers, not to standard output"},
	{"topic", 0, TEXT(topic), STREAM, "NAME", "the topic, or a template such as ${view}"},
	{"key", 0, TEXT(key), STREAM, "LIST", "key records by these columns, not the row's key"},
	{"tombstones", 0, TEXT(tombstones), STREAM, "WHEN", "auto (default): if keys are unique; on; or off"},
	{"schema-registry", 0, TEXT(schema_registry), STREAM, "URL", "where to register Avro schemas"},
	{"kafka-option", 'X', SETTINGS(kafka_options), STREAM, "NAME=VALUE", "a librdkafka setting; may be repeated"},
	{"registry-option", 0, SETTINGS(registry_options), STREAM, "NAME=VALUE", "a setting for the schema registry; likewise"},

	HEADING("Options of watch and status"),
	{"interval", 0, TEXT(interval), COMMAND_WATCH | COMMAND_STATUS, "TIME", "time between refreshes (default: 500ms and 1s)"},
	{"watch", 0, FLAG(watch), COMMAND_STATUS, NULL, "keep refreshing the status"},
	{"tolerance", 0, TEXT(tolerance), COMMAND_STATUS, "TIME", "lag past max_lag that is healthy (default: 30s)"},

	HEADING("Connection options"),
	{"dbname", 'd', TEXT(dbname), ANY, "DBNAME", "database name, or a connection string"},
	{"host", 'h', TEXT(host), ANY, "HOSTNAME", "database server host or socket directory"},
	{"port", 'p', TEXT(port), ANY, "PORT", "database server port"},
	{"username", 'U', TEXT(username), ANY, "USERNAME", "user name to connect as"},
	{"no-password", 'w', FLAG(no_password), ANY, NULL, "never prompt for password"},
	{"password", 'W', FLAG(password), ANY, NULL, "force password prompt"},
	{"no-loop", 'n', FLAG(no_loop), ANY, NULL, "exit, not reconnect, if the connection is lost"},

	HEADING("General options"),
	{"config", 0, TEXT(config), ANY, "FILE", "read options from FILE, as lines of name = value"},
	{"verbose", 'v', FLAG(verbose), ANY, NULL, "report progress on standard error"},
};
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument */
#define foreach_option(option)                                                                     \
	for (const Option *option = table; (option) < table + lengthof(table); (option)++)             \
		if ((option)->kind != OPTION_HEADING)
/* NOLINTEND(bugprone-macro-parentheses) */

#define FIELD(type, options, option) ((type *) ((char *) (options) + (option)->offset))

/* What getopt_long() returns for an option. */
static int
code_of(const Option *option)
{
	return option->letter != 0 ? option->letter : UCHAR_MAX + 1 + (int) (option - table);
}

static void
store(Options *options, const Option *option, const char *value)
{
	if (option->kind == OPTION_FLAG)
		*FIELD(bool, options, option) = true;
	else if (option->kind == OPTION_TEXT)
	{
		free(*FIELD(char *, options, option));
		*FIELD(char *, options, option) = copy_string(value);
	}
	else
		list_append(FIELD(StringList, options, option), value);
}

/* Returns the option, with its value in optarg, or NULL when there are no more. */
static const Option *
next_option(int argc, char **argv)
{
	static struct option names[lengthof(table) + 1];
	static Buffer letters;
	int code;

	if (letters.data == NULL)
	{
		int count = 0;

		/* The colon leaves the reporting of mistakes to us. */
		buffer_append_string(&letters, ":");
		foreach_option (option)
		{
			bool valued = option->kind != OPTION_FLAG;

			names[count++] = (struct option){option->name, valued ? required_argument : no_argument,
											 NULL, code_of(option)};
			if (option->letter != 0)
				buffer_printf(&letters, "%c%s", option->letter, valued ? ":" : "");
		}
	}

	code = getopt_long(argc, argv, letters.data, names, NULL);
	if (code == -1)
		return NULL;
	foreach_option (option)
	{
		if (code == code_of(option))
			return option;
		if (code == ':' && optopt == code_of(option))
			usage_error("option --%s needs a value", option->name);
		if (code == '?' && optopt == code_of(option))
			usage_error("option --%s takes no value", option->name);
	}
	if (optopt != 0)
		usage_error("unrecognized option \"-%c\"", optopt);
	usage_error("unrecognized or ambiguous option \"%s\"", argv[optind - 1]);
}

static bool
is_one_of(const char *word, const char *a, const char *b, const char *c)
{
	return strcasecmp(word, a) == 0 || strcasecmp(word, b) == 0 || strcasecmp(word, c) == 0;
}

static void
store_setting(Options *options, CommandId command, const ConfigFile *file)
{
	foreach_option (option)
	{
		if (strcmp(option->name, file->name) != 0)
			continue;
		if (option->offset == offsetof(Options, config))
			config_error(file, "one configuration file cannot name another");

		/* One file may serve several commands. */
		if ((option->commands & command) == 0)
			return;
		if (option->kind != OPTION_FLAG || is_one_of(file->value, "on", "true", "yes"))
			store(options, option, file->value);
		else if (is_one_of(file->value, "off", "false", "no"))
			*FIELD(bool, options, option) = false;
		else
			config_error(file, "\"%s\" must be on or off", file->name);
		return;
	}
	config_error(file, "unrecognized option \"%s\"", file->name);
}

/* Put what the file says beneath what the command line has said. */
static void
merge_config(Options *options, CommandId command)
{
	ConfigFile file = config_open(options->config);
	Options beneath = {0};

	while (config_next(&file))
		store_setting(&beneath, command, &file);

	foreach_option (option)
	{
		if (option->kind == OPTION_FLAG)
			*FIELD(bool, options, option) |= *FIELD(bool, &beneath, option);
		else if (option->kind == OPTION_TEXT)
		{
			if (*FIELD(char *, options, option) == NULL)
				*FIELD(char *, options, option) = *FIELD(char *, &beneath, option);
			else
				free(*FIELD(char *, &beneath, option));
		}
		else
		{
			StringList *given = FIELD(StringList, options, option);
			StringList *merged = FIELD(StringList, &beneath, option);

			if (option->kind == OPTION_LIST && given->count > 0)
				list_free(merged);
			for (int i = 0; i < given->count; i++)
				list_append(merged, given->items[i]);
			list_free(given);
			*given = *merged;
		}
	}
}

/* argv[0] is the command's name. */
void
options_parse(Options *options, CommandId command, int argc, char **argv)
{
	const Option *option;

	while ((option = next_option(argc, argv)) != NULL)
	{
		if ((option->commands & command) == 0)
			usage_error("option --%s does not apply to \"%s\"", option->name, argv[0]);
		store(options, option, optarg);
	}
	while (optind < argc)
		list_append(&options->arguments, argv[optind++]);
	if (options->config != NULL)
		merge_config(options, command);
}

void
options_print_help(void)
{
	for (const Option *option = table; option < table + lengthof(table); option++)
	{
		const int help_column = 30;
		int width;

		if (option->kind == OPTION_HEADING)
		{
			printf("\n%s:\n", option->help);
			continue;
		}
		width = option->letter != 0 ? printf("  -%c, ", option->letter) : printf("      ");
		width += printf("--%s", option->name);
		if (option->placeholder != NULL)
			width += printf("=%s", option->placeholder);
		if (width + 2 > help_column)
		{
			printf("\n");
			width = 0;
		}
		printf("%*s%s\n", help_column - width, "", option->help);
	}
}
