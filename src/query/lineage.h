/*
 * lineage.h
 *	  What can be told of an input's columns from its shape.
 */
#ifndef FOLD_LINEAGE_H
#define FOLD_LINEAGE_H

#include "query/input.h"

typedef struct Origin
{
	Source *source;
	AttrNumber column;
} Origin;

/* One column of a unique key.  If "grouping" is NULL, its values are compared by their bytes. */
typedef struct KeyColumn
{
	Var *var;
	SortGroupClause *grouping;
} KeyColumn;

extern List *lineage_columns(const Input *input, Expr *expr);
extern List *lineage_origins(const Input *input, Expr *expr);
extern bool lineage_is_plain(const Input *input, Expr *expr);
extern bool lineage_unique_key(Input *input, List **key);
extern Expr *lineage_compared(const Input *join, const Var *var);

#endif
