/*
 * publish.h
 *	  Keeping an ordinary table equal to a view's stored results.
 */
#ifndef FOLD_PUBLISH_H
#define FOLD_PUBLISH_H

#include "fold/finish.h"

/* Lasts for one pass.  It is NULL for a view that is not published, and all of these allow that. */
typedef struct Publisher Publisher;

extern Publisher *publisher_begin(int view, Snapshot snapshot, bool refreshing);

extern void publisher_begin_batch(Publisher *publisher, const ViewPlan *plan);
extern void publisher_note(Publisher *publisher, TupleTableSlot *stored, const Row *row);
extern void publisher_end_batch(Publisher *publisher);

extern void publisher_finish(Publisher *publisher);

#endif
