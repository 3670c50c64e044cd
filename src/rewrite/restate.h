/*
 * restate.h
 *	  Computing an expression of a table's rows from the keys of their group.
 */
#ifndef FOLD_RESTATE_H
#define FOLD_RESTATE_H

#include "query/nesting.h"
#include "rewrite/offer.h"

typedef struct Restater
{
	const Offer *offer;
	const Bucketing *bucketing; /* of its timeline, or NULL */
	int64 since;				/* all that was restated holds for the buckets from here on */
	const Var *lacking;			/* after a failure, a column that is no key */
} Restater;

extern Restater restater_for(const Offer *offer);

/* These return an expression over a row of the store, or NULL if there is none. */
extern Expr *restate(Restater *restater, Expr *expr);
extern Expr *restate_as_key(Restater *restater, Expr *expr, Oid equal_op);

extern const char *unit_of_field(const Const *field);
extern const OfferKey *key_fixed_by(const Offer *offer, Expr *condition);

#endif
