/*
 * pin.h
 *	  Fixing the time zone of buckets that would follow the session's.
 */
#ifndef FOLD_PIN_H
#define FOLD_PIN_H

#include "nodes/parsenodes.h"

extern Expr *pinned_wall_time(Expr *instant);
extern Node *expr_pin_time_zone(Node *expr, bool *pinned);
extern Query *query_pin_time_zone(Query *query);

#endif
