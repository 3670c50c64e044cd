/*
 * quantile_sketch_sql.c
 *	  The aggregate fold.quantile_sketch and its readers.
 *
 * Integers and numerics come as their nearest doubles.  That costs less than the slack in the
 * guarantee: rounding to b bits after the leading one errs by at most 1 / (2^(b + 1) + 1).
 */
#include "postgres.h"

#include "types/parameter.h"
#include "types/quantile.h"
#include "types/quantile_sketch.h"

PG_FUNCTION_INFO_V1(fold_quantile_sketch_count);
PG_FUNCTION_INFO_V1(fold_quantile_sketch_median);
PG_FUNCTION_INFO_V1(fold_quantile_sketch_quantile);
PG_FUNCTION_INFO_V1(fold_quantile_sketch_quantile_disc);

static void
adopt_error(const StateAggregate *agg, QuantileSketch *sketch, double relative_error)
{
	if (!quantile_error_is_valid(relative_error))
		parameter_out_of_range(agg, "relative_error", relative_error, QUANTILE_MIN_ERROR,
							   QUANTILE_MAX_ERROR);
	if (sketch->bins.size > 0)
		parameter_varies(agg, "relative_error", sketch->relative_error, relative_error);
	quantile_sketch_set_error(sketch, relative_error);
}

static void
quantile_sketch_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	for (int i = 0; i < rows->count; i++)
	{
		QuantileSketch *sketch = row_state(rows, i);
		double relative_error = QUANTILE_DEFAULT_ERROR;

		if (row_is_null(rows, 0, i))
			continue;

		if (agg->nargs > 1)
			relative_error = DatumGetFloat8(parameter_value(agg, rows, 1, i, "relative_error"));
		if (unlikely(sketch->bins.size == 0 || relative_error != sketch->relative_error))
			adopt_error(agg, sketch, relative_error);
		quantile_sketch_add(sketch, DatumGetFloat8(rows->values[0][i]), rows->sign, context);
	}
}

const TypeAggregate quantile_sketch_aggregate = {
	.name = "quantile_sketch",
	.type = &quantile_sketch_type,
	.update = quantile_sketch_update,
};

Datum
fold_quantile_sketch_count(PG_FUNCTION_ARGS)
{
	const QuantileSketch *sketch = type_state_of(&quantile_sketch_type, PG_GETARG_DATUM(0));

	PG_RETURN_INT64(sketch->bins.total);
}

static Datum
read_quantile(FunctionCallInfo fcinfo, double (*quantile)(const QuantileSketch *, double), double q)
{
	const QuantileSketch *sketch = type_state_of(&quantile_sketch_type, PG_GETARG_DATUM(0));

	quantile_check(q);
	if (sketch->bins.size == 0)
		PG_RETURN_NULL();
	PG_RETURN_FLOAT8(quantile(sketch, q));
}

Datum
fold_quantile_sketch_median(PG_FUNCTION_ARGS)
{
	return read_quantile(fcinfo, quantile_sketch_cont, 0.5);
}

Datum
fold_quantile_sketch_quantile(PG_FUNCTION_ARGS)
{
	return read_quantile(fcinfo, quantile_sketch_cont, PG_GETARG_FLOAT8(1));
}

Datum
fold_quantile_sketch_quantile_disc(PG_FUNCTION_ARGS)
{
	return read_quantile(fcinfo, quantile_sketch_disc, PG_GETARG_FLOAT8(1));
}
