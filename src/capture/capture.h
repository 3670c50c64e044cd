/*
 * capture.h
 *	  The WHEN function of the capture triggers.
 */
#ifndef FOLD_CAPTURE_H
#define FOLD_CAPTURE_H

#include "nodes/pg_list.h"

/* fold.capture's arguments.  The row's columns follow; for an update, the old and then the new. */
enum
{
	CAPTURE_ARG_TABLE,
	CAPTURE_ARG_LOG,
	CAPTURE_ARG_SIGN, /* 1 for an insert, -1 for a delete, 0 for an update */
	CAPTURE_FIXED_ARGS
};

typedef struct Muting
{
	Oid table;
	List *logs;			 /* that it feeds */
	List *sealed_files;	 /* of tables whose rows are in history: to change those is an error */
	List *cascaded_logs; /* out: those to which a foreign key's action has added rows */

	/* Private. */
	int depth;
	MemoryContext context;
	struct Muting *outer;
} Muting;

extern void capture_init(void);
extern void capture_mute(Muting *muting);
extern void capture_unmute(void);
extern bool capture_is_muting(int log);
extern Oid capture_file_of(Oid table);
extern void capture_refuse_if_sealed(Oid table);
extern bool capture_is_muted(Oid table, bool in_trigger);

#endif
