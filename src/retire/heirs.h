/*
 * heirs.h
 *	  The views that go on counting a table's rows once those are retired.
 */
#ifndef FOLD_HEIRS_H
#define FOLD_HEIRS_H

#include "fold/changes.h"

typedef struct Heirs
{
	Oid table; /* which holds the rows itself */
	List *logs;
	List *views;		/* of View */
	List *joining;		/* those of them that join the rows to others */
	Bitmapset *columns; /* of the table, that any of them uses */
} Heirs;

extern Heirs heirs_of(Oid table);
extern void heirs_catch_up(const Heirs *heirs);
extern void heirs_check_cascade(const Heirs *heirs, List *logs);
extern void heirs_receive(const Heirs *heirs, SignedRows *rows);

#endif
