/*
 * handover.h
 *	  Handing a view's history over to its new query.
 */
#ifndef FOLD_HANDOVER_H
#define FOLD_HANDOVER_H

#include "query/cache.h"

/* Call this before anything changes, with fold.retire locked out. */
extern List *handovers_begin(int view);

/* Then one of these, as the view's owner.  They refuse what would lose history. */
extern void handovers_adapt(List *handovers, int old, Query **query, ViewPlan **plan);
extern void handovers_keep(List *handovers, int old, const ViewPlan *plan);

/* And this, once the new parts exist. */
extern void handovers_finish(List *handovers, int new);

#endif
