/*
 * marks.h
 *	  How a definition says what its history cannot supply.
 */
#ifndef FOLD_MARKS_H
#define FOLD_MARKS_H

#include "query/plan.h"

/* 0 is no mark, and the counter of a mark has its number negated. */
extern int mark_of_aggregate(const Aggref *aggref);
extern int mark_of_partial(const ViewPlan *plan, int partial);
extern int mark_last(const ViewPlan *plan);

/* Each returns a copy of the query, in which the aggregate at that place in its text is changed. */
extern Query *mark_aggregate(Query *query, int location, int mark);
extern Query *mark_wider_state(Query *query, int location, Oid wider);

#endif
