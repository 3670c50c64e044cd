/*
 * delta.c
 *	  Changes of a view's sources in, changes of its groups out.
 *
 * Where the input is just a table, the log's batches go through the pipeline as they are.
 * Any other input's changes come row by row, and are gathered into batches first.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "capture/log.h"
#include "fold/delta.h"
#include "fold/pipeline.h"
#include "fold/poll.h"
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

typedef struct Gathering
{
	GroupSet *set;
	MemoryContext context;
	Gatherer added;
	Gatherer removed;
	DeltaTotals totals;
} Gathering;

/* The times that a source's changed rows have. */
typedef struct TimeRange
{
	Oid type;
	Span times;
	bool nulls;
} TimeRange;

static TupleDesc
table_desc(const Source *source)
{
	Relation table = table_open(source->relid, NoLock);
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(table));

	table_close(table, NoLock);
	return desc;
}

static InputBatch *
create_batch(const ViewPlan *plan)
{
	return plan->table != NULL
			   ? input_batch_create(table_desc(plan->table), plan->table->columns, false)
			   : input_batch_create(ExecTypeFromExprList(plan->fields), NULL, true);
}

static DeltaTotals
collect_log(const Source *table, const Changes *changes, GroupSet *set)
{
	InputBatch *batch = create_batch(set->plan);
	Pipeline *pipeline = pipeline_create(set, batch);
	LogScan *scan = log_scan_since(table->log, changes->since, changes->snapshot);
	DeltaTotals totals = {0};
	LogEntry entry;

	while (log_scan_next(scan, &entry))
	{
		MemoryContext caller = MemoryContextSwitchTo(batch->memory);
		bytea *packed = log_scan_batch(scan);

		fold_poll();
		for (int i = 0; i < batch->ncolumns; i++)
			batch_read(packed, entry.rows, batch->attributes[i], batch->columns[i]);
		MemoryContextSwitchTo(caller);

		pipeline_run(pipeline, entry.rows, entry.sign);
		totals.rows += entry.rows;
		totals.removals |= entry.sign < 0;
	}
	log_scan_end(scan);
	pipeline_end(pipeline);
	return totals;
}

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

static void
gather_row(const Datum *values, const bool *nulls, int sign, void *arg)
{
	Gathering *gathering = arg;
	Gatherer *gatherer = sign > 0 ? &gathering->added : &gathering->removed;

	if (unlikely(gatherer->batch == NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(gathering->context);

		gatherer->batch = create_batch(gathering->set->plan);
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
	if (++gatherer->rows == BATCH_MAX_ROWS || gatherer->bytes > MAX_BATCH_BYTES)
		flush_rows(gathering, gatherer);
}

static void
end_gatherer(Gathering *gathering, Gatherer *gatherer)
{
	flush_rows(gathering, gatherer);
	if (gatherer->pipeline != NULL)
		pipeline_end(gatherer->pipeline);
}

static DeltaTotals
collect_rows(const Changes *changes, GroupSet *set)
{
	const ViewPlan *plan = set->plan;
	Gathering gathering = {set, CurrentMemoryContext};
	List *fields = plan->fields;
	int column = -1;

	while (plan->table != NULL && (column = bms_next_member(plan->table->columns, column)) >= 0)
		fields = lappend(fields, column_var(1, table_desc(plan->table), column - 1));

	changes_of_input(changes, plan->input, plan->owner, fields, NIL, gather_row, &gathering);
	end_gatherer(&gathering, &gathering.added);
	end_gatherer(&gathering, &gathering.removed);
	return gathering.totals;
}

/* Add to the set what the changes mean for its view.  Call it as the view's owner. */
DeltaTotals
delta_collect(const Changes *changes, GroupSet *set)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold delta", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	const Source *table = set->plan->table;
	DeltaTotals totals = table != NULL && changes->given == NULL ? collect_log(table, changes, set)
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
