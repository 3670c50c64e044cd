/*
 * choose.h
 *	  Choosing the views that answer a query.
 */
#ifndef FOLD_CHOOSE_H
#define FOLD_CHOOSE_H

#include "rewrite/match.h"

typedef struct Choice
{
	List *levels;	  /* Matches, the coarsest first; NIL if the table is to be read */
	List *reasons;	  /* a sentence on each view that is of no use */
	bool may_improve; /* without any change to the catalogs */
} Choice;

extern Choice choose_views(const Question *question, List *views, PlannerInfo *root);
extern char *view_name(int id);

#endif
