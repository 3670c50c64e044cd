/*
 * distinct_sketch.h
 *	  The arithmetic of the distinct sketch.
 *
 * A hash is first shortened to a token.  A sketch is the set of its tokens while they are few, and
 * 2^bits HyperLogLog registers once they are not.  Both the form and its contents depend on the set
 * of tokens alone, so order and chunking cannot show.
 */
#ifndef FOLD_DISTINCT_SKETCH_H
#define FOLD_DISTINCT_SKETCH_H

#include "types/type.h"

#define HLL_DEFAULT_BITS 14
#define HLL_MIN_BITS 4
#define HLL_MAX_BITS 18

typedef struct Hll
{
	int bits; /* 0 while the sketch is empty */
	int ntokens;
	int capacity;
	uint32 *tokens;	  /* ascending */
	uint8 *registers; /* once these exist, there are no tokens */
} Hll;

extern void hll_add(Hll *hll, uint64 hash, Arena arena);
extern int64 hll_estimate(const Hll *hll);

#endif
