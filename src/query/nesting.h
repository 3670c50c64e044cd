/*
 * nesting.h
 *	  Whether every bucket of one kind lies within one bucket of another.
 */
#ifndef FOLD_NESTING_H
#define FOLD_NESTING_H

#include "datatype/timestamp.h"

#include "query/bucketing.h"

#define NESTING_NEVER PG_INT64_MAX

/*
 * The calendar repeats every 400 years.  A zone's clock changes are listed for some years between
 * 1800 and 2100, and otherwise follow a yearly rule, if there are any.
 */
#define NESTING_CYCLE (146097 * USECS_PER_DAY)
#define NESTING_FIRST_CHANGE (-3 * (NESTING_CYCLE / 2))
#define NESTING_LAST_LISTED (NESTING_CYCLE / 4)

/* Is each edge of "coarse", moved by "shift", an edge of "fine"? */
extern bool ruler_nests(const Ruler *fine, const Ruler *coarse, int64 shift);

/*
 * Both are of one column.  It is proven of each fine bucket which begins at or after the result
 * that its values, and its bucketing_member, are all in one coarse bucket.  PG_INT64_MIN means
 * always.
 */
extern int64 nesting_since(const Bucketing *fine, const Bucketing *coarse);

/*
 * Both are Timeline functions, "upper" being one of the key that "lower" gives.  Does each lower
 * bucket from 1980 on lie within an upper one?  False also if we cannot tell.
 */
extern bool buckets_nest(const Expr *lower, const Expr *upper);

#endif
