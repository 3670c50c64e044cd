/*
 * bucket.h
 *	  What other modules need to know about fold.bucket.
 */
#ifndef FOLD_BUCKET_H
#define FOLD_BUCKET_H

#include "nodes/primnodes.h"

/*
 * Buckets of one width, in the units of the value's type (microseconds, days or plain integers).
 * A value v with min <= v <= max is in the bucket origin + floor((v - origin) / width) * width,
 * and no step of that overflows.  For any other value, call the function.
 */
typedef struct BucketGrid
{
	int64 width;
	int64 origin;
	int64 min; /* the start of a bucket */
	int64 max;
} BucketGrid;

/* The position of the bucketed value among the arguments, or -1 if this is not fold.bucket. */
extern int bucket_value_argument(Oid funcid);

/* Collect the arguments other than the value.  False unless they are all Consts. */
extern bool bucket_constant_arguments(const FuncExpr *call, NullableDatum *args);

/*
 * Is this a call of fold.bucket or date_bin whose other arguments are Consts that describe a grid?
 * The call has been through eval_const_expressions.  Invalid arguments give false, not an error.
 */
extern bool bucket_call_grid(const FuncExpr *call, BucketGrid *grid);

#endif
