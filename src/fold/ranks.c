/*
 * ranks.c
 *	  The results of the aggregates that are read from a bag.
 *
 * Percentiles are to come out as the server's do, to the last bit, so positions and interpolation
 * are computed in float8 as the SQL standard gives them.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "fold/ranks.h"

static Datum
nth_value(const PlanAggregate *aggregate, Tally *tally, int64 row)
{
	return tally_at_rank(tally, aggregate->descending ? tally->total - 1 - row : row);
}

static Datum
interpolate(Datum low, Datum high, float8 part, Oid type)
{
	Datum gap;

	if (type != INTERVALOID)
		return Float8GetDatum(DatumGetFloat8(low) +
							  part * (DatumGetFloat8(high) - DatumGetFloat8(low)));

	gap = DirectFunctionCall2(interval_mi, high, low);
	return DirectFunctionCall2(interval_pl,
							   DirectFunctionCall2(interval_mul, gap, Float8GetDatum(part)), low);
}

static Datum
percentile(const PlanAggregate *aggregate, Tally *tally, float8 fraction)
{
	float8 position = fraction * (float8) (tally->total - 1);
	int64 row = (int64) floor(position);
	Datum low;

	if (aggregate->reading == READ_PERCENTILE_DISC)
		return nth_value(aggregate, tally,
						 Max((int64) ceil(fraction * (float8) tally->total), 1) - 1);

	low = nth_value(aggregate, tally, row);
	if (position == (float8) row)
		return low;
	return interpolate(low, nth_value(aggregate, tally, row + 1), position - (float8) row,
					   getBaseType(tally->partial->agg->argtype));
}

/* The result has the shape of the fractions. */
static Datum
percentiles(const PlanAggregate *aggregate, Tally *tally, ArrayType *fractions)
{
	Oid type = get_element_type(aggregate->aggref->aggtype);
	Datum *values;
	bool *nulls;
	int count;
	int16 typlen;
	bool typbyval;
	char typalign;

	deconstruct_array(fractions, FLOAT8OID, sizeof(float8), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE,
					  &values, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		if (!nulls[i])
			values[i] = percentile(aggregate, tally, DatumGetFloat8(values[i]));
	}

	get_typlenbyvalalign(type, &typlen, &typbyval, &typalign);
	return PointerGetDatum(construct_md_array(values, nulls, ARR_NDIM(fractions),
											  ARR_DIMS(fractions), ARR_LBOUND(fractions), type,
											  typlen, typbyval, typalign));
}

static NullableDatum
run_over_distinct(const PlanAggregate *aggregate, Tally *tally)
{
	NullableDatum args[FUNC_MAX_ARGS] = {{0, true}};
	Running running = {0};
	TallyScan scan = tally_scan(tally, aggregate->descending);
	bool has_null = tally->known.nulls > 0;
	BagEntry class;
	ListCell *cell;

	foreach (cell, aggregate->constants)
		args[1 + foreach_current_index(cell)] = (NullableDatum){
			lfirst_node(Const, cell)->constvalue, lfirst_node(Const, cell)->constisnull};

	if (has_null && aggregate->nulls_first)
		runner_step(aggregate->runner, &running, args, CurrentMemoryContext);
	while (tally_scan_next(&scan, &class))
	{
		args[0] = (NullableDatum){class.value, false};
		runner_step(aggregate->runner, &running, args, CurrentMemoryContext);
	}
	args[0] = (NullableDatum){0, true};
	if (has_null && !aggregate->nulls_first)
		runner_step(aggregate->runner, &running, args, CurrentMemoryContext);

	return runner_finish(aggregate->runner, &running, CurrentMemoryContext);
}

NullableDatum
ranks_finish(const PlanAggregate *aggregate, Tally *tally)
{
	const Const *fractions;

	if (aggregate->reading == READ_DISTINCT)
		return run_over_distinct(aggregate, tally);
	if (tally->total == 0)
		return (NullableDatum){0, true};
	if (aggregate->reading == READ_MODE)
		return (NullableDatum){tally_mode(tally, aggregate->descending)};

	fractions = linitial_node(Const, aggregate->constants);
	if (fractions->consttype == FLOAT8OID)
		return (NullableDatum){percentile(aggregate, tally, DatumGetFloat8(fractions->constvalue))};
	return (NullableDatum){
		percentiles(aggregate, tally, DatumGetArrayTypeP(fractions->constvalue))};
}
