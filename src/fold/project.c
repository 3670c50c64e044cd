/*
 * project.c
 *	  Filtering changed rows, and computing their columns.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/optimizer.h"

#include "fold/project.h"
#include "query/exprs.h"

struct Projector
{
	ExprContext *context;
	ExprState *filter;
	ProjectionInfo *projection;
	RowSink sink;
	void *arg;

	/* If the results are all mere columns, these serve in place of the projection. */
	int count;
	int *columns;
	Datum *values;
	bool *nulls;
};

static Expr *
over_row(void *expr, List *vars)
{
	return expression_planner((Expr *) number_vars(expr, &vars));
}

/* It takes rows of "vars", and gives the sink SELECT exprs WHERE conditions. */
Projector *
projector_create(List *vars, List *exprs, List *conditions, RowSink sink, void *arg)
{
	Projector *projector = palloc(sizeof(Projector));
	int count = list_length(exprs);
	List *targets = NIL;
	bool computes = false;
	ListCell *cell;

	*projector = (Projector){CreateStandaloneExprContext(),
							 ExecInitQual((List *) over_row(conditions, vars), NULL),
							 .sink = sink,
							 .arg = arg,
							 .count = count,
							 .columns = palloc(count * sizeof(int)),
							 .values = palloc(count * sizeof(Datum)),
							 .nulls = palloc(count * sizeof(bool))};
	projector->context->ecxt_scantuple =
		ExecStoreAllNullTuple(MakeSingleTupleTableSlot(ExecTypeFromExprList(vars), &TTSOpsVirtual));

	foreach (cell, exprs)
	{
		Expr *expr = select_target(&targets, over_row(lfirst(cell), vars))->expr;

		if (IsA(expr, Var))
			projector->columns[foreach_current_index(cell)] = ((Var *) expr)->varattno - 1;
		else
			computes = true;
	}
	if (computes)
		projector->projection = ExecBuildProjectionInfo(
			targets, projector->context,
			MakeSingleTupleTableSlot(ExecTypeFromTL(targets), &TTSOpsVirtual), NULL, NULL);
	return projector;
}

/* A RowSink. */
void
projector_put(const Datum *values, const bool *nulls, int sign, void *arg)
{
	Projector *projector = arg;
	TupleTableSlot *slot = projector->context->ecxt_scantuple;

	if (projector->filter != NULL || projector->projection != NULL)
	{
		ResetExprContext(projector->context);
		memcpy(slot->tts_values, values, slot->tts_nvalid * sizeof(Datum));
		memcpy(slot->tts_isnull, nulls, slot->tts_nvalid * sizeof(bool));
		if (!ExecQual(projector->filter, projector->context))
			return;
	}
	if (projector->projection != NULL)
	{
		slot = ExecProject(projector->projection);
		projector->sink(slot->tts_values, slot->tts_isnull, sign, projector->arg);
		return;
	}

	for (int i = 0; i < projector->count; i++)
	{
		projector->values[i] = values[projector->columns[i]];
		projector->nulls[i] = nulls[projector->columns[i]];
	}
	projector->sink(projector->values, projector->nulls, sign, projector->arg);
}

void
projector_end(Projector *projector)
{
	FreeExprContext(projector->context, true);
}
