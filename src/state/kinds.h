/*
 * kinds.h
 *	  The kinds of state, and what their files share.
 */
#ifndef FOLD_KINDS_H
#define FOLD_KINDS_H

#include "fmgr.h"

/* PG16 moved the varlena macros out of postgres.h. */
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "state/codec.h"
#include "state/state.h"

/* The values of StateAggregate.result. */
typedef enum StateResult
{
	RESULT_COUNT,
	RESULT_BOOL_AND,
	RESULT_BOOL_OR,
	RESULT_SUM,
	RESULT_AVG,
	RESULT_VAR_POP,
	RESULT_VAR_SAMP,
	RESULT_STDDEV_POP,
	RESULT_STDDEV_SAMP,
	RESULT_AVG_X,
	RESULT_AVG_Y,
	RESULT_SXX,
	RESULT_SYY,
	RESULT_SXY,
	RESULT_COVAR_POP,
	RESULT_COVAR_SAMP,
	RESULT_CORR,
	RESULT_R2,
	RESULT_SLOPE,
	RESULT_INTERCEPT,
} StateResult;

extern const StateKind count_kind;
extern const StateKind boolean_kind;
extern const StateKind interval_kind;
extern const StateKind regression_kind;

/* A "stats" kind extends the "sum" kind of its type with the sum of squares. */
extern const StateKind integer_sum_kind;
extern const StateKind integer_stats_kind;
extern const StateKind numeric_sum_kind;
extern const StateKind numeric_stats_kind;
extern const StateKind float_sum_kind;
extern const StateKind float_stats_kind;

extern StateAggregate *extreme_aggregate(Oid aggfnoid, Oid argtype, Oid collation);

extern void state_begin_encoding(Writer *writer, StateTag tag);
extern Datum state_end_encoding(Writer *writer, bool *isnull);
extern bool state_begin_decoding(Reader *reader, Datum value, StateTag tag);
extern Datum state_of_no_rows(void);

extern void state_result_overflows(const StateAggregate *agg, int sqlstate)
	__attribute__((noreturn));
extern float8 state_finite_result(const StateAggregate *agg, float8 rounded);

static inline MemoryContext
aggregate_context(FunctionCallInfo fcinfo)
{
	MemoryContext context;

	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "aggregate support function called in non-aggregate context");
	return context;
}

static inline bool
keeps_squares(const StateAggregate *agg)
{
	return agg->kind->extends != NULL;
}

static inline bool
is_of_sample(const StateAggregate *agg)
{
	return agg->result == RESULT_VAR_SAMP || agg->result == RESULT_STDDEV_SAMP ||
		   agg->result == RESULT_COVAR_SAMP;
}

static inline bool
is_stddev(const StateAggregate *agg)
{
	return agg->result == RESULT_STDDEV_POP || agg->result == RESULT_STDDEV_SAMP;
}

/* Is the result NULL for want of rows? */
static inline bool
has_too_few_rows(const StateAggregate *agg, int64 count)
{
	if (count < 0)
		seam_impossible_state();
	return count < (is_of_sample(agg) ? 2 : 1);
}

/*
 * The update loops work on a copy of their StateRows.  The compiler would otherwise have to assume
 * that each write to a state may change it.
 */
static inline bool
row_is_null(const StateRows *rows, int arg, int i)
{
	return rows->nulls[arg] != NULL && rows->nulls[arg][i];
}

static inline void
row_arguments(const StateRows *rows, int nargs, int i, NullableDatum *args)
{
	for (int arg = 0; arg < nargs; arg++)
		args[arg] = (NullableDatum){rows->values[arg][i], row_is_null(rows, arg, i)};
}

static inline void *
row_state(const StateRows *rows, int i)
{
	return rows->groups[i] + rows->offset;
}

#endif
