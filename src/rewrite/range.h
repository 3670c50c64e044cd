/*
 * range.h
 *	  The values of a time or integer column that some bounds allow.
 */
#ifndef FOLD_RANGE_H
#define FOLD_RANGE_H

#include "catalog/spans.h"

/* Positions, as on a timeline.  An open end includes infinity. */
typedef struct Range
{
	Span certain;  /* all of these are allowed */
	Span possible; /* no others are */
} Range;

/* Nothing is certain of values before "since", which is in microseconds for a date too. */
extern Range range_since(Oid type, int64 since);

/* Apply "column OP bound", where OP is the B-tree operator of that strategy. */
extern void range_restrict(Range *range, Oid type, int strategy, NullableDatum bound,
						   Oid bound_type);

#endif
