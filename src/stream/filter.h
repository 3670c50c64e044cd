/*
 * filter.h
 *	  A subscriber's condition on rows.
 */
#ifndef FOLD_FILTER_H
#define FOLD_FILTER_H

#include "access/tupdesc.h"
#include "nodes/bitmapset.h"

typedef struct Filter Filter;

extern Filter *filter_compile(const char *condition, TupleDesc columns, const char *relation);
extern bool filter_reads(const Filter *filter, int column);
extern bool filter_passes(Filter *filter, const Datum *values, const bool *nulls);

#endif
