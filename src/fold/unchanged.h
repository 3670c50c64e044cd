/*
 * unchanged.h
 *	  Leaving alone the stored rows and values that a pass finds to be right.
 */
#ifndef FOLD_UNCHANGED_H
#define FOLD_UNCHANGED_H

#include "utils/hsearch.h"

#include "fold/finish.h"

extern bool row_is_unchanged(const ViewPlan *plan, TupleTableSlot *stored, const Row *row);
extern bool results_are_unchanged(const ViewPlan *plan, TupleTableSlot *stored, const Row *row);
extern void row_keep_toasted(TupleTableSlot *stored, const Row *row);

/* A set of rows, by their places. */
extern HTAB *places_create(void);
extern void places_add(HTAB *places, ItemPointer tid);
extern bool places_contain(HTAB *places, ItemPointer tid);

#endif
