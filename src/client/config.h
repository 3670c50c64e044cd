/*
 * config.h
 *	  Reading a configuration file.
 */
#ifndef FOLD_CLIENT_CONFIG_H
#define FOLD_CLIENT_CONFIG_H

#include "client/buffer.h"

typedef struct ConfigFile
{
	const char *path;
	char *text;
	char *next;	   /* what has not been read */
	char *setting; /* where the current setting starts */
	char *name;
	char *value;
} ConfigFile;

extern ConfigFile config_open(const char *path);
extern bool config_next(ConfigFile *file);
extern _Noreturn void config_error(const ConfigFile *file, const char *format, ...) PRINTF_LIKE(2);

#endif
