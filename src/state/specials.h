/*
 * specials.h
 *	  Counts of the values that have no place in a sum.
 *
 * Few groups have any, so a state holds only a pointer, which is NULL until the first one comes.
 */
#ifndef FOLD_SPECIALS_H
#define FOLD_SPECIALS_H

#include "state/codec.h"

/* These numbers are stored.  Each type has the specials up to some point in this list. */
typedef enum Special
{
	SPECIAL_NONE = -1,
	SPECIAL_PLUS_INFINITY = 0,
	SPECIAL_MINUS_INFINITY = 1,
	SPECIAL_NAN = 2,
	SPECIAL_MINUS_ZERO = 3,
} Special;

#define NUM_SPECIALS (SPECIAL_MINUS_ZERO + 1)

typedef struct Specials
{
	int64 counts[NUM_SPECIALS];
} Specials;

extern void specials_add(Specials **specials, Special which, int64 count, Arena arena);
extern void specials_merge(Specials **specials, const Specials *other, Arena arena);
extern void specials_write(Writer *writer, const Specials *specials);
extern void specials_read(Reader *reader, Specials **specials, Special last, Arena arena);
extern bool specials_are_possible(const Specials *specials, int64 rows);
extern Special specials_outcome(const Specials *specials, int64 rows);

static inline int64
specials_count(const Specials *specials, Special which)
{
	return specials != NULL ? specials->counts[which] : 0;
}

#endif
