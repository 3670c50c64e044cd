/*
 * source.h
 *	  Queries that read a view's groups from its source.
 */
#ifndef FOLD_SOURCE_H
#define FOLD_SOURCE_H

#include "query/plan.h"

/* Conditions on the input's row.  Each may let through more rows than were asked for. */
extern Expr *source_in_times(const ViewPlan *plan, Span times);
extern Expr *source_in_buckets(const ViewPlan *plan, SpanSet buckets);
extern Expr *source_key_among(const ViewPlan *plan, int key, Datum *values, int count,
							  bool or_null);
extern Expr *source_guard_key(const ViewPlan *plan, int key, Expr *condition);

extern Query *source_rows_query(const ViewPlan *plan, const InputAccess *access, List *conditions);
extern Query *source_groups_query(const ViewPlan *plan, const InputAccess *access,
								  List *conditions);
extern Query *source_nth_newest_query(const ViewPlan *plan, const Source *table, int64 newest,
									  int64 offset);

#endif
