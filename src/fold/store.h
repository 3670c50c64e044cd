/*
 * store.h
 *	  A view's groups as of the last fold.
 */
#ifndef FOLD_STORE_H
#define FOLD_STORE_H

#include "storage/lockdefs.h"

#include "fold/finish.h"
#include "query/cache.h"

typedef struct Store Store;

/* The slot has all its columns extracted. */
typedef void (*StoreVisitor)(TupleTableSlot *stored, void *arg);

extern void store_create(int view, const ViewPlan *plan, Oid owner);
extern char *store_column_type(const ViewPlan *plan, int column);

extern Store *store_open(const View *view, Snapshot snapshot, LOCKMODE lockmode);
extern int64 store_close(Store *store);
extern Spill *store_spill(const Store *store);

extern TupleTableSlot *store_find(Store *store, const Datum *keys, const bool *nulls);
extern void store_visit(Store *store, Span buckets, StoreVisitor visitor, void *arg);
extern void store_visit_overflow(Store *store, StoreVisitor visitor, void *arg);

extern void store_put(Store *store, TupleTableSlot *stored, const Row *row);
extern void store_remove_unless_put(Store *store, TupleTableSlot *stored);

#endif
