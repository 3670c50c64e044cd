/*
 * number_sum.h
 *	  An exact sum of products of Numbers, in which floats and decimals may be mixed.
 */
#ifndef FOLD_NUMBER_SUM_H
#define FOLD_NUMBER_SUM_H

#include "types/number.h"

/* scaled / 10^scale, unless there are specials.  All zeroes is the number zero. */
typedef struct NumberSum
{
	Wide scaled;
	int scale;
	int specials; /* a bit for each infinity, and NaN, that is among the terms */
} NumberSum;

extern void number_sum_add(NumberSum *sum, const Number *a, const Number *b, Arena arena);
extern void number_sum_merge(NumberSum *sum, const NumberSum *other, Arena arena);
extern void number_sum_write(Writer *writer, const NumberSum *sum);
extern void number_sum_read(Reader *reader, NumberSum *sum, Arena arena);

/* The infinity or NaN that the sum is, or 0 if it is finite. */
extern double number_sum_special(const NumberSum *sum);

/* A finite sum times 10^scale, where that is no less than its own scale. */
extern Big *number_sum_scaled(const NumberSum *sum, int scale);

#endif
