/*
 * series_sql.c
 *	  The aggregate fold.series.
 */
#include "postgres.h"

#include "state/kinds.h"
#include "types/aggregate.h"
#include "types/clock_sql.h"
#include "types/ranking.h"
#include "types/series.h"

static void
series_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	for (int i = 0; i < rows->count; i++)
	{
		SeriesPoint point;

		if (row_is_null(rows, 0, i) || row_is_null(rows, 1, i))
			continue;

		point.time = time_of_datum(rows->values[0][i], agg->argtype);
		point.value = key_of_float(DatumGetFloat8(rows->values[1][i]));
		point.count = rows->sign;
		series_add(row_state(rows, i), point, context);
	}
}

/* Every overload keeps the same kind of state, which gets its SQL type only here. */
static Datum
series_finish(const StateAggregate *agg, const void *state, bool *isnull)
{
	switch (agg->argtype)
	{
		case TIMESTAMPTZOID:
			return type_encode(&series_type, state);
		case TIMESTAMPOID:
			return type_encode(&timestamp_series_type, state);
		case DATEOID:
			return type_encode(&date_series_type, state);
		default:
			return type_encode(&integer_series_type, state);
	}
}

const TypeAggregate series_aggregate = {
	.name = "series",
	.type = &series_type,
	.update = series_update,
	.finish = series_finish,
};
