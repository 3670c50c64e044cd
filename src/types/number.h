/*
 * number.h
 *	  The exact value of a float, an integer or a numeric.
 *
 * A value has one form whichever type it came from: that of a double if it is one, and otherwise
 * coefficient / 10^scale with the least scale.  So 3, 3.00 and 3::float8 are the same Number.
 */
#ifndef FOLD_NUMBER_H
#define FOLD_NUMBER_H

#include "state/codec.h"
#include "types/description.h"
#include "types/ranking.h"

/* The limits of numeric, in decimal digits after and before the point. */
#define NUMBER_MAX_SCALE 16383
#define NUMBER_MAX_WHOLE_DIGITS 131072

typedef enum NumberForm
{
	NUMBER_FLOAT,
	NUMBER_SHORT, /* the coefficient fits an int64 */
	NUMBER_LONG,
} NumberForm;

typedef struct Number
{
	int64 key; /* that of the nearest double, which may be a zero or an infinity */
	NumberForm form;
	int scale;
	union
	{
		int64 small;
		Big *big; /* in temporary memory, until number_keep() */
	} coefficient;
} Number;

extern Number number_of_decimal(int64 coefficient, int scale);
extern Number number_of_long_decimal(Big *coefficient, int scale);
extern Number number_keep(const Number *number, Arena arena);
extern void number_release(const Number *number);

extern int number_compare_exactly(const Number *a, const Number *b);

/* These return new numbers: a finite number times 10^scale, and a * 10^power in place of a. */
extern Big *number_scaled(const Number *number, int scale);
extern Big *number_shift(Big *a, int power);

/* Of a sequence that ascends.  "previous" is the key before, or that of -Infinity. */
extern void number_write(Writer *writer, const Number *number, int64 previous);
extern Number number_read(Reader *reader, int64 previous);
extern void number_describe(Description *description, const char *key, const Number *number);

static inline Number
number_of_float(double x)
{
	return (Number){.key = key_of_float(x)};
}

/* Correctly rounded. */
static inline double
number_nearest(const Number *number)
{
	return float_of_key(number->key);
}

static inline bool
number_is_finite(const Number *number)
{
	return number->form != NUMBER_FLOAT || isfinite(number_nearest(number));
}

/* Rounding keeps the order, so exact values need be compared only if they round alike. */
static inline int
number_compare(const Number *a, const Number *b)
{
	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	if (a->form == NUMBER_FLOAT && b->form == NUMBER_FLOAT)
		return 0;
	return number_compare_exactly(a, b);
}

#endif
