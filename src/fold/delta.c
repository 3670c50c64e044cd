/*
 * delta.c
 *	  Log batches in, changes of groups out.
 *
 * A batch is worked on a column at a time: the filter, then each key, then one loop for each state.
 * Plain columns are used where they lie and buckets of fixed width have a loop of their own; any
 * other expression goes through the executor, row by row.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "capture/log.h"
#include "fold/delta.h"
#include "fold/poll.h"
#include "query/exprs.h"
#include "series/bucket.h"

/* A key or an aggregate's argument that is not a plain column. */
typedef struct Input
{
	Expr *expr;
	Column *column;
	ExprState *state;
	const Column *values; /* if it is a bucket on a grid, what is bucketed */
	BucketGrid grid;
	Oid type;
	int16 typlen;
} Input;

/* What goes into one state. */
typedef struct Feed
{
	Column *filter; /* NULL if every row does */
	Column *arguments[STATE_MAX_ARGS];
} Feed;

typedef struct Pipeline
{
	GroupSet *set;
	ExprContext *context; /* its per-tuple memory lasts for a batch */
	TupleTableSlot *row;

	/* The source's columns that the view uses. */
	int ncolumns;
	Form_pg_attribute *attributes;
	Column **columns;

	ExprState *filter;
	List *inputs;
	Column **keys;
	Feed *feeds;
} Pipeline;

static Column *
source_column(const Pipeline *pipeline, const Expr *expr)
{
	while (IsA(expr, RelabelType))
		expr = ((const RelabelType *) expr)->arg;
	for (int i = 0; i < pipeline->ncolumns && IsA(expr, Var); i++)
	{
		if (pipeline->attributes[i]->attnum == ((const Var *) expr)->varattno)
			return pipeline->columns[i];
	}
	return NULL;
}

/* The column that will hold the expression's values. */
static Column *
add_input(Pipeline *pipeline, Expr *expr)
{
	Column *plain = source_column(pipeline, expr);
	Input *input;
	ListCell *cell;

	if (plain != NULL)
		return plain;
	foreach (cell, pipeline->inputs)
	{
		if (equal(((Input *) lfirst(cell))->expr, expr))
			return ((Input *) lfirst(cell))->column;
	}

	input = palloc0(sizeof(Input));
	input->expr = expr;
	input->type = exprType((Node *) expr);
	input->typlen = get_typlen(input->type);
	input->column = column_create();
	input->state = ExecInitExpr(expr, NULL);
	if (IsA(expr, FuncExpr) && bucket_call_grid((FuncExpr *) expr, &input->grid))
		input->values = source_column(pipeline, lsecond(((FuncExpr *) expr)->args));
	pipeline->inputs = lappend(pipeline->inputs, input);
	return input->column;
}

static TupleDesc
source_desc(const ViewPlan *plan)
{
	Relation source = table_open(plan->source, NoLock);
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(source));

	table_close(source, NoLock);
	return desc;
}

static Pipeline *
create_pipeline(GroupSet *set)
{
	const ViewPlan *plan = set->plan;
	Pipeline *pipeline = palloc0(sizeof(Pipeline));
	TupleDesc desc = source_desc(plan);
	int attnum = -1;

	pipeline->set = set;
	pipeline->context = CreateStandaloneExprContext();
	pipeline->row = ExecStoreAllNullTuple(MakeSingleTupleTableSlot(desc, &TTSOpsVirtual));
	pipeline->context->ecxt_scantuple = pipeline->row;

	pipeline->attributes = palloc(desc->natts * sizeof(Form_pg_attribute));
	pipeline->columns = palloc(desc->natts * sizeof(Column *));
	while ((attnum = bms_next_member(plan->columns, attnum)) >= 0)
	{
		pipeline->attributes[pipeline->ncolumns] = TupleDescAttr(desc, attnum - 1);
		pipeline->columns[pipeline->ncolumns++] = column_create();
	}

	pipeline->filter = ExecInitQual(plan->filter, NULL);
	pipeline->keys = palloc(plan->nkeys * sizeof(Column *));
	for (int i = 0; i < plan->nkeys; i++)
		pipeline->keys[i] = add_input(pipeline, plan->keys[i].expr);

	pipeline->feeds = palloc0(set->nstates * sizeof(Feed));
	for (int i = 0; i < set->nstates; i++)
	{
		Expr *filter = plan->partials[i].filter;
		ListCell *cell;

		if (filter != NULL)
			pipeline->feeds[i].filter = add_input(pipeline, filter);
		foreach (cell, plan->partials[i].args)
		{
			Expr *arg = lfirst(cell);

			/* FILTER may be what keeps an argument from dividing by zero. */
			if (filter != NULL && !IsA(arg, Var) && !IsA(arg, Const))
				arg = null_unless(filter, arg);
			pipeline->feeds[i].arguments[foreach_current_index(cell)] = add_input(pipeline, arg);
		}
	}
	return pipeline;
}

