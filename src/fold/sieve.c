/*
 * sieve.c
 *	  Telling by their keys which groups a read has no use for.
 *
 * Changed rows that fail are dropped before any state is built, so stored groups that fail may be
 * stale.  Both are therefore put to the very same test.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "fold/sieve.h"

/* "spans" has one for each key.  NULL if every group would pass. */
Sieve *
sieve_create(const ViewPlan *plan, const Span *spans, List *others)
{
	Sieve *sieve = palloc(sizeof(Sieve));

	*sieve = (Sieve){plan->nkeys, 0, palloc(plan->nkeys * sizeof(KeySpan))};
	for (int i = 0; i < plan->nkeys; i++)
	{
		if (!span_is_all(spans[i]))
			sieve->spans[sieve->nspans++] = (KeySpan){i, spans[i]};
	}
	if (others == NIL)
		return sieve->nspans > 0 ? sieve : NULL;

	sieve->others = ExecInitQual(others, NULL);
	sieve->context = CreateStandaloneExprContext();
	sieve->context->ecxt_scantuple =
		ExecStoreAllNullTuple(MakeSingleTupleTableSlot(plan->store_desc, &TTSOpsVirtual));
	return sieve;
}

static inline bool
is_within(Span span, Datum value, bool isnull)
{
	/* Narrower types are sign-extended in a Datum. */
	return !isnull && (int64) value >= span.low && (int64) value <= span.high;
}

bool
sieve_passes(const Sieve *sieve, const Datum *keys, const bool *nulls)
{
	for (const KeySpan *bound = sieve->spans; bound < sieve->spans + sieve->nspans; bound++)
	{
		if (!is_within(bound->span, keys[bound->key], nulls[bound->key]))
			return false;
	}
	if (sieve->others == NULL)
		return true;

	memcpy(sieve->context->ecxt_scantuple->tts_values, keys, sieve->nkeys * sizeof(Datum));
	memcpy(sieve->context->ecxt_scantuple->tts_isnull, nulls, sieve->nkeys * sizeof(bool));
	return ExecQualAndReset(sieve->others, sieve->context);
}

static int
keep_within(Span span, const Column *key, uint16 *rows, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		uint16 row = rows[i];

		rows[kept] = row;
		kept += is_within(span, key->values[row], key->nulls[row]);
	}
	return kept;
}

static int
keep_others(const Sieve *sieve, Column *const *keys, uint16 *rows, int count)
{
	TupleTableSlot *slot = sieve->context->ecxt_scantuple;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		for (int key = 0; key < sieve->nkeys; key++)
		{
			slot->tts_values[key] = keys[key]->values[rows[i]];
			slot->tts_isnull[key] = keys[key]->nulls[rows[i]];
		}
		rows[kept] = rows[i];
		kept += ExecQualAndReset(sieve->others, sieve->context);
	}
	return kept;
}

/* Lists the rows that pass, in order, and returns their number. */
int
sieve_rows(const Sieve *sieve, Column *const *keys, int rows, uint16 *passed)
{
	for (int row = 0; row < rows; row++)
		passed[row] = (uint16) row;

	/* Changes are mostly of one bucket, which tends to be the first key. */
	for (int i = sieve->nspans - 1; i >= 0; i--)
		rows = keep_within(sieve->spans[i].span, keys[sieve->spans[i].key], passed, rows);
	return sieve->others != NULL ? keep_others(sieve, keys, passed, rows) : rows;
}
