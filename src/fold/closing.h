/*
 * closing.h
 *	  Marking the stored rows of buckets that have ended.
 */
#ifndef FOLD_CLOSING_H
#define FOLD_CLOSING_H

#include "catalog/status.h"
#include "query/cache.h"

/* A view's closing during one pass. */
typedef struct Closing
{
	const View *view;
	TimestampTz instant; /* close_after before the pass began */
	int64 horizon;		 /* the buckets before this have ended by then */
	SpanSet closed;		 /* rows of these are written closed */
	int64 oldest_open;	 /* of the trusted buckets with rows, none before this is open */
} Closing;

extern int64 closing_horizon(const Timeline *timeline, TimestampTz instant);
extern TimestampTz closing_end(const Timeline *timeline, int64 bucket);

extern void closing_begin(Closing *closing, const View *view, const ViewStatus *status,
						  TimestampTz now);
extern SpanSet closing_for_build(const Closing *closing);
extern bool closing_finish(const Closing *closing, SpanSet trusted, bool built, ViewStatus *status);

static inline int64
closing_position(const ViewPlan *plan, const Datum *keys, const bool *nulls)
{
	return position_of(keys[plan->closing->key], nulls[plan->closing->key],
					   plan->closing->key_type);
}

#endif