static void
read_column(bytea *batch, int rows, Form_pg_attribute attribute, Column *column)
{
	if (!batch_read(batch, rows, attribute, column))
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("column \"%s\" of a changed row was not logged",
							   NameStr(attribute->attname)),
						errhint("The row may be too large. It is read from the table instead.")));
}

static void
load_row(Pipeline *pipeline, int row)
{
	for (int i = 0; i < pipeline->ncolumns; i++)
	{
		int position = pipeline->attributes[i]->attnum - 1;

		pipeline->row->tts_values[position] = pipeline->columns[i]->values[row];
		pipeline->row->tts_isnull[position] = pipeline->columns[i]->nulls[row];
	}
}

/* Close the gaps left by rows that fail the filter, and return how many pass. */
static int
apply_filter(Pipeline *pipeline, int rows)
{
	int kept = 0;

	for (int row = 0; row < rows; row++)
	{
		load_row(pipeline, row);
		if (!ExecQual(pipeline->filter, pipeline->context))
			continue;
		for (int i = 0; i < pipeline->ncolumns; i++)
		{
			Column *column = pipeline->columns[i];

			column->values[kept] = column->values[row];
			column->nulls[kept] = column->nulls[row];
		}
		kept++;
	}
	return kept;
}

static void
evaluate_row(Pipeline *pipeline, Input *input, int row)
{
	Column *column = input->column;
	Datum value;

	load_row(pipeline, row);
	value = ExecEvalExpr(input->state, pipeline->context, &column->nulls[row]);
	column->values[row] =
		column->nulls[row] ? (Datum) 0 : MakeExpandedObjectReadOnly(value, false, input->typlen);
	column->has_nulls |= column->nulls[row];
}

/* Rows mostly come in order of time, so divide only on leaving the bucket of the row before. */
static void
evaluate_grid(Pipeline *pipeline, Input *input, int rows)
{
	const BucketGrid *grid = &input->grid;
	const Datum *values = input->values->values;
	const bool *nulls = input->values->nulls;
	Datum *buckets = input->column->values;
	Datum last = 0;
	int64 start = 0;
	uint64 width = 0;

	for (int row = 0; row < rows; row++)
	{
		/* Narrower types are sign-extended in a Datum. */
		int64 value = (int64) values[row];

		if (unlikely(nulls[row] || value < grid->min || value > grid->max))
		{
			evaluate_row(pipeline, input, row);
			continue;
		}
		if (value < start || (uint64) value - (uint64) start >= width)
		{
			int64 past = (value - grid->origin) % grid->width;

			start = value - (past < 0 ? past + grid->width : past);
			width = grid->width;
			last = position_value(start, input->type);
		}
		buckets[row] = last;
	}
}

static void
evaluate(Pipeline *pipeline, Input *input, int rows)
{
	if (input->column->has_nulls)
		memset(input->column->nulls, 0, BATCH_MAX_ROWS * sizeof(bool));
	input->column->has_nulls = false;

	if (input->values != NULL && FLOAT8PASSBYVAL)
		evaluate_grid(pipeline, input, rows);
	else
	{
		for (int row = 0; row < rows; row++)
			evaluate_row(pipeline, input, row);
	}
}

/* Leave out the rows that fail a FILTER.  A null's value is 0, which is false. */
static void
filter_rows(StateRows *rows, int nargs, const Column *filter)
{
	char **groups = palloc(rows->count * sizeof(char *));
	int kept = 0;

	for (int arg = 0; arg < nargs; arg++)
	{
		Datum *values = palloc(rows->count * sizeof(Datum));
		bool *nulls = palloc(rows->count * sizeof(bool));

		for (int row = 0, to = 0; row < rows->count; to += DatumGetBool(filter->values[row++]))
		{
			values[to] = rows->values[arg][row];
			nulls[to] = rows->nulls[arg] != NULL && rows->nulls[arg][row];
		}
		rows->values[arg] = values;
		rows->nulls[arg] = nulls;
	}
	for (int row = 0; row < rows->count; kept += DatumGetBool(filter->values[row++]))
		groups[kept] = rows->groups[row];
	rows->groups = groups;
	rows->count = kept;
}

