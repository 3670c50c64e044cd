/*
 * backlog.h
 *	  Warning of a log that has grown past fold.backlog_warning.
 */
#ifndef FOLD_BACKLOG_H
#define FOLD_BACKLOG_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

extern void backlog_init(void);
extern char *backlog_complaint(int log, int64 bytes);
extern TimestampTz backlog_check(List *logs);

#endif
