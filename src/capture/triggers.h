/*
 * triggers.h
 *	  Putting the capture triggers on a source, and checking that they are in force.
 */
#ifndef FOLD_TRIGGERS_H
#define FOLD_TRIGGERS_H

#include "nodes/bitmapset.h"

#include "query/obstacle.h"

extern int trigger_log(const char *name);
extern bool trigger_is_for_truncate(const char *name);
extern Oid trigger_on_truncate(int log, Oid table);

extern void triggers_install(int log, Oid source, const Bitmapset *columns);
extern void triggers_remove(int log, Oid source);
extern void triggers_cover(int log, Oid partition);
extern void triggers_uncover(int log, Oid partition);
extern void triggers_fire_always(int log, Oid table);

extern bool triggers_exist(int log, Oid source);
extern bool triggers_are_missing(int log, Oid source);
extern bool triggers_obstacle(int log, Oid source, Obstacle *obstacle);
extern Bitmapset *triggers_columns(int log, Oid source);

#endif
