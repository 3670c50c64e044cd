/*
 * timer.h
 *	  Starting workers for work that is due later.
 */
#ifndef FOLD_TIMER_H
#define FOLD_TIMER_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

extern bool timer_arrive(void);
extern TimestampTz timer_ring(void);
extern List *timer_list_databases(void);
extern bool timer_visit(Oid oid);

#endif
