/*
 * levels.h
 *	  Rewriting a query so that each of its levels does one thing.
 */
#ifndef FOLD_LEVELS_H
#define FOLD_LEVELS_H

#include "nodes/parsenodes.h"

extern Query *query_in_levels(const Query *original);

/*
 * Of its subqueries: are they mentions of one WITH query?  To compare their trees would not do, for
 * a dump can change aliases, and a view must have the same stages afterwards.
 */
static inline bool
query_is_copy(const Query *a, const Query *b)
{
	return a->queryId == b->queryId;
}

static inline bool
query_is_grouped(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		   query->havingQual != NULL;
}

/* Does a row of the subquery depend on several of its input's, so that it has to be stored? */
static inline bool
query_is_stage(const Query *query)
{
	return query_is_grouped(query) || query->hasWindowFuncs || query->distinctClause != NIL;
}

#endif
