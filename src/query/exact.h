/*
 * exact.h
 *	  The SQL by which a view is read.
 */
#ifndef FOLD_EXACT_H
#define FOLD_EXACT_H

#include "query/plan.h"

extern char *exact_text(int view, const ViewPlan *plan, bool with_keys);
extern Query *exact_query(int view, const ViewPlan *plan);

#endif
