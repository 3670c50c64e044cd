/*
 * expiry.h
 *	  Buckets that leave a view because of its option "keep".
 */
#ifndef FOLD_EXPIRY_H
#define FOLD_EXPIRY_H

#include "catalog/objects.h"
#include "catalog/status.h"
#include "catalog/trust.h"
#include "query/cache.h"

typedef struct Expiry
{
	Span shown; /* the buckets that users see */
	Span held;	/* those that are stored, and that views above see */
} Expiry;

struct Outlets;

extern void expiry_check(const ViewPlan *plan, int64 keep);
extern void expiry_note_upper(int view);
extern Expiry expiry_read(const View *view, const Trust *trust);
extern TimestampTz expiry_due(const FoldOptions *options, const ViewStatus *status);

/* For a pass, as the view's owner. */
extern Expiry expiry_begin(const View *view, const Trust *trust, TimestampTz now, SpanSet *trusted);
extern bool expiry_finish(const View *view, struct Outlets *outlets, TimestampTz now,
						  SpanSet trusted, ViewStatus *status);

#endif
