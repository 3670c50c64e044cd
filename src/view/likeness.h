/*
 * likeness.h
 *	  What one plan can use of the history of another.
 */
#ifndef FOLD_LIKENESS_H
#define FOLD_LIKENESS_H

#include "query/plan.h"

/* From the farthest to the nearest. */
typedef enum Likeness
{
	UNLIKE_INPUT,
	UNLIKE_FILTER,
	UNLIKE_KEYS,
	UNLIKE_STATES,
	ALIKE,
} Likeness;

/* For each of the new plan's keys and partials, the old one's, or -1. */
typedef struct PlanMatch
{
	Likeness likeness;
	int *keys;
	int *partials;
	int count; /* of those that are not -1 */
} PlanMatch;

extern PlanMatch likeness_match(const ViewPlan *old, const ViewPlan *new);
extern PlanMatch likeness_assume(const ViewPlan *old, const ViewPlan *new);
extern int likeness_find_state(const ViewPlan *old, const ViewPlan *new,
							   const PlanAggregate *aggregate);

#endif
