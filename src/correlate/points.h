/*
 * points.h
 *	  The series that a query returns, as a matrix of keys by times.
 *
 * Keys and times are sorted, so nothing that follows depends on the order of the query's rows.
 */
#ifndef FOLD_POINTS_H
#define FOLD_POINTS_H

#include "correlate/numbering.h"

typedef struct Series
{
	char *key;
	double *values; /* finite, or NaN where a point is missing */
} Series;

typedef struct Points
{
	int nseries;
	Series *series; /* in the order of strcmp() */
	const Numbering *keys;
	int ntimes;
	int64 *times;
	Oid time_type;
} Points;

/* Of a query for (key, ts, x) or (key, x[]).  "only" is as for statement_run(). */
extern Points *points_read(const Statement *statement, const KeyList *only);

/* Raises an error if a matrix of this size is too large. */
extern void points_check_size(int nseries, int ntimes);

/* Fills in the keys of series that are numbered as "keys" says, and sorts the series. */
extern void points_name_series(Points *points, const Numbering *keys);

/* The number of a series, or -1.  A key is as in Series; a target is any spelling of one. */
extern int points_find_series(const Points *points, const char *key);
extern int points_find_target(const Points *points, const char *target);

/* How many of the times are before "since", a value of that type. */
extern int points_count_before(const Points *points, Datum since, Oid type);

#endif
