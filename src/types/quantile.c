/*
 * quantile.c
 *	  The aggregates fold.median and fold.quantile: percentile_cont, but parallel and over windows.
 *
 * An ordinary aggregate is finished once, so it collects its values and then selects from them, in
 * linear time.  A window function is finished for every row, even if its frame only grows, so it
 * keeps them in a SplitQueue.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/float.h"
#include "utils/memutils.h"

#include "compat.h"
#include "types/quantile.h"
#include "types/ranking.h"
#include "types/split_queue.h"

PG_FUNCTION_INFO_V1(fold_quantile_step);
PG_FUNCTION_INFO_V1(fold_quantile_leave);
PG_FUNCTION_INFO_V1(fold_quantile_combine);
PG_FUNCTION_INFO_V1(fold_quantile_serialize);
PG_FUNCTION_INFO_V1(fold_quantile_deserialize);
PG_FUNCTION_INFO_V1(fold_quantile_final);

#define INITIAL_CAPACITY 8

/* Stands for a NULL q, which makes the result NULL. */
#define NO_QUANTILE (-1.0)

typedef struct QuantileState
{
	double q;
	int64 count;
	SplitQueue *queue; /* in a window; elsewhere, the keys are in the array */
	int64 *keys;
	int64 capacity;
} QuantileState;

void
quantile_check(double q)
{
	if (!(q >= 0 && q <= 1))
		ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
						errmsg("quantile %s is not between 0 and 1", float8out_internal(q)),
						errhint("Give a fraction, such as 0.95 for the 95th percentile.")));
}

static const char *
quantile_text(double q)
{
	return q == NO_QUANTILE ? "null" : float8out_internal(q);
}

/* The state that is the call's first argument, or a new one. */
static QuantileState *
state_for(FunctionCallInfo fcinfo, double q)
{
	QuantileState *state;
	MemoryContext context;
	int caller;

	if (!PG_ARGISNULL(0))
	{
		state = (QuantileState *) PG_GETARG_POINTER(0);
		if (unlikely(state->q != q))
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("quantile changes from %s to %s within a group",
								   quantile_text(state->q), quantile_text(q)),
							errhint("Give the same quantile in every row.")));
		return state;
	}

	caller = AggCheckCallContext(fcinfo, &context);
	if (caller == 0)
		elog(ERROR, "aggregate support function called in non-aggregate context");

	state = MemoryContextAllocZero(context, sizeof(QuantileState));
	state->q = q;
	if (caller == AGG_CONTEXT_WINDOW)
		state->queue = split_queue_create(context);
	else
	{
		state->capacity = INITIAL_CAPACITY;
		state->keys = MemoryContextAlloc(context, INITIAL_CAPACITY * sizeof(int64));
	}
	return state;
}

/* Returns the end of the keys, with room for "count" more. */
static inline int64 *
make_room(QuantileState *state, int64 count)
{
	if (unlikely(state->count + count > state->capacity))
	{
		state->capacity = Max(2 * state->capacity, state->count + count);
		state->keys = repalloc_huge(state->keys, state->capacity * sizeof(int64));
	}
	return state->keys + state->count;
}

static double
quantile_argument(FunctionCallInfo fcinfo)
{
	if (PG_NARGS() < 3)
		return 0.5;
	if (PG_ARGISNULL(2))
		return NO_QUANTILE;
	quantile_check(PG_GETARG_FLOAT8(2));
	return PG_GETARG_FLOAT8(2);
}

Datum
fold_quantile_step(PG_FUNCTION_ARGS)
{
	QuantileState *state = state_for(fcinfo, quantile_argument(fcinfo));

	if (!PG_ARGISNULL(1))
	{
		int64 key = key_of_float(PG_GETARG_FLOAT8(1));

		if (state->queue != NULL)
			split_queue_push(state->queue, key);
		else
			*make_room(state, 1) = key;
		state->count++;
	}
	PG_RETURN_POINTER(state);
}

/* A frame always loses its oldest row. */
Datum
fold_quantile_leave(PG_FUNCTION_ARGS)
{
	QuantileState *state = (QuantileState *) PG_GETARG_POINTER(0);

	if (!PG_ARGISNULL(1))
	{
		split_queue_drop_oldest(state->queue);
		state->count--;
	}
	PG_RETURN_POINTER(state);
}

