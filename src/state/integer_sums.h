/*
 * integer_sums.h
 *	  The count of some integers, their sum and that of their squares.
 *
 * A state with no use for the squares may end before them.  It passes squares = false, and they are
 * not touched.
 */
#ifndef FOLD_INTEGER_SUMS_H
#define FOLD_INTEGER_SUMS_H

#include "state/codec.h"

#define INT64_RANGE ((TermRange){0, 64})

typedef struct IntegerSums
{
	int64 count;
	Wide sum;
	Wide squares;
} IntegerSums;

/* Add x, or remove it if sign is -1. */
static pg_attribute_always_inline void
integer_sums_add(IntegerSums *sums, int64 x, int sign, bool squares, Arena arena)
{
	sums->count += sign;
	wide_add_int64(&sums->sum, x, sign, arena);
	if (squares)
		wide_add_uint128(&sums->squares, (uint128) ((int128) x * x), sign, arena);
}

static inline void
integer_sums_merge(IntegerSums *sums, const IntegerSums *other, bool squares, Arena arena)
{
	sums->count = count_add(sums->count, other->count, 1);
	wide_merge(&sums->sum, &other->sum, arena);
	if (squares)
		wide_merge(&sums->squares, &other->squares, arena);
}

static inline void
integer_sums_write(Writer *writer, const IntegerSums *sums, bool squares, TermRange range)
{
	codec_write_signed(writer, sums->count);
	codec_write_sum(writer, &sums->sum, range);
	if (squares)
		codec_write_sum(writer, &sums->squares, range_of_products(range));
}

static inline void
integer_sums_read(Reader *reader, IntegerSums *sums, bool squares, TermRange range, Arena arena)
{
	sums->count = codec_read_signed(reader);
	codec_read_sum(reader, &sums->sum, range, arena);
	if (squares)
		codec_read_sum(reader, &sums->squares, range_of_products(range), arena);
}

#endif
