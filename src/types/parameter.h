/*
 * parameter.h
 *	  The arguments that shape a state.  SQL passes them with every row, so they can vary.
 */
#ifndef FOLD_PARAMETER_H
#define FOLD_PARAMETER_H

#include "state/kinds.h"
#include "types/aggregate.h"

extern void parameter_is_null(const StateAggregate *agg, const char *name)
	__attribute__((noreturn));
extern void parameter_out_of_range(const StateAggregate *agg, const char *name, double value,
								   double least, double greatest) __attribute__((noreturn));
extern void parameter_varies(const StateAggregate *agg, const char *name, double a, double b)
	__attribute__((noreturn));

static inline Datum
parameter_value(const StateAggregate *agg, const StateRows *rows, int arg, int i, const char *name)
{
	if (unlikely(row_is_null(rows, arg, i)))
		parameter_is_null(agg, name);
	return rows->values[arg][i];
}

#endif
