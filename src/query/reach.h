/*
 * reach.h
 *	  Which of a view's buckets a change in one of its sources can reach.
 */
#ifndef FOLD_REACH_H
#define FOLD_REACH_H

#include "catalog/trust.h"
#include "query/plan.h"

extern Span reach_of_times(const ViewPlan *plan, const Source *source, Span times);
extern SpanSet reach_trusted(const ViewPlan *plan, const Trust *trust);
extern bool reach_meets_retirement(const ViewPlan *plan, const Trust *trust, SpanSet buckets);
extern SpanSet reach_trusted_below(const ViewPlan *plan, const Source *source, SpanSet trusted,
								   SpanSet trusted_below);

#endif
