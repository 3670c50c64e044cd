/*
 * timer.h
 *	  The databases that the timer visits after a restart.
 */
#ifndef FOLD_TIMER_H
#define FOLD_TIMER_H

#include "nodes/pg_list.h"

extern List *timer_list_databases(void);

#endif
