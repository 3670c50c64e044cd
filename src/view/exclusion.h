/*
 * exclusion.h
 *	  Shutting readers, writers and passes out of a view, without a deadlock.
 */
#ifndef FOLD_EXCLUSION_H
#define FOLD_EXCLUSION_H

#include "nodes/pg_list.h"

/* Until the end of the transaction.  The views are OIDs, from the top down. */
extern void exclusion_take(List *views, List *tables, int folded_view);

#endif
