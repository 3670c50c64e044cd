/*
 * reach.c
 *	  Which of a view's buckets a change in one of its sources can reach.
 *
 * The answer may be too wide, never too narrow.  A source with no time column, such as a dimension
 * table, reaches every bucket.
 */
#include "postgres.h"

#include "query/reach.h"

/* Of rows whose time column is in the span. */
Span
reach_of_times(const ViewPlan *plan, const Source *source, Span times)
{
	return source->time_column == InvalidAttrNumber ? SPAN_ALL
													: timeline_buckets(plan->timeline, times);
}

static Span
reach_of_bounds(const ViewPlan *plan, const Source *table, List *bounds)
{
	Span buckets = SPAN_ALL;
	ListCell *cell;

	foreach (cell, bounds)
	{
		ColumnBound *bound = lfirst(cell);

		if (bound->column == table->time_column)
			buckets = span_intersect(buckets, reach_of_times(plan, table, bound->values));
	}
	return buckets;
}

/* What is left of the grant after the withdrawals. */
SpanSet
reach_trusted(const ViewPlan *plan, const Trust *trust)
{
	SpanSet trusted = trust->granted;
	ListCell *cell;

	foreach (cell, trust->withdrawals)
	{
		Withdrawal *withdrawal = lfirst(cell);
		ListCell *source;

		if (withdrawal->bounds == NIL)
			return SPANS_NONE;
		foreach (source, plan->sources)
		{
			if (((Source *) lfirst(source))->log == withdrawal->log)
				trusted = spans_remove(trusted,
									   reach_of_bounds(plan, lfirst(source), withdrawal->bounds));
		}
	}
	return trusted;
}

/* Has a partition with rows of these buckets been retired since the snapshot? */
bool
reach_meets_retirement(const ViewPlan *plan, const Trust *trust, SpanSet buckets)
{
	SpanSet spared = reach_trusted(plan, &(Trust){buckets, trust->retirements});

	return !spans_equal(spared, buckets);
}

/* What is left of "trusted", given what a source that is a view trusts of its own buckets. */
SpanSet
reach_trusted_below(const ViewPlan *plan, const Source *source, SpanSet trusted,
					SpanSet trusted_below)
{
	const Timeline *below;
	SpanSet doubted;

	if (spans_are_all(trusted_below))
		return trusted;

	below = source_plan(source)->timeline;
	if (below == NULL || source->time_column != below->key + 1)
		return SPANS_NONE;

	doubted = spans_invert(trusted_below);
	for (int i = 0; i < doubted.count; i++)
		trusted = spans_remove(trusted, reach_of_times(plan, source, doubted.spans[i]));
	return trusted;
}
