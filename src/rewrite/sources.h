/*
 * sources.h
 *	  Which views a query of a table may be answered from.
 */
#ifndef FOLD_SOURCES_H
#define FOLD_SOURCES_H

#include "rewrite/offer.h"
#include "rewrite/question.h"

/* Why a view cannot be used. */
typedef struct Refusal
{
	const char *reason;
	bool passes; /* it may cease to hold without any change to the catalogs */
} Refusal;

extern bool table_may_have_views(Oid table);
extern List *table_views(Oid table);

extern Offer *view_offer(int id, const Question *question, Refusal *refusal);
extern bool offer_is_ready(const Offer *offer, int64 *groups, Refusal *refusal);

#endif
