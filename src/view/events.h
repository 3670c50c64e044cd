/*
 * events.h
 *	  What an event trigger is told.
 */
#ifndef FOLD_EVENTS_H
#define FOLD_EVENTS_H

#include "executor/spi.h"

extern Node *event_command(FunctionCallInfo fcinfo);
extern SPITupleTable *event_select(const char *sql);
extern Datum event_column(SPITupleTable *events, uint64 row, int column);

#endif
