/*
 * finish.h
 *	  From a group's states to its row.
 */
#ifndef FOLD_FINISH_H
#define FOLD_FINISH_H

#include "nodes/execnodes.h"

#include "query/plan.h"

/* A group as the store holds it.  The overflow column is the store's own business. */
typedef struct Row
{
	Datum *values;
	bool *nulls;
} Row;

typedef struct Finisher
{
	const ViewPlan *plan;
	bool encode_states;
	Row row;

	/* Holds the states and the row's values, until finisher_reset. */
	MemoryContext memory;
	void **states;

	ExprContext *context;
	ExprState *having;
	ExprState **outputs;
} Finisher;

extern Finisher *finisher_create(const ViewPlan *plan, bool encode_states);
extern void finisher_reset(Finisher *finisher);
extern void finisher_load_states(Finisher *finisher, const Datum *values, const bool *nulls);
extern int64 finisher_row_count(const Finisher *finisher);
extern const Row *finisher_finish(Finisher *finisher, const Datum *keys, const bool *key_nulls,
								  const Datum *computed, const bool *computed_nulls);

static inline bool
row_is_visible(const ViewPlan *plan, const Row *row)
{
	return plan->visible_column < 0 || DatumGetBool(row->values[plan->visible_column]);
}

#endif
