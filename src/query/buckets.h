/*
 * buckets.h
 *	  Finding the key that is a view's bucket, through any views below it.
 */
#ifndef FOLD_BUCKETS_H
#define FOLD_BUCKETS_H

#include "query/plan.h"

extern void buckets_choose(ViewPlan *plan);
extern void buckets_check_nesting(const ViewPlan *plan);

#endif
