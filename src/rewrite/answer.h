/*
 * answer.h
 *	  Making a query read views in place of its table.
 */
#ifndef FOLD_ANSWER_H
#define FOLD_ANSWER_H

#include "rewrite/question.h"

/* Changes the question's query, and returns the Matches among "levels" that it now reads. */
extern List *answer_from_views(const Question *question, List *levels);

#endif
