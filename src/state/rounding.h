/*
 * rounding.h
 *	  From exact numbers to floating point, rounding once, to nearest and ties to even.
 *
 * A result that is too large becomes an infinity; one that is too small becomes a subnormal number
 * or a zero of its own sign.
 */
#ifndef FOLD_ROUNDING_H
#define FOLD_ROUNDING_H

#include "state/big.h"

extern float4 round_to_float4(const Big *a);
extern float8 round_to_float8(const Big *a);

/* a / b and the square root of |a| / b, for b > 0. */
extern float8 round_quotient(const Big *a, const Big *b);
extern float8 round_root_of_quotient(const Big *a, const Big *b);

#endif
