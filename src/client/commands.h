/*
 * commands.h
 *	  The program's commands.  Each returns only if it has succeeded.
 */
#ifndef FOLD_CLIENT_COMMANDS_H
#define FOLD_CLIENT_COMMANDS_H

#include "client/options.h"

extern void stream_command(Options *options);
extern void watch_command(Options *options);
extern void status_command(Options *options);

#endif