Datum
fold_quantile_combine(PG_FUNCTION_ARGS)
{
	const QuantileState *other;
	QuantileState *state;

	if (PG_ARGISNULL(1))
	{
		fcinfo->isnull = PG_ARGISNULL(0);
		return PG_GETARG_DATUM(0);
	}

	other = (QuantileState *) PG_GETARG_POINTER(1);
	state = state_for(fcinfo, other->q);
	memcpy(make_room(state, other->count), other->keys, other->count * sizeof(int64));
	state->count += other->count;
	PG_RETURN_POINTER(state);
}

/* q and then the keys, as they are in memory: the bytes live no longer than the query. */
Datum
fold_quantile_serialize(PG_FUNCTION_ARGS)
{
	const QuantileState *state = (QuantileState *) PG_GETARG_POINTER(0);
	Size size = VARHDRSZ + sizeof(double) + state->count * sizeof(int64);
	bytea *result;

	if (!AllocSizeIsValid(size))
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("%lld values are too many for a partial quantile",
							   (long long) state->count),
						errhint("Use percentile_cont, which spills to disk, or estimate the "
								"quantile with fold.quantile_sketch.")));

	result = palloc(size);
	SET_VARSIZE(result, size);
	memcpy(VARDATA(result), &state->q, sizeof(double));
	memcpy(VARDATA(result) + sizeof(double), state->keys, state->count * sizeof(int64));
	PG_RETURN_BYTEA_P(result);
}

/* The "internal" argument keeps SQL from calling this, so the input is always our own. */
Datum
fold_quantile_deserialize(PG_FUNCTION_ARGS)
{
	bytea *serialized = PG_GETARG_BYTEA_PP(0);
	Size size = VARSIZE_ANY_EXHDR(serialized) - sizeof(double);
	QuantileState *state = palloc0(sizeof(QuantileState));

	memcpy(&state->q, VARDATA_ANY(serialized), sizeof(double));
	state->keys = memcpy(palloc(size), VARDATA_ANY(serialized) + sizeof(double), size);
	state->count = state->capacity = (int64) (size / sizeof(int64));
	PG_RETURN_POINTER(state);
}

/*
 * Put the key of a rank in its place, with none greater before it and none less after it.  The
 * pivots are random so that no order of rows is slow.
 */
static void
partition_at(int64 *keys, int64 count, int64 rank)
{
	int64 first = 0;
	int64 last = count - 1;

	while (first < last)
	{
		int64 pivot = keys[pg_prng_uint64_range(&pg_global_prng_state, first, last)];
		int64 i = first;
		int64 j = last;

		while (i <= j)
		{
			while (keys[i] < pivot)
				i++;
			while (keys[j] > pivot)
				j--;
			if (i <= j)
			{
				int64 key = keys[i];

				keys[i++] = keys[j];
				keys[j--] = key;
			}
		}
		if (rank > j)
			first = i;
		if (rank < i)
			last = j;
		CHECK_FOR_INTERRUPTS();
	}
}

/* Like split_queue_select().  It reorders the keys, which leaves the state as good as it was. */
static int64
select_key(QuantileState *state, int64 rank, int64 *next)
{
	if (state->queue != NULL)
		return split_queue_select(state->queue, rank, next);

	partition_at(state->keys, state->count, rank);
	if (next != NULL)
	{
		int64 least = PG_INT64_MAX;

		for (int64 i = rank + 1; i < state->count; i++)
			least = Min(least, state->keys[i]);
		*next = least;
	}
	return state->keys[rank];
}

Datum
fold_quantile_final(PG_FUNCTION_ARGS)
{
	QuantileState *state = PG_ARGISNULL(0) ? NULL : (QuantileState *) PG_GETARG_POINTER(0);
	QuantilePlace place;
	int64 low;
	int64 high;

	if (state == NULL || state->count == 0 || state->q == NO_QUANTILE)
		PG_RETURN_NULL();

	place = quantile_place(state->q, state->count);
	if (!place.between)
		PG_RETURN_FLOAT8(float_of_key(select_key(state, place.rank, NULL)));

	low = select_key(state, place.rank, &high);
	PG_RETURN_FLOAT8(quantile_interpolate(float_of_key(low), float_of_key(high), place.fraction));
}
