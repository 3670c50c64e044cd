/*
 * changes.c
 *	  The rows that have entered or left a view's input, or any part of it.
 *
 * A table's are in its log.  A view's are noted as its groups are merged, by a fold or for a read.
 * Filters, computed columns and unions pass them on row by row; joins are in join.c.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "capture/batch.h"
#include "capture/log.h"
#include "fold/changes.h"
#include "fold/join.h"
#include "fold/poll.h"
#include "fold/project.h"
#include "fold/unchanged.h"
#include "query/exprs.h"

/* Passes on some of a row's values. */
typedef struct Picker
{
	List *vars;
	Datum *values;
	bool *nulls;
	RowSink sink;
	void *arg;
} Picker;

ViewChanges *
changes_begin_view(int view, const ViewPlan *plan)
{
	ViewChanges *changes = palloc(sizeof(ViewChanges));
	List *columns = NIL;

	for (int i = 0; i < plan->nresults; i++)
		columns = lappend(columns, column_var(1, plan->store_desc, i));
	*changes = (ViewChanges){view, plan, rows_create(columns)};
	return changes;
}

/* The arguments are those of Merge.receive. */
void
changes_note_row(ViewChanges *changes, TupleTableSlot *stored, const Row *row)
{
	const ViewPlan *plan = changes->plan;
	Row old = {stored != NULL ? stored->tts_values : NULL,
			   stored != NULL ? stored->tts_isnull : NULL};
	int64 before = row_copies(plan, stored != NULL ? &old : NULL);
	int64 after = row_copies(plan, row);
	int64 kept = before > 0 && after > 0 && results_are_unchanged(plan, stored, row)
					 ? Min(before, after)
					 : 0;

	for (int64 i = kept; i < before; i++)
		rows_add(old.values, old.nulls, -1, changes->rows);
	for (int64 i = kept; i < after; i++)
		rows_add(row->values, row->nulls, 1, changes->rows);
}

static SignedRows *
rows_of_view(const Changes *changes, int view)
{
	ListCell *cell;

	foreach (cell, changes->views)
	{
		ViewChanges *found = lfirst(cell);

		if (found->view == view && rows_count(found->rows) > 0)
			return found->rows;
	}
	return NULL;
}

bool
changes_in_source(const Changes *changes, const Source *source)
{
	return source_is_table(source) ? list_member_int(changes->logs, source->log)
								   : rows_of_view(changes, source->view) != NULL;
}

bool
changes_in_input(const Changes *changes, const Input *input)
{
	ListCell *cell;

	foreach (cell, input_sources(input))
	{
		if (changes_in_source(changes, lfirst(cell)))
			return true;
	}
	return false;
}

bool
changes_in_plan(const Changes *changes, const ViewPlan *plan)
{
	return changes_in_input(changes, plan->input);
}

/* The sources whose present rows changes_of_input may read. */
List *
changes_joined_sources(const Changes *changes, const Input *input)
{
	List *sources = NIL;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, input->arms)
		sources = list_concat(sources,
							  changes_joined_sources(changes, ((InputArm *) lfirst(cell))->input));
	if (input->left == NULL)
		return sources;

	if (changes_in_input(changes, input->right))
		sources = input_sources(input->left);
	else
		sources = changes_joined_sources(changes, input->left);

	/* A left join counts the matches of the rows that a change on its right has touched. */
	if (changes_in_input(changes, input->kind == INPUT_LEFT_JOIN ? input : input->left))
		return list_concat(sources, input_sources(input->right));
	return list_concat(sources, changes_joined_sources(changes, input->right));
}

static void
pick_values(const Datum *values, const bool *nulls, int sign, void *arg)
{
	Picker *picker = arg;
	ListCell *cell;

	foreach (cell, picker->vars)
	{
		int column = lfirst_node(Var, cell)->varattno - 1;

		picker->values[foreach_current_index(cell)] = values[column];
		picker->nulls[foreach_current_index(cell)] = nulls[column];
	}
	picker->sink(picker->values, picker->nulls, sign, picker->arg);
}

