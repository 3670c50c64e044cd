/*
 * ranks.h
 *	  The results of the aggregates that are read from a bag.
 */
#ifndef FOLD_RANKS_H
#define FOLD_RANKS_H

#include "fold/tally.h"

extern NullableDatum ranks_finish(const PlanAggregate *aggregate, Tally *tally);

#endif
