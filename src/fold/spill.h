/*
 * spill.h
 *	  The values of a view's large bags, a row for each.
 */
#ifndef FOLD_SPILL_H
#define FOLD_SPILL_H

#include "access/sdir.h"
#include "access/stratnum.h"
#include "storage/itemptr.h"
#include "storage/lockdefs.h"
#include "utils/snapshot.h"

#include "query/cache.h"
#include "state/bag.h"

typedef struct Spill Spill;

/* One group's share of one partial. */
typedef struct Shelf
{
	Spill *spill;
	int partial;
	int64 id; /* 0 if it has no rows */
} Shelf;

extern void spill_create(int view, const ViewPlan *plan, Oid owner);
extern Spill *spill_open(const View *view, Snapshot snapshot, LOCKMODE lockmode);
extern void spill_set_aside(Spill *spill);
extern void spill_close(Spill *spill);

/* A Spill has one scan at a time.  With InvalidStrategy, it is of the whole shelf. */
extern void shelf_seek_value(const Shelf *shelf, StrategyNumber strategy, Datum value);
extern void shelf_seek_count(const Shelf *shelf, StrategyNumber strategy, int64 count);
extern bool shelf_next(const Shelf *shelf, ScanDirection direction, BagEntry *class);
extern ItemPointerData shelf_fetch_class(const Shelf *shelf, Bag *into);

extern bool shelf_has_room_for(const Shelf *shelf, const Bag *class);
extern void shelf_put(Shelf *shelf, ItemPointer old, const Bag *class);
extern void shelf_discard(const Shelf *shelf);

#endif