static void
replay_log(const Changes *changes, const Source *source, Picker *picker)
{
	int count = list_length(picker->vars);
	Relation table = table_open(source->relid, NoLock);
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(table));
	Form_pg_attribute *attributes = palloc(count * sizeof(Form_pg_attribute));
	Column **columns = palloc(count * sizeof(Column *));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold batch", ALLOCSET_DEFAULT_SIZES);
	LogScan *scan = log_scan_since(source->log, changes->since, changes->snapshot);
	LogEntry entry;

	table_close(table, NoLock);
	for (int i = 0; i < count; i++)
	{
		attributes[i] = TupleDescAttr(desc, list_nth_node(Var, picker->vars, i)->varattno - 1);
		columns[i] = column_create();
	}

	while (log_scan_next(scan, &entry))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		bytea *batch = log_scan_batch(scan);

		fold_poll();
		batch_read(batch, entry.rows, count, attributes, columns, 0);
		for (int row = 0; row < entry.rows; row++)
		{
			for (int i = 0; i < count; i++)
			{
				picker->values[i] = columns[i]->values[row];
				picker->nulls[i] = columns[i]->nulls[row];
			}
			picker->sink(picker->values, picker->nulls, entry.sign, picker->arg);
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	log_scan_end(scan);
	MemoryContextDelete(scratch);
}

static void
replay_given(const Changes *changes, const Source *source, Picker *picker)
{
	ListCell *cell;

	picker->vars = copyObject(picker->vars);
	foreach (cell, picker->vars)
	{
		Var *var = lfirst_node(Var, cell);

		var->varattno =
			get_attnum(changes->given_table, get_attname(source->relid, var->varattno, false));
	}
	rows_replay(changes->given, pick_values, picker);
}

/* Some of the columns of a source that has changed. */
void
changes_of_source(const Changes *changes, const Source *source, List *vars, RowSink sink, void *arg)
{
	Picker picker = {vars, palloc(list_length(vars) * sizeof(Datum)),
					 palloc(list_length(vars) * sizeof(bool)), sink, arg};

	if (source_is_table(source) && changes->given != NULL)
		replay_given(changes, source, &picker);
	else if (source_is_table(source))
		replay_log(changes, source, &picker);
	else
		rows_replay(rows_of_view(changes, source->view), pick_values, &picker);
}

static void
project_source(const Changes *changes, const Input *input, List *exprs, List *conditions,
			   RowSink sink, void *arg)
{
	List *vars = input_vars(input, list_make2(exprs, conditions));
	Projector *projector;

	if (conditions == NIL && equal(exprs, vars))
	{
		changes_of_source(changes, input->source, vars, sink, arg);
		return;
	}
	projector = projector_create(vars, exprs, conditions, sink, arg);
	changes_of_source(changes, input->source, vars, projector_put, projector);
	projector_end(projector);
}

/*
 * The changes of SELECT exprs FROM input WHERE conditions.  Call it as the owner.  A join can both
 * add and remove a row that never existed.
 */
void
changes_of_input(const Changes *changes, const Input *input, Oid owner, List *exprs,
				 List *conditions, RowSink sink, void *arg)
{
	ListCell *cell;

	check_stack_depth();
	if (!changes_in_input(changes, input))
		return;
	conditions = list_concat_copy(input->filter, conditions);

	if (input->kind == INPUT_SOURCE)
		project_source(changes, input, exprs, conditions, sink, arg);
	if (input->left != NULL)
		join_changes(changes, input, owner, exprs, conditions, sink, arg);
	foreach (cell, input->arms)
	{
		InputArm *arm = lfirst(cell);

		changes_of_input(changes, arm->input, owner, input_through_arm(arm, exprs),
						 input_through_arm(arm, conditions), sink, arg);
	}
}
