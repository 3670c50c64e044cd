/*
 * moments.h
 *	  fold.stats: the count of some numbers, their exact sum and that of their squares.
 */
#ifndef FOLD_MOMENTS_H
#define FOLD_MOMENTS_H

#include "state/float_sums.h"
#include "types/type.h"

typedef struct Stats
{
	int64 count;
	FloatSums sums;
} Stats;

#endif
