/*
 * main.c
 *	  The pg_fold program: its commands, help and version.
 */
#include <stdio.h>
#include <string.h>

#include "client/commands.h"

typedef struct Command
{
	const char *name;
	CommandId id;
	void (*run)(Options *options);
	const char *usage;
	const char *help;
} Command;

static const Command commands[] = {
	{"stream", COMMAND_STREAM, stream_command,
	 "[OPTION]... (--view=NAME | --table=NAME | --query=SQL)",
	 "send the current rows, and then each change to them"},
	{"watch", COMMAND_WATCH, watch_command, "[OPTION]... (VIEW | --query=SQL)",
	 "show the newest rows of a view as they change"},
	{"status", COMMAND_STATUS, status_command, "[OPTION]... [VIEW]...",
	 "show how views are keeping up; exit with 3 if any is unhealthy"},
};

static void
print_help(void)
{
	printf(PROGRAM " follows the results of pg_fold views as they change.\n\nUsage:\n");
	for (size_t i = 0; i < lengthof(commands); i++)
		printf("  " PROGRAM " %s %s\n", commands[i].name, commands[i].usage);
	printf("\nCommands:\n");
	for (size_t i = 0; i < lengthof(commands); i++)
		printf("  %-10s%s\n", commands[i].name, commands[i].help);
	options_print_help();
	printf("  -V, --version               output version information, then exit\n"
		   "  -?, --help                  show this help, then exit\n");
}

/* As in PostgreSQL's programs, these count only as the first argument, of program or command. */
static void
handle_help_and_version(const char *argument)
{
	if (strcmp(argument, "--help") == 0 || strcmp(argument, "-?") == 0)
		print_help();
	else if (strcmp(argument, "--version") == 0 || strcmp(argument, "-V") == 0)
		puts(PROGRAM " " FOLD_VERSION);
	else
		return;
	exit(EXIT_SUCCESS);
}

int
main(int argc, char **argv)
{
	static Options options;

	if (argc < 2)
		usage_error("no command specified");
	handle_help_and_version(argv[1]);
	for (const Command *command = commands; command < commands + lengthof(commands); command++)
	{
		if (strcmp(argv[1], command->name) != 0)
			continue;
		if (argc > 2)
			handle_help_and_version(argv[2]);
		options_parse(&options, command->id, argc - 1, argv + 1);
		log_verbose = options.verbose;
		command->run(&options);
		return EXIT_SUCCESS;
	}
	if (argv[1][0] == '-')
		usage_error("the command must come before \"%s\"", argv[1]);
	usage_error("unrecognized command \"%s\"", argv[1]);
}
