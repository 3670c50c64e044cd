/*
 * integer.c
 *	  The states of sums, averages and variances of int2, int4 and int8, and of sums of money.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "state/decimal.h"
#include "state/integer_sums.h"

static StateTag
integer_tag(const StateAggregate *agg)
{
	return keeps_squares(agg) ? TAG_INTEGER_STATS : TAG_INTEGER_SUM;
}

static pg_attribute_always_inline void
add_rows(const StateRows rows, Oid type, bool squares, MemoryContext context)
{
	for (int i = 0; i < rows.count; i++)
	{
		Datum value = rows.values[0][i];
		int64 x;

		if (row_is_null(&rows, 0, i))
			continue;

		if (type == INT2OID)
			x = DatumGetInt16(value);
		else if (type == INT4OID)
			x = DatumGetInt32(value);
		else
			x = DatumGetInt64(value);
		integer_sums_add(row_state(&rows, i), x, rows.sign, squares, context);
	}
}

static void
integer_sum_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	add_rows(*rows, agg->argtype, false, context);
}

static void
integer_stats_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	add_rows(*rows, agg->argtype, true, context);
}

static void
integer_merge(const StateAggregate *agg, void *state, const void *other, MemoryContext context)
{
	integer_sums_merge(state, other, keeps_squares(agg), context);
}

static Datum
integer_encode(const StateAggregate *agg, const void *state, bool *isnull)
{
	Writer writer;

	state_begin_encoding(&writer, integer_tag(agg));
	integer_sums_write(&writer, state, keeps_squares(agg), INT64_RANGE);
	return state_end_encoding(&writer, isnull);
}

static void
integer_decode(const StateAggregate *agg, void *state, Datum value, MemoryContext context)
{
	Reader reader;

	if (!state_begin_decoding(&reader, value, integer_tag(agg)))
		return;
	integer_sums_read(&reader, state, keeps_squares(agg), INT64_RANGE, context);
	codec_end_reading(&reader);
}

static Datum
integer_finish(const StateAggregate *agg, const void *from, bool *isnull)
{
	const IntegerSums *state = from;
	Big *sum;
	int64 small;

	*isnull = has_too_few_rows(agg, state->count) && agg->result != RESULT_COUNT;
	if (*isnull)
		return (Datum) 0;
	if (agg->result == RESULT_COUNT)
		return Int64GetDatum(state->count);

	sum = wide_value(&state->sum);
	if (agg->result != RESULT_SUM || agg->argtype == INT8OID)
		return decimal_finish(agg, state->count, sum,
							  keeps_squares(agg) ? wide_value(&state->squares) : NULL, 0);

	/* The other sums are int8 or money, which have the same representation. */
	if (!big_to_int64(sum, &small))
		state_result_overflows(agg, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE);
	return Int64GetDatum(small);
}

const StateKind integer_sum_kind = {
	.size = offsetof(IntegerSums, squares),
	.update = integer_sum_update,
	.merge = integer_merge,
	.encode = integer_encode,
	.decode = integer_decode,
	.finish = integer_finish,
};

const StateKind integer_stats_kind = {
	.size = sizeof(IntegerSums),
	.update = integer_stats_update,
	.merge = integer_merge,
	.encode = integer_encode,
	.decode = integer_decode,
	.finish = integer_finish,
	.extends = &integer_sum_kind,
};
