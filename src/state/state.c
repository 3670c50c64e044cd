/*
 * state.c
 *	  Which state each aggregate has.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"

#include "state/kinds.h"

typedef struct KnownAggregate
{
	Oid aggfnoid;
	Oid argtype;
	const StateKind *kind;
	StateResult result;
} KnownAggregate;

/* clang-format off */
#define STATISTICS(type, sum_kind, stats_kind) \
	{F_SUM_##type, type##OID, &(sum_kind), RESULT_SUM}, \
	{F_AVG_##type, type##OID, &(sum_kind), RESULT_AVG}, \
	{F_VAR_POP_##type, type##OID, &(stats_kind), RESULT_VAR_POP}, \
	{F_VAR_SAMP_##type, type##OID, &(stats_kind), RESULT_VAR_SAMP}, \
	{F_VARIANCE_##type, type##OID, &(stats_kind), RESULT_VAR_SAMP}, \
	{F_STDDEV_POP_##type, type##OID, &(stats_kind), RESULT_STDDEV_POP}, \
	{F_STDDEV_SAMP_##type, type##OID, &(stats_kind), RESULT_STDDEV_SAMP}, \
	{F_STDDEV_##type, type##OID, &(stats_kind), RESULT_STDDEV_SAMP}
/* clang-format on */

static const KnownAggregate known_aggregates[] = {
	{F_COUNT_, InvalidOid, &count_kind, RESULT_COUNT},
	{F_COUNT_ANY, ANYOID, &count_kind, RESULT_COUNT},

	{F_BOOL_AND, BOOLOID, &boolean_kind, RESULT_BOOL_AND},
	{F_EVERY, BOOLOID, &boolean_kind, RESULT_BOOL_AND},
	{F_BOOL_OR, BOOLOID, &boolean_kind, RESULT_BOOL_OR},

	STATISTICS(INT2, integer_sum_kind, integer_stats_kind),
	STATISTICS(INT4, integer_sum_kind, integer_stats_kind),
	STATISTICS(INT8, integer_sum_kind, integer_stats_kind),
	STATISTICS(NUMERIC, numeric_sum_kind, numeric_stats_kind),
	STATISTICS(FLOAT4, float_sum_kind, float_stats_kind),
	STATISTICS(FLOAT8, float_sum_kind, float_stats_kind),

	{F_SUM_MONEY, MONEYOID, &integer_sum_kind, RESULT_SUM},
	{F_SUM_INTERVAL, INTERVALOID, &interval_kind, RESULT_SUM},
	{F_AVG_INTERVAL, INTERVALOID, &interval_kind, RESULT_AVG},

	{F_REGR_COUNT, FLOAT8OID, &regression_kind, RESULT_COUNT},
	{F_REGR_AVGX, FLOAT8OID, &regression_kind, RESULT_AVG_X},
	{F_REGR_AVGY, FLOAT8OID, &regression_kind, RESULT_AVG_Y},
	{F_REGR_SXX, FLOAT8OID, &regression_kind, RESULT_SXX},
	{F_REGR_SYY, FLOAT8OID, &regression_kind, RESULT_SYY},
	{F_REGR_SXY, FLOAT8OID, &regression_kind, RESULT_SXY},
	{F_REGR_R2, FLOAT8OID, &regression_kind, RESULT_R2},
	{F_REGR_SLOPE, FLOAT8OID, &regression_kind, RESULT_SLOPE},
	{F_REGR_INTERCEPT, FLOAT8OID, &regression_kind, RESULT_INTERCEPT},
	{F_COVAR_POP, FLOAT8OID, &regression_kind, RESULT_COVAR_POP},
	{F_COVAR_SAMP, FLOAT8OID, &regression_kind, RESULT_COVAR_SAMP},
	{F_CORR, FLOAT8OID, &regression_kind, RESULT_CORR},
};

static StateAggregate *
describe(const KnownAggregate *known)
{
	StateAggregate *agg = palloc0(sizeof(StateAggregate));

	agg->kind = known->kind;
	agg->aggfnoid = known->aggfnoid;
	agg->argtype = known->argtype;
	agg->result = known->result;
	if (OidIsValid(known->argtype))
		agg->nargs = known->kind == &regression_kind ? 2 : 1;
	agg->shared = true;
	agg->is_result = known->kind == &count_kind;
	agg->stored_type = known->kind == &count_kind ? INT8OID : BYTEAOID;
	agg->inexact = (known->argtype == FLOAT4OID || known->argtype == FLOAT8OID) &&
				   known->result != RESULT_COUNT;
	return agg;
}

StateAggregate *
state_aggregate(Oid aggfnoid, Oid argtype, Oid collation)
{
	for (size_t i = 0; i < lengthof(known_aggregates); i++)
	{
		if (known_aggregates[i].aggfnoid == aggfnoid)
			return describe(&known_aggregates[i]);
	}
	return extreme_aggregate(aggfnoid, argtype, collation);
}

bool
state_serves(const StateAggregate *agg, const StateAggregate *other)
{
	return (agg->kind == other->kind || agg->kind->extends == other->kind) &&
		   (agg->shared || agg->aggfnoid == other->aggfnoid) && agg->argtype == other->argtype &&
		   agg->sortop == other->sortop && agg->collation == other->collation;
}

StateAggregate *
state_counter(const StateAggregate *agg)
{
	const StateKind *kind = keeps_squares(agg) ? agg->kind->extends : agg->kind;
	StateAggregate *counter;

	if (kind != &integer_sum_kind && kind != &numeric_sum_kind && kind != &float_sum_kind)
		return NULL;
	counter = palloc(sizeof(StateAggregate));
	*counter = *agg;
	counter->result = RESULT_COUNT;
	return counter;
}

int
state_compare_images(Datum a, Datum b, int16 typlen, bool typbyval)
{
	const char *a_bytes = DatumGetPointer(a);
	const char *b_bytes = DatumGetPointer(b);

	if (typbyval)
	{
		/* The rest of a Datum depends on where the value came from. */
		int unused_bits = (int) (sizeof(Datum) - typlen) * BITS_PER_BYTE;

		a <<= unused_bits;
		b <<= unused_bits;
		return (a > b) - (a < b);
	}
	if (typlen == -1)
	{
		Size a_length = VARSIZE_ANY_EXHDR(a_bytes);
		Size b_length = VARSIZE_ANY_EXHDR(b_bytes);

		if (a_length != b_length)
			return a_length < b_length ? -1 : 1;
		return memcmp(VARDATA_ANY(a_bytes), VARDATA_ANY(b_bytes), a_length);
	}
	if (typlen == -2)
		return strcmp(a_bytes, b_bytes);
	return memcmp(a_bytes, b_bytes, typlen);
}