static void
update_states(Pipeline *pipeline, DeltaGroup **groups, int count, int sign)
{
	GroupSet *set = pipeline->set;

	for (int i = 0; i < set->nstates; i++)
	{
		const StateAggregate *agg = set->plan->partials[i].agg;
		const Feed *feed = &pipeline->feeds[i];
		StateRows rows = {count, state_is_reversible(agg) ? sign : 1, (char **) groups,
						  sign > 0 ? set->offsets[i].added : set->offsets[i].removed};

		/* Whether a value is new to a bag cannot be told until the stored one is at hand. */
		if (set->plan->partials[i].bag >= 0)
			continue;

		for (int arg = 0; arg < agg->nargs; arg++)
		{
			rows.values[arg] = feed->arguments[arg]->values;
			rows.nulls[arg] = feed->arguments[arg]->has_nulls ? feed->arguments[arg]->nulls : NULL;
		}
		if (feed->filter != NULL)
			filter_rows(&rows, agg->nargs, feed->filter);
		agg->kind->update(agg, &rows, set->memory);
	}
}

static void
fold_batch(Pipeline *pipeline, LogScan *scan, const LogEntry *entry)
{
	MemoryContext caller = MemoryContextSwitchTo(pipeline->context->ecxt_per_tuple_memory);
	bytea *batch = log_scan_batch(scan);
	int rows = entry->rows;
	DeltaGroup *groups[BATCH_MAX_ROWS];
	ListCell *cell;

	for (int i = 0; i < pipeline->ncolumns; i++)
		read_column(batch, rows, pipeline->attributes[i], pipeline->columns[i]);
	if (pipeline->filter != NULL)
		rows = apply_filter(pipeline, rows);
	foreach (cell, pipeline->inputs)
		evaluate(pipeline, lfirst(cell), rows);

	groups_change(pipeline->set, pipeline->keys, rows, groups);
	update_states(pipeline, groups, rows, entry->sign);

	MemoryContextSwitchTo(caller);
	ResetExprContext(pipeline->context);
}

/* Add to the set all that the snapshot sees in the log.  Call it as the view's owner. */
DeltaTotals
delta_collect(const View *view, Snapshot snapshot, GroupSet *set)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold delta", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Pipeline *pipeline = create_pipeline(set);
	LogScan *scan = log_scan_begin(view->log, snapshot);
	DeltaTotals totals = {0};
	LogEntry entry;

	while (log_scan_next(scan, &entry))
	{
		fold_poll();
		fold_batch(pipeline, scan, &entry);
		groups_make_room(set);
		totals.rows += entry.rows;
		totals.removals |= entry.sign < 0;
	}
	log_scan_end(scan);

	FreeExprContext(pipeline->context, true);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return totals;
}

/*
 * The trusted buckets that the log cannot have changed.  These survive when delta_collect fails,
 * so this looks at the time column alone.
 */
SpanSet
delta_spare_buckets(const View *view, Snapshot snapshot, SpanSet trusted)
{
	const Timeline *timeline = view->plan->timeline;
	Form_pg_attribute attribute;
	Column *column = column_create();
	Span values = SPAN_EMPTY;
	bool nulls = false;
	LogScan *scan;
	LogEntry entry;

	if (timeline == NULL)
		return SPANS_NONE;

	attribute = TupleDescAttr(source_desc(view->plan), timeline->column->varattno - 1);
	scan = log_scan_begin(view->log, snapshot);
	while (log_scan_next(scan, &entry))
	{
		if (!batch_read(log_scan_batch(scan), entry.rows, attribute, column))
		{
			values = SPAN_ALL;
			break;
		}
		nulls |= column->has_nulls;
		for (int row = 0; row < entry.rows; row++)
		{
			if (!column->nulls[row])
				values = span_extend(
					values, position_of(column->values[row], false, timeline->column_type));
		}
	}
	log_scan_end(scan);

	if (values.low <= values.high)
		trusted = spans_remove(trusted, timeline_buckets(timeline, values));
	if (nulls)
		trusted = spans_remove(trusted, (Span){POSITION_OF_NULL, POSITION_OF_NULL});
	return trusted;
}
