/*
 * from.h
 *	  Turning a query's FROM and WHERE into an Input.
 */
#ifndef FOLD_FROM_H
#define FOLD_FROM_H

#include "query/input.h"

/* What the levels of one view's query have in common.  The last three go into its ViewPlan. */
typedef struct FromBuilder
{
	List *stage_views; /* the numbers of its stages, or NIL if they are not yet made */
	List *stages;	   /* the first Source of each stage met so far */
	List *sources;
	List *names;
	List *written;
} FromBuilder;

/* One level of the query. */
typedef struct Scope
{
	FromBuilder *builder;
	Query *query;
	struct ScopeItem *items; /* by range table index */
	Input *input;
} Scope;

extern Scope *from_build(FromBuilder *builder, Query *query);
extern Node *from_translate(Scope *scope, Node *expr, const char *clause);

#endif
