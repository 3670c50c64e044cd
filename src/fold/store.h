/*
 * store.h
 *	  A view's groups as of the last fold.
 */
#ifndef FOLD_STORE_H
#define FOLD_STORE_H

#include "storage/lockdefs.h"

#include "fold/closing.h"
#include "fold/expiry.h"
#include "fold/finish.h"
#include "fold/publish.h"
#include "query/cache.h"

typedef struct Store Store;

/* What follows the writes to a view's store during a pass. */
typedef struct Outlets
{
	Closing closing;
	Expiry expiry;
	Publisher *publisher;
	bool aside; /* may a pass be writing other buckets meanwhile? */
} Outlets;

/* The slot has all its columns extracted. */
typedef void (*StoreVisitor)(TupleTableSlot *stored, void *arg);

extern void store_create(int view, const ViewPlan *plan, Oid owner);
extern char *store_column_type(const ViewPlan *plan, int column);

extern Store *store_open(const View *view, Snapshot snapshot, LOCKMODE lockmode);
extern Store *store_open_to_write(const View *view, Snapshot snapshot, Outlets *outlets,
								  bool building);
extern int64 store_close(Store *store);
extern Spill *store_spill(const Store *store);

extern TupleTableSlot *store_find(Store *store, const Datum *keys, const bool *nulls);
extern void store_visit(Store *store, Span buckets, StoreVisitor visitor, void *arg);
extern void store_visit_overflow(Store *store, StoreVisitor visitor, void *arg);

extern void store_put(Store *store, TupleTableSlot *stored, const Row *row);
extern void store_put_again(Store *store, TupleTableSlot *stored);
extern void store_remove_unless_put(Store *store, TupleTableSlot *stored);

#endif
