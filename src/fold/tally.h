/*
 * tally.h
 *	  One group's bag, wherever its values are.
 */
#ifndef FOLD_TALLY_H
#define FOLD_TALLY_H

#include "fold/spill.h"

/* It lives in CurrentMemoryContext, and nothing is written until tally_save. */
typedef struct Tally
{
	const PlanPartial *partial;
	BagType *type;
	Shelf shelf;
	int64 shelved; /* rows on the shelf */
	int64 total;   /* of all values but nulls */

	/* The classes that are not on the shelf, and those that have changed, as they now are. */
	Bag known;
	Bag changes;
	List *taken; /* the rows of the shelf that the changes outdate */

	/* Places whose rank is known: each value, with the count of all lesser ones. */
	Bag old_cursors;
	List *cursors;
} Tally;

/* Told with -1 of each class as it was before a change, and with +1 as it is after. */
typedef void (*TallyWatcher)(Datum value, bool isnull, int sign, void *arg);

/* Gives the classes in order, each as its first spelling and its count. */
typedef struct TallyScan
{
	Tally *tally;
	bool backward;
	int entry; /* the next in tally->known */
	bool has_shelved;
	BagEntry shelved;
} TallyScan;

extern void tally_reset(Tally *tally, const ViewPlan *plan, int partial, Spill *spill);
extern void tally_load(Tally *tally, Datum stored);
extern void tally_change(Tally *tally, Bag *changes, TallyWatcher watcher, void *arg);
extern Datum tally_save(Tally *tally);
extern int64 tally_shelf_id(Datum stored);

extern TallyScan tally_scan(Tally *tally, bool backward);
extern bool tally_scan_next(TallyScan *scan, BagEntry *class);
extern Datum tally_at_rank(Tally *tally, int64 rank);
extern Datum tally_mode(Tally *tally, bool greatest);

#endif
