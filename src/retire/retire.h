/*
 * retire.h
 *	  Removing raw rows while views go on counting them.
 */
#ifndef FOLD_RETIRE_H
#define FOLD_RETIRE_H

#include "access/attnum.h"

typedef struct Retirement
{
	Oid table;
	AttrNumber column; /* if invalid, all of the rows go */
	int64 before;	   /* a position, as in query/timeline.h */

	bool partitions_only; /* spare the rows of a partition that reaches past "before" */
	int64 limit;		  /* if not 0, and with a column: about this many rows, or a partition */
	bool unfinished;	  /* out: it did */
} Retirement;

extern void retire_lock(Oid table);
extern void retire_check(Oid table);
extern int64 retire_rows(Retirement *retirement);

#endif
