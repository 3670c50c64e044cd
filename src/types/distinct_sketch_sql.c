/*
 * distinct_sketch_sql.c
 *	  The aggregate fold.distinct_sketch and its reader.
 */
#include "postgres.h"

#include "types/distinct_sketch.h"
#include "types/hash.h"
#include "types/parameter.h"

PG_FUNCTION_INFO_V1(fold_distinct_sketch_count);

static void *
distinct_sketch_prepare(const StateAggregate *agg)
{
	return value_hasher_create(agg->argtype, agg->collation);
}

static void
adopt_bits(const StateAggregate *agg, Hll *hll, int bits)
{
	if (bits < HLL_MIN_BITS || bits > HLL_MAX_BITS)
		parameter_out_of_range(agg, "bits", bits, HLL_MIN_BITS, HLL_MAX_BITS);
	if (hll->bits != 0)
		parameter_varies(agg, "bits", hll->bits, bits);
	hll->bits = bits;
}

static void
distinct_sketch_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	ValueHasher *hasher = type_call(agg)->private;

	Assert(rows->sign > 0);
	for (int i = 0; i < rows->count; i++)
	{
		Hll *hll = row_state(rows, i);
		int bits = HLL_DEFAULT_BITS;

		if (row_is_null(rows, 0, i))
			continue;

		if (agg->nargs > 1)
			bits = DatumGetInt32(parameter_value(agg, rows, 1, i, "bits"));
		if (unlikely(hll->bits == 0 || bits != hll->bits))
			adopt_bits(agg, hll, bits);
		hll_add(hll, value_hash(hasher, rows->values[0][i]), context);
	}
}

const TypeAggregate distinct_sketch_aggregate = {
	.name = "distinct_sketch",
	.type = &distinct_sketch_type,
	.update = distinct_sketch_update,
	.prepare = distinct_sketch_prepare,
};

Datum
fold_distinct_sketch_count(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(hll_estimate(type_state_of(&distinct_sketch_type, PG_GETARG_DATUM(0))));
}
