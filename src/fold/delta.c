/*
 * delta.c
 *	  Changes of a view's sources in, changes of its groups out.
 *
 * Where the input is just a table, the log's batches go through the pipeline as they are (drain.c).
 * Any other input's changes come row by row, and are gathered into batches first.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "fold/delta.h"
#include "fold/drain.h"
#include "fold/pipeline.h"
#include "query/exprs.h"
#include "query/reach.h"

#define MAX_BATCH_BYTES ((Size) 1024 * 1024)

/* Gathers the rows of one sign. */
typedef struct Gatherer
{
	InputBatch *batch;
	Pipeline *pipeline;
	int rows;
	Size bytes;
} Gatherer;

struct Gathering
{
	GroupSet *set;
	int batch_rows;
	MemoryContext context;
	Gatherer added;
	Gatherer removed;
	DeltaTotals totals;
};

/* The times that a source's changed rows have. */
typedef struct TimeRange
{
	Oid type;
	Span times;
	bool nulls;
} TimeRange;

static void
flush_rows(Gathering *gathering, Gatherer *gatherer)
{
	int sign = gatherer == &gathering->added ? 1 : -1;

	if (gatherer->rows == 0)
		return;
	pipeline_run(gatherer->pipeline, gatherer->rows, sign);
	gathering->totals.rows += gatherer->rows;
	gathering->totals.removals |= sign < 0;

	gatherer->rows = 0;
	gatherer->bytes = 0;
	for (int i = 0; i < gatherer->batch->ncolumns; i++)
	{
		Column *column = gatherer->batch->columns[i];

		if (column->has_nulls)
			memset(column->nulls, 0, BATCH_MAX_ROWS * sizeof(bool));
		column->has_nulls = false;
	}
}

static Datum
keep_value(Gatherer *gatherer, Form_pg_attribute attribute, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(gatherer->batch->memory);

	value = attribute->attlen == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
									: datumCopy(value, false, attribute->attlen);
	gatherer->bytes += datumGetSize(value, false, attribute->attlen);
	MemoryContextSwitchTo(caller);
	return value;
}

/* A RowSink, for rows that have input_batch_fields. */
void
gathering_put(const Datum *values, const bool *nulls, int sign, void *arg)
{
	Gathering *gathering = arg;
	Gatherer *gatherer = sign > 0 ? &gathering->added : &gathering->removed;

	if (unlikely(gatherer->batch == NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(gathering->context);

		gatherer->batch = input_batch_create(gathering->set->plan);
		gatherer->pipeline = pipeline_create(gathering->set, gatherer->batch);
		MemoryContextSwitchTo(caller);
	}

	for (int i = 0; i < gatherer->batch->ncolumns; i++)
	{
		Form_pg_attribute attribute = gatherer->batch->attributes[i];
		Column *column = gatherer->batch->columns[i];

		if (nulls[i])
		{
			column->values[gatherer->rows] = (Datum) 0;
			column->nulls[gatherer->rows] = column->has_nulls = true;
		}
		else
			column->values[gatherer->rows] =
				attribute->attbyval ? values[i] : keep_value(gatherer, attribute, values[i]);
	}
	if (++gatherer->rows == gathering->batch_rows || gatherer->bytes > MAX_BATCH_BYTES)
		flush_rows(gathering, gatherer);
}

static void
end_gatherer(Gathering *gathering, Gatherer *gatherer)
{
	flush_rows(gathering, gatherer);
	if (gatherer->pipeline != NULL)
		pipeline_end(gatherer->pipeline);
}

/* It lasts as long as the current memory context. */
Gathering *
gathering_begin(GroupSet *set, int batch_rows)
{
	Gathering *gathering = palloc(sizeof(Gathering));

	*gathering = (Gathering){set, batch_rows, CurrentMemoryContext};
	return gathering;
}

DeltaTotals
gathering_end(Gathering *gathering)
{
	end_gatherer(gathering, &gathering->added);
	end_gatherer(gathering, &gathering->removed);
	return gathering->totals;
}

static DeltaTotals
collect_rows(const Changes *changes, GroupSet *set)
{
	const ViewPlan *plan = set->plan;
	Gathering *gathering = gathering_begin(set, BATCH_MAX_ROWS);

	changes_of_input(changes, plan->input, plan->owner, input_batch_fields(plan), NIL,
					 gathering_put, gathering);
	return gathering_end(gathering);
}

/* Add to the set what the changes mean for its view.  Call it as the view's owner. */
DeltaTotals
delta_collect(const Changes *changes, GroupSet *set)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold delta", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	const Source *table = set->plan->table;
	DeltaTotals totals = table != NULL && changes->given == NULL ? drain_log(changes, set)
																 : collect_rows(changes, set);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return totals;
}

static void
extend_range(const Datum *values, const bool *nulls, int sign, void *arg)
{
	TimeRange *range = arg;

	range->nulls |= nulls[0];
	if (!nulls[0])
		range->times = span_extend(range->times, position_of(values[0], false, range->type));
}

/*
 * The trusted buckets that the changes cannot have reached.  These survive when delta_collect
 * fails, so this looks at the time columns alone.  It fails itself if one was not logged.
 */
SpanSet
delta_spare_buckets(const Changes *changes, const ViewPlan *plan, SpanSet trusted)
{
	ListCell *cell;

	foreach (cell, plan->sources)
	{
		Source *source = lfirst(cell);
		TimeRange range = {.times = SPAN_EMPTY};

		if (!changes_in_source(changes, source))
			continue;
		if (source->time_column == InvalidAttrNumber)
			return SPANS_NONE;

		range.type = plan->timeline->column_type;
		changes_of_source(
			changes, source,
			list_make1(var_like(source->varno, source->time_column, plan->timeline->column)),
			extend_range, &range);
		if (range.times.low <= range.times.high)
			trusted = spans_remove(trusted, reach_of_times(plan, source, range.times));
		if (range.nulls)
			trusted = spans_remove(trusted, (Span){POSITION_OF_NULL, POSITION_OF_NULL});
	}
	return trusted;
}
