/*
 * history_table.h
 *	  The table that holds the states of a view's retired rows.
 */
#ifndef FOLD_HISTORY_TABLE_H
#define FOLD_HISTORY_TABLE_H

#include "query/plan.h"
#include "state/bag.h"

/* The key or partial that it belongs to is -1 if it is not of that sort. */
typedef struct HistoryColumn
{
	char *name;
	Oid type;
	Oid collation;
	int key;
	int partial;
} HistoryColumn;

extern List *history_columns(const ViewPlan *plan);
extern bool history_exists(int view);
extern void history_enable_triggers(int view);
extern bool history_fits(int view, const ViewPlan *plan);
extern void history_create(int view, const ViewPlan *plan);
extern void history_create_index(int view, const ViewPlan *plan);
extern void history_follow_owner(int view);

/* Is the partial kept as value_k and count_k, rather than as state_k? */
static inline bool
history_lists_values(const StateAggregate *agg)
{
	return state_is_bag(agg) || (agg->is_foreign && !agg->is_result);
}

#endif
