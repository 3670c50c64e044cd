/*
 * position.h
 *	  Our own record of how far a durable slot has been read.
 */
#ifndef FOLD_CLIENT_POSITION_H
#define FOLD_CLIENT_POSITION_H

#include "client/lsn.h"
#include "client/options.h"

/* All zeroes is one that is kept in memory alone. */
typedef struct Position
{
	Lsn lsn;			  /* all before this has been delivered */
	uint32_t fingerprint; /* of the request */
	char *path;
	bool is_open;
	int file;
	bool unsynced;
} Position;

extern void position_load(Position *position, const Options *options, const char *system);
extern void position_set(Position *position, Lsn lsn);
extern Lsn position_sync(Position *position);
extern void position_forget(Position *position);

#endif
