/*
 * sieve.h
 *	  Telling by their keys which groups a read has no use for.
 */
#ifndef FOLD_SIEVE_H
#define FOLD_SIEVE_H

#include "nodes/execnodes.h"

#include "capture/batch.h"
#include "query/plan.h"

/* For a key whose Datums are positions on a timeline. */
typedef struct KeySpan
{
	int key;
	Span span;
} KeySpan;

typedef struct Sieve
{
	int nkeys;
	int nspans;
	KeySpan *spans;

	/* Any further conditions, with the keys as their scan tuple. */
	ExprState *others;
	ExprContext *context;
} Sieve;

extern Sieve *sieve_create(const ViewPlan *plan, const Span *spans, List *others);
extern bool sieve_passes(const Sieve *sieve, const Datum *keys, const bool *nulls);
extern int sieve_rows(const Sieve *sieve, Column *const *keys, int rows, uint16 *passed);

#endif
