/*
 * ways.h
 *	  The ways in which an aggregate's result is put together from parts.
 *
 * A part is a group of a view, or some rows of the table.  Each gives up to two values for the
 * aggregate, and the query combines those.
 */
#ifndef FOLD_WAYS_H
#define FOLD_WAYS_H

#include "rewrite/question.h"
#include "rewrite/restate.h"

/* In order of preference.  The comments name the values. */
typedef enum Way
{
	WAY_COUNT,	 /* the count */
	WAY_AGAIN,	 /* the result, to which the aggregate is applied once more */
	WAY_STATE,	 /* the encoded state, and the aggregate that made it */
	WAY_TOTAL,	 /* an exact sum */
	WAY_AVERAGE, /* an exact sum, and a count */
	WAY_KEY,	 /* the argument, whose repeats do not matter, and any filter */
	WAY_WHOLE,	 /* the result, since no group has more than one part */
	NUM_WAYS
} Way;

/* The values over a row of the view, or NIL if it does not have them. */
extern List *way_view_values(Way way, const Question *question, const Aggref *normal,
							 Restater *restater);

/* The values over rows of the table.  For WAY_KEY, the rows must be grouped by them. */
extern List *way_table_values(Way way, const Aggref *written);

/* The result, over the values of all parts. */
extern Expr *way_result(Way way, const Aggref *written, List *values);

#endif
