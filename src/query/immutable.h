/*
 * immutable.h
 *	  Does a query's result depend on its tables alone?
 */
#ifndef FOLD_IMMUTABLE_H
#define FOLD_IMMUTABLE_H

#include "query/plan.h"

extern void query_check_immutable(const ViewPlan *plan);

#endif
