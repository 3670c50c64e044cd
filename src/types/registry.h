/*
 * registry.h
 *	  The list of types and of aggregates.  The includer defines what an entry expands to.
 *
 * STATE_TYPE(x) names the StateType x_type, and TYPE_AGGREGATE(x) the TypeAggregate x_aggregate.
 * There is deliberately no include guard.
 */

/* Sums of powers: tags 16 to 19 */
STATE_TYPE(stats)
TYPE_AGGREGATE(stats)
STATE_TYPE(moments)
TYPE_AGGREGATE(moments)
STATE_TYPE(regression)
TYPE_AGGREGATE(regression)

/* Sketches: tags 20 to 23 */
STATE_TYPE(quantile_sketch)
TYPE_AGGREGATE(quantile_sketch)
STATE_TYPE(distinct_sketch)
TYPE_AGGREGATE(distinct_sketch)
STATE_TYPE(histogram)
TYPE_AGGREGATE(histogram)

/* Order: tags 24 to 31 */
STATE_TYPE(distribution)
TYPE_AGGREGATE(distribution)
STATE_TYPE(candle)
TYPE_AGGREGATE(candle)
TYPE_AGGREGATE(first)
TYPE_AGGREGATE(last)

/* Links between neighbours in time: tags 32 to 35 */
STATE_TYPE(time_weighted)
TYPE_AGGREGATE(time_weighted)
STATE_TYPE(counter)
TYPE_AGGREGATE(counter)

/* Points: tags 36 to 39 */
STATE_TYPE(series)
STATE_TYPE(timestamp_series)
STATE_TYPE(date_series)
STATE_TYPE(integer_series)
TYPE_AGGREGATE(series)

/* Correlation: tags 40 to 43 */
STATE_TYPE(projection)
TYPE_AGGREGATE(projection)

#undef STATE_TYPE
#undef TYPE_AGGREGATE
