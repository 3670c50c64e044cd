/*
 * pool.h
 *	  How workers share out the work, and the seats.
 */
#ifndef FOLD_POOL_H
#define FOLD_POOL_H

#include "catalog/roster.h"

extern bool pool_arrive(Oid oid);
extern bool pool_watch(News *news);
extern void pool_describe(int64 top_rank, int64 patience);
extern bool pool_is_taken(const Task *task);
extern bool pool_begin(const Task *task, bool has_others, Urgency next);
extern void pool_report_rows(int64 rows);
extern void pool_end(void);

extern TimestampTz pool_next_wanted(bool *crowded);
extern bool pool_give_way(const Task *task, Urgency next);
extern bool pool_leave(Urgency next);
extern void pool_withdraw(bool has_work, TimestampTz return_at);

#endif
