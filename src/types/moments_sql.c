/*
 * moments_sql.c
 *	  The aggregate fold.stats and its readers.
 */
#include "postgres.h"

#include "state/kinds.h"
#include "types/aggregate.h"
#include "types/moments.h"

PG_FUNCTION_INFO_V1(fold_stats_count);

static void
stats_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	for (int i = 0; i < rows->count; i++)
	{
		Stats *state = row_state(rows, i);
		FloatTerm term;

		if (row_is_null(rows, 0, i))
			continue;

		state->count += rows->sign;
		float_sums_add(&state->sums, DatumGetFloat8(rows->values[0][i]), rows->sign, true, &term,
					   context);
	}
}

const TypeAggregate stats_aggregate = {
	.name = "stats",
	.type = &stats_type,
	.update = stats_update,
};

Datum
fold_stats_count(PG_FUNCTION_ARGS)
{
	const Stats *state = type_state_of(&stats_type, PG_GETARG_DATUM(0));

	PG_RETURN_INT64(state->count);
}
