/*
 * projection_sql.c
 *	  The aggregate fold.projection and its readers.
 */
#include "postgres.h"

#include <math.h>

#include "types/hash.h"
#include "types/parameter.h"
#include "types/projection.h"

PG_FUNCTION_INFO_V1(fold_projection_count);
PG_FUNCTION_INFO_V1(fold_projection_corr);

enum
{
	ARG_TIME,
	ARG_VALUE,
	ARG_DIMENSIONS
};

static void *
projection_prepare(const StateAggregate *agg)
{
	return value_hasher_create(type_call(agg)->argtypes[ARG_TIME], agg->collation);
}

static int
dimensions_of_row(const StateAggregate *agg, const StateRows *rows, int i)
{
	int dimensions;

	if (agg->nargs <= ARG_DIMENSIONS)
		return PROJECTION_DEFAULT_DIMENSIONS;
	dimensions = DatumGetInt32(parameter_value(agg, rows, ARG_DIMENSIONS, i, "dimensions"));
	if (dimensions < PROJECTION_MIN_DIMENSIONS || dimensions > PROJECTION_MAX_DIMENSIONS)
		parameter_out_of_range(agg, "dimensions", dimensions, PROJECTION_MIN_DIMENSIONS,
							   PROJECTION_MAX_DIMENSIONS);
	return dimensions;
}

static void
projection_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	ValueHasher *hasher = type_call(agg)->private;

	for (int i = 0; i < rows->count; i++)
	{
		Projection *projection = row_state(rows, i);
		int dimensions;
		double x;

		if (row_is_null(rows, ARG_TIME, i) || row_is_null(rows, ARG_VALUE, i))
			continue;
		x = DatumGetFloat8(rows->values[ARG_VALUE][i]);
		if (!isfinite(x))
			continue;

		dimensions = dimensions_of_row(agg, rows, i);
		if (!projection_shape(projection, dimensions, context))
			parameter_varies(agg, "dimensions", projection->dimensions, dimensions);
		projection_add(projection, value_hash(hasher, rows->values[ARG_TIME][i]), x, rows->sign,
					   context);
	}
}

const TypeAggregate projection_aggregate = {
	.name = "projection",
	.type = &projection_type,
	.update = projection_update,
	.prepare = projection_prepare,
};

Datum
fold_projection_count(PG_FUNCTION_ARGS)
{
	const Projection *projection = type_state_of(&projection_type, PG_GETARG_DATUM(0));

	PG_RETURN_INT64(projection->all.count);
}

Datum
fold_projection_corr(PG_FUNCTION_ARGS)
{
	const Projection *a = type_state_of(&projection_type, PG_GETARG_DATUM(0));
	const Projection *b = type_state_of(&projection_type, PG_GETARG_DATUM(1));
	double corr;

	if (a->all.count > 0 && b->all.count > 0 && a->dimensions != b->dimensions)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("cannot correlate projections of %d and %d dimensions",
							   a->dimensions, b->dimensions),
						errhint("Build both with the same number of dimensions.")));
	if (!projection_corr(a, b, &corr))
		PG_RETURN_NULL();
	PG_RETURN_FLOAT8(corr);
}
