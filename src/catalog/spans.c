/*
 * spans.c
 *	  Sets of int64 positions, such as the buckets that a view trusts.
 */
#include "postgres.h"

#include "catalog/spans.h"

static int
compare_spans(const void *a, const void *b)
{
	int64 left = ((const Span *) a)->low;
	int64 right = ((const Span *) b)->low;

	return (left > right) - (left < right);
}

static int
compare_gaps(const void *a, const void *b)
{
	uint64 left = *(const uint64 *) a;
	uint64 right = *(const uint64 *) b;

	return (left > right) - (left < right);
}

/* The union of spans in any order.  The set takes the array over. */
SpanSet
spans_from(Span *spans, int count)
{
	SpanSet set = {0, spans};

	qsort(spans, count, sizeof(Span), compare_spans);
	for (int i = 0; i < count; i++)
	{
		Span *last = set.count > 0 ? &spans[set.count - 1] : NULL;

		if (spans[i].low > spans[i].high)
			continue;
		if (last != NULL && (spans[i].low <= last->high || spans[i].low - 1 == last->high))
			last->high = Max(last->high, spans[i].high);
		else
			spans[set.count++] = spans[i];
	}
	return set;
}

SpanSet
spans_of(Span span)
{
	return spans_add(SPANS_NONE, span);
}

SpanSet
spans_add(SpanSet set, Span span)
{
	Span *spans = palloc((set.count + 1) * sizeof(Span));

	for (int i = 0; i < set.count; i++)
		spans[i] = set.spans[i];
	spans[set.count] = span;
	return spans_from(spans, set.count + 1);
}

SpanSet
spans_invert(SpanSet set)
{
	SpanSet gaps = {0, palloc((set.count + 1) * sizeof(Span))};
	int64 next = PG_INT64_MIN;

	for (int i = 0; i < set.count; i++)
	{
		if (set.spans[i].low > next)
			gaps.spans[gaps.count++] = (Span){next, set.spans[i].low - 1};
		if (set.spans[i].high == PG_INT64_MAX)
			return gaps;
		next = set.spans[i].high + 1;
	}
	gaps.spans[gaps.count++] = (Span){next, PG_INT64_MAX};
	return gaps;
}

SpanSet
spans_remove(SpanSet set, Span span)
{
	return spans_invert(spans_add(spans_invert(set), span));
}

SpanSet
spans_clip(SpanSet set, Span span)
{
	Span *spans = palloc(set.count * sizeof(Span));

	for (int i = 0; i < set.count; i++)
		spans[i] = span_intersect(set.spans[i], span);
	return spans_from(spans, set.count);
}

static uint64
gap_before(SpanSet set, int i)
{
	return (uint64) set.spans[i].low - (uint64) set.spans[i - 1].high;
}

/* A superset of at most "limit" spans, made by closing the narrowest gaps. */
SpanSet
spans_coarsen(SpanSet set, int limit)
{
	int excess = set.count - limit;
	uint64 *gaps;
	uint64 widest;
	int ties = 0;
	SpanSet coarse;

	if (excess <= 0)
		return set;

	gaps = palloc((set.count - 1) * sizeof(uint64));
	for (int i = 1; i < set.count; i++)
		gaps[i - 1] = gap_before(set, i);
	qsort(gaps, set.count - 1, sizeof(uint64), compare_gaps);
	widest = gaps[excess - 1];
	for (int i = 0; i < excess; i++)
		ties += gaps[i] == widest;

	coarse = (SpanSet){1, palloc(limit * sizeof(Span))};
	coarse.spans[0] = set.spans[0];
	for (int i = 1; i < set.count; i++)
	{
		uint64 gap = gap_before(set, i);

		if (gap < widest || (gap == widest && ties-- > 0))
			coarse.spans[coarse.count - 1].high = set.spans[i].high;
		else
			coarse.spans[coarse.count++] = set.spans[i];
	}
	return coarse;
}

bool
spans_equal(SpanSet a, SpanSet b)
{
	return a.count == b.count &&
		   (a.count == 0 || memcmp(a.spans, b.spans, a.count * sizeof(Span)) == 0);
}

bool
spans_contain(SpanSet set, int64 position)
{
	int low = 0;
	int high = set.count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (position > set.spans[middle].high)
			low = middle + 1;
		else
			high = middle;
	}
	return low < set.count && position >= set.spans[low].low;
}
