/*
 * finish.c
 *	  From a group's states to its row.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "fold/finish.h"

/* Describes the row that HAVING and the outputs are over. */
static TupleDesc
group_desc(const ViewPlan *plan)
{
	TupleDesc desc = CreateTemplateTupleDesc(plan->nkeys + plan->naggregates);
	AttrNumber column = 1;

	for (; column <= plan->nkeys; column++)
		TupleDescCopyEntry(desc, column, plan->store_desc, column);
	for (int i = 0; i < plan->naggregates; i++)
		TupleDescInitEntry(desc, column++, NULL, plan->aggregates[i].aggref->aggtype, -1, 0);
	return desc;
}

/* Without encode_states, rows are fit to be returned but not to be stored. */
Finisher *
finisher_create(const ViewPlan *plan, bool encode_states)
{
	Finisher *finisher = palloc0(sizeof(Finisher));

	finisher->plan = plan;
	finisher->encode_states = encode_states && !plan->recomputed;
	finisher->row.values = palloc0(plan->store_desc->natts * sizeof(Datum));
	finisher->row.nulls = palloc0(plan->store_desc->natts * sizeof(bool));

	finisher->context = CreateStandaloneExprContext();
	finisher->context->ecxt_scantuple =
		ExecStoreAllNullTuple(MakeSingleTupleTableSlot(group_desc(plan), &TTSOpsVirtual));
	finisher->memory = finisher->context->ecxt_per_tuple_memory;

	finisher->states = palloc(plan->npartials * sizeof(void *));
	for (int i = 0; i < plan->npartials; i++)
		finisher->states[i] = palloc0(plan->partials[i].agg->kind->size);

	if (plan->having != NULL)
		finisher->having = ExecInitQual(list_make1(plan->having), NULL);
	finisher->outputs = palloc0(plan->noutputs * sizeof(ExprState *));
	for (int i = 0; i < plan->noutputs; i++)
	{
		if (!IsA(plan->outputs[i].expr, Var))
			finisher->outputs[i] = ExecInitExpr(plan->outputs[i].expr, NULL);
	}
	return finisher;
}

/* Start on another group, with empty states. */
void
finisher_reset(Finisher *finisher)
{
	MemoryContextReset(finisher->memory);
	for (int i = 0; i < finisher->plan->npartials; i++)
		memset(finisher->states[i], 0, finisher->plan->partials[i].agg->kind->size);
}

void
finisher_load_states(Finisher *finisher, const Datum *values, const bool *nulls)
{
	for (int i = 0; i < finisher->plan->npartials; i++)
	{
		const StateAggregate *agg = finisher->plan->partials[i].agg;

		if (!nulls[i])
			agg->kind->decode(agg, finisher->states[i], values[i], finisher->memory);
	}
}

int64
finisher_row_count(const Finisher *finisher)
{
	const StateAggregate *count = finisher->plan->partials[0].agg;
	bool isnull;

	return DatumGetInt64(count->kind->finish(count, finisher->states[0], &isnull));
}

static void
finish_outputs(Finisher *finisher)
{
	const ViewPlan *plan = finisher->plan;
	const TupleTableSlot *group = finisher->context->ecxt_scantuple;
	Row *row = &finisher->row;
	bool visible = ExecQual(finisher->having, finisher->context);

	if (plan->visible_column >= 0)
		row->values[plan->visible_column] = BoolGetDatum(visible);

	for (int i = 0; i < plan->noutputs; i++)
	{
		int column = plan->outputs[i].column;

		if (column < plan->nkeys)
			continue;

		/* HAVING may be what keeps an output from dividing by zero. */
		if (!visible)
			row->nulls[column] = true;
		else if (finisher->outputs[i] != NULL)
			row->values[column] =
				ExecEvalExpr(finisher->outputs[i], finisher->context, &row->nulls[column]);
		else
		{
			int from = ((Var *) plan->outputs[i].expr)->varattno - 1;

			row->values[column] = group->tts_values[from];
			row->nulls[column] = group->tts_isnull[from];
		}
	}
}

/*
 * "computed" has the results of the aggregates that have no state, in order.  Call this in
 * finisher->memory.
 */
const Row *
finisher_finish(Finisher *finisher, const Datum *keys, const bool *key_nulls, const Datum *computed,
				const bool *computed_nulls)
{
	const ViewPlan *plan = finisher->plan;
	Datum *values = finisher->context->ecxt_scantuple->tts_values;
	bool *nulls = finisher->context->ecxt_scantuple->tts_isnull;
	Row *row = &finisher->row;

	for (int i = 0; i < plan->nkeys; i++)
	{
		row->values[i] = values[i] = keys[i];
		row->nulls[i] = nulls[i] = key_nulls[i];
	}
	for (int i = 0, column = plan->nkeys; i < plan->naggregates; i++, column++)
	{
		const StateAggregate *agg = plan->aggregates[i].agg;

		if (agg != NULL)
			values[column] = agg->kind->finish(agg, finisher->states[plan->aggregates[i].partial],
											   &nulls[column]);
		else
		{
			values[column] = *computed++;
			nulls[column] = *computed_nulls++;
		}
	}
	finish_outputs(finisher);

	for (int i = 0; i < plan->npartials && finisher->encode_states; i++)
	{
		const StateAggregate *agg = plan->partials[i].agg;
		int column = plan->state_column + i;

		row->values[column] = agg->kind->encode(agg, finisher->states[i], &row->nulls[column]);
	}
	return row;
}
