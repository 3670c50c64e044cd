/*
 * limits.h
 *	  Refusing views that are too large to keep.
 */
#ifndef FOLD_LIMITS_H
#define FOLD_LIMITS_H

#include "query/plan.h"

extern void limits_check_query(const Query *query);
extern void limits_check_plan(const ViewPlan *plan);
extern void limits_check_table(Oid table);

#endif
