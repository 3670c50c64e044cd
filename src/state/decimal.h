/*
 * decimal.h
 *	  Between PostgreSQL's numeric and exact integers.
 *
 * A finite numeric is a coefficient, which is an integer, divided by ten to the power of its scale.
 */
#ifndef FOLD_DECIMAL_H
#define FOLD_DECIMAL_H

#include "state/kinds.h"
#include "state/specials.h"

/* The documented limits of numeric, in decimal digits after and before the point. */
#define DECIMAL_MAX_SCALE 16383
#define DECIMAL_MAX_WHOLE_DIGITS 131072

/* A decimal digit is less than 10/3 bits. */
#define COEFFICIENT_RANGE ((TermRange){0, (DECIMAL_MAX_WHOLE_DIGITS + DECIMAL_MAX_SCALE) * 10 / 3})

/* A numeric, taken apart.  Its digits come in groups of four. */
typedef struct Decimal
{
	Special special; /* the rest is set only if this is SPECIAL_NONE */
	int sign;
	int scale;
	int whole_groups; /* before the point; negative if zeroes follow the point */
	int stored_groups;
	const char *groups; /* uint16s, not aligned; any that are not stored are zero */
} Decimal;

extern void decimal_unpack(const struct varlena *numeric, Decimal *decimal);
extern int32 decimal_rough_key(const struct varlena *numeric);
extern bool decimal_small_coefficient(const Decimal *decimal, int64 *coefficient);
extern Big *decimal_coefficient(const Decimal *decimal);

extern Datum decimal_of_special(Special special);
extern Datum decimal_finish(const StateAggregate *agg, int64 count, const Big *sum,
							const Big *squares, int scale);

#endif
