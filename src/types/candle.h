/*
 * candle.h
 *	  fold.candle: the first, highest, lowest and last price, with the volume and its weighted sum.
 */
#ifndef FOLD_CANDLE_H
#define FOLD_CANDLE_H

#include "types/clock.h"
#include "types/number_sum.h"
#include "types/type.h"

/*
 * Ticks are ordered by time, then by seq, with nulls last, then by price.  Prices are read as
 * doubles and rounding keeps their order, so only the sums need their exact values.
 */
typedef struct Tick
{
	int64 time;
	bool has_seq;
	int64 seq;	 /* 0 if there is none */
	int64 price; /* a key of ranking.h */
} Tick;

typedef struct Candle
{
	Clock clock;
	bool has_volume; /* in some row */
	Tick open;
	Tick close;
	int64 high;
	int64 low;
	NumberSum volume;
	NumberSum turnover; /* Σ price · volume */
} Candle;

extern void candle_add_tick(Candle *state, Clock clock, const Tick *tick);
extern void candle_add_volume(Candle *state, const Number *price, const Number *volume,
							  Arena arena);

/* Whether there is a result.  One that overflows is given as an infinity. */
typedef enum Outcome
{
	OUTCOME_VALUE,
	OUTCOME_NULL,
	OUTCOME_OVERFLOW,
} Outcome;

extern Outcome candle_volume(const Candle *state, double *result);
extern Outcome candle_vwap(const Candle *state, double *result);

#endif
