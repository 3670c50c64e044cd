/*
 * split.h
 *	  What the ways of splitting a query share.
 */
#ifndef FOLD_SPLIT_H
#define FOLD_SPLIT_H

#include "query/from.h"
#include "query/states.h"

typedef struct Splitter
{
	ViewPlan *plan;
	Query *query;
	Scope *scope;
	StateChooser states;
	List *keys;
	List *aggregates;
	List *outputs;
} Splitter;

/* plan.c */
extern Node *split_field(Splitter *splitter, Node *over_input);
extern Node *split_take(Splitter *splitter, void *expr, const char *clause);
extern List *split_take_outputs(Splitter *splitter);
extern int split_find_key(const Splitter *splitter, const void *expr);
extern PlanKey *split_add_key(Splitter *splitter, void *expr, const SortGroupClause *grouping);
extern SortGroupClause *split_default_grouping(Oid type);

/* grouped.c */
extern void split_grouped(Splitter *splitter);

/* ungrouped.c */
extern void split_ungrouped(Splitter *splitter);

/* windows.c */
extern void split_windows(Splitter *splitter, List *outputs);

#endif
