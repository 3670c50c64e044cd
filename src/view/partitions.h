/*
 * partitions.h
 *	  Reactions to whole tables of rows joining or leaving a source.
 */
#ifndef FOLD_PARTITIONS_H
#define FOLD_PARTITIONS_H

#include "query/bounds.h"

extern void partitions_note_departures(Node *command);
extern void partitions_on_attach(Oid partition);
extern void partitions_on_detach(Oid parent, Oid partition);
extern void partitions_on_trigger_drop(const char *name, Oid trigger, bool explicit);

#endif
