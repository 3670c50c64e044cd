/*
 * tally.h
 *	  Counts by integer key, in key order.
 *
 * Only keys whose count is not zero take space, so a tally that slides over a long input stays as
 * small as its frame.  All zeroes is the empty tally.
 */
#ifndef FOLD_TALLY_H
#define FOLD_TALLY_H

#include "state/codec.h"

typedef struct TallyEntry
{
	int64 key;
	int64 count; /* negative if more were removed than added */
} TallyEntry;

/* A run of consecutive entries; never empty. */
typedef struct TallyLeaf
{
	int length;
	int capacity;
	TallyEntry *entries;
} TallyLeaf;

typedef struct Tally
{
	int64 size;	 /* the number of entries */
	int64 total; /* of their counts */
	int nleaves;
	int capacity;
	TallyLeaf *leaves;
} Tally;

typedef struct TallyCursor
{
	const Tally *tally;
	int leaf;
	int index;
} TallyCursor;

extern void tally_add(Tally *tally, int64 key, int64 count, int sign, Arena arena);
extern void tally_merge(Tally *tally, const Tally *other, int sign, Arena arena);
extern bool tally_is_possible(const Tally *tally);

extern void tally_write(Writer *writer, const Tally *tally);
extern void tally_read(Reader *reader, Tally *tally, int64 least, int64 greatest, Arena arena);

static inline TallyCursor
tally_begin(const Tally *tally)
{
	return (TallyCursor){tally, 0, 0};
}

/* NULL after the last entry.  The tally must not change under a cursor. */
static inline const TallyEntry *
tally_next(TallyCursor *cursor)
{
	for (; cursor->leaf < cursor->tally->nleaves; cursor->leaf++, cursor->index = 0)
	{
		const TallyLeaf *leaf = &cursor->tally->leaves[cursor->leaf];

		if (cursor->index < leaf->length)
			return &leaf->entries[cursor->index++];
	}
	return NULL;
}

#endif
