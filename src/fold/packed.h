/*
 * packed.h
 *	  Changes of groups as rows, for a sort or for another process.
 */
#ifndef FOLD_PACKED_H
#define FOLD_PACKED_H

#include "executor/tuptable.h"

#include "fold/groups.h"

extern TupleDesc packed_desc(const GroupSet *set);

/* These leave garbage in the current memory context. */
extern TupleTableSlot *packed_store(const GroupSet *set, const DeltaGroup *group,
									TupleTableSlot *slot);
extern void packed_merge(GroupSet *set, TupleTableSlot *slot);

/* Counted from 0. */
static inline int
packed_hash_column(const GroupSet *set)
{
	return set->keys->nkeys;
}

#endif
