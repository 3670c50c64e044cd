/*
 * options.h
 *	  What the command line and the configuration file ask for.
 */
#ifndef FOLD_CLIENT_OPTIONS_H
#define FOLD_CLIENT_OPTIONS_H

#include <stdbool.h>

#include "client/buffer.h"

/* Bits, so that an option can belong to several. */
typedef enum CommandId
{
	COMMAND_STREAM = 1 << 0,
	COMMAND_WATCH = 1 << 1,
	COMMAND_STATUS = 1 << 2,
} CommandId;

/* A string that was not given is NULL.  All are in UTF-8. */
typedef struct Options
{
	StringList arguments; /* those that are not options */
	char *config;
	bool verbose;

	StringList views;
	StringList tables;
	char *query;
	char *max_lag;
	char *close_after;
	char *filter;
	char *columns;
	char *emit;
	char *format;

	char *from;
	char *slot;
	char *position_file;
	char *on_gap;
	bool drop_slot;
	char *duration;
	char *interval;
	char *tolerance;
	bool watch;
	bool no_loop;

	char *kafka;
	char *topic;
	char *key;
	char *tombstones;
	char *schema_registry;
	StringList kafka_options;	 /* NAME=VALUE, the file's before the command line's */
	StringList registry_options; /* likewise */

	char *dbname;
	char *host;
	char *port;
	char *username;
	bool no_password;
	bool password;
} Options;

extern void options_parse(Options *options, CommandId command, int argc, char **argv);
extern void options_print_help(void);

#endif
