/*
 * source.h
 *	  Queries that read a view's groups from its source.
 */
#ifndef FOLD_SOURCE_H
#define FOLD_SOURCE_H

#include "query/plan.h"

/* Conditions on the source.  Each may let through more rows than were asked for. */
extern Expr *source_in_buckets(const ViewPlan *plan, SpanSet buckets);
extern Expr *source_key_among(const ViewPlan *plan, int key, Datum *values, int count,
							  bool or_null);
extern Expr *source_guard_key(const ViewPlan *plan, int key, Expr *condition);
extern Expr *source_in_tables(List *relids);

extern Query *source_groups_query(const ViewPlan *plan, List *conditions);
extern Query *source_nth_newest_query(const ViewPlan *plan, int64 newest, int64 offset);

#endif
