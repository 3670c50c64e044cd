/*
 * select.h
 *	  Building SELECT statements as trees, so that no name is ever looked up again.
 */
#ifndef FOLD_SELECT_H
#define FOLD_SELECT_H

#include "nodes/parsenodes.h"
#include "utils/queryenvironment.h"

/* A query whose columns stand for these Vars, in order. */
typedef struct Operand
{
	List *vars;
	Query *query;
} Operand;

extern Query *select_create(void);

/* Each adds an item to FROM, and returns its range table index. */
extern int select_from_relation(Query *query, Oid relid, bool inherit, Oid reader,
								const Bitmapset *columns);
extern int select_from_subquery(Query *query, Query *subquery);
extern int select_from_rows(Query *query, const char *name, QueryEnvironment *environment);

extern TargetEntry *select_target(List **targets, const void *expr);
extern void select_targets(Query *query, List *exprs);
extern void select_where(Query *query, List *conditions);
extern SortGroupClause *select_order(TargetEntry *target, List *targets, bool descending);
extern void select_waive_privileges(Query *query);

/* In these, expressions are over the operands' Vars. */
extern Query *select_project(Operand operand, List *where, List *exprs);
extern Query *select_join(Operand left, Operand right, JoinType type, List *on, List *where,
						  List *exprs);
extern Query *select_exists(Operand outer, Operand inner, List *on, Expr *offset, bool negated,
							List *exprs);

extern Query *select_union_all(List *queries);

#endif
