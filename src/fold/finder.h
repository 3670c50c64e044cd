/*
 * finder.h
 *	  Finding a store's rows, by their keys or their buckets.
 */
#ifndef FOLD_FINDER_H
#define FOLD_FINDER_H

#include "fold/store.h"

typedef struct Finder Finder;

extern Finder *finder_open(const View *view, Relation store, Snapshot snapshot);
extern void finder_close(Finder *finder);

extern TupleTableSlot *finder_find(Finder *finder, const Datum *keys, const bool *nulls,
								   int64 copy);
extern void finder_visit(Finder *finder, Span buckets, StoreVisitor visitor, void *arg);
extern void finder_visit_overflow(Finder *finder, StoreVisitor visitor, void *arg);
extern Datum finder_overflow_hash(const Finder *finder, const Row *row);

#endif
