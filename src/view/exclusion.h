/*
 * exclusion.h
 *	  Shutting readers, writers and passes out of a view, without a deadlock.
 */
#ifndef FOLD_EXCLUSION_H
#define FOLD_EXCLUSION_H

#include "nodes/pg_list.h"

/*
 * Until the end of the transaction, shut all out of "relations", writers out of "tables", and
 * passes out of the view unless that is 0.  The first of all these is waited for first.
 */
extern void exclusion_take(List *relations, List *tables, int folded_view);

#endif
