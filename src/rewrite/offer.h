/*
 * offer.h
 *	  What a view can tell about the rows of a table.
 *
 * Expressions are over the table, and simplified.  Columns are the store's, counted from 0.
 */
#ifndef FOLD_OFFER_H
#define FOLD_OFFER_H

#include "query/cache.h"

typedef struct OfferKey
{
	Expr *expr; /* NULL if a query could mean something else by it */
	int column;
	const PlanKey *planned;
	bool is_exact; /* all rows of a group have the very same value, and not just equal ones */
} OfferKey;

typedef struct OfferState
{
	const StateAggregate *agg;
	List *args;
	Expr *filter;
	int column;
} OfferState;

/* The column has what the aggregate returns for the group's rows, though maybe in a wider type. */
typedef struct OfferResult
{
	Aggref *aggref;
	int column;
} OfferResult;

typedef struct Offer
{
	const View *view;
	List *chain; /* the Views between it and the table, and itself */
	Oid table;
	bool inherit;
	Bitmapset *columns; /* of the table, that any of those read */

	List *filter;
	List *keys;
	List *states;
	List *results;
	Timeline *timeline; /* its key is a column; NULL if there is none */
} Offer;

/* NULL if the view is not of a shape that we understand. */
extern Offer *offer_of(const View *view);

extern Var *offer_column(const Offer *offer, int column);

#endif
