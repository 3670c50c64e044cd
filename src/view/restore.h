/*
 * restore.h
 *	  Getting along with restores that are not of a whole dump into an empty database.
 */
#ifndef FOLD_RESTORE_H
#define FOLD_RESTORE_H

#include "nodes/parsenodes.h"

extern void restore_note_drop(const Node *command);
extern void restore_end_cleaning(void);
extern bool restore_is_cleaning(void);
extern void restore_on_trigger_change(Oid table, AlterTableType change);
extern void restore_check_view(Oid relid);

#endif
