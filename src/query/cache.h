/*
 * cache.h
 *	  The plans of existing views.
 */
#ifndef FOLD_CACHE_H
#define FOLD_CACHE_H

#include "catalog/trust.h"
#include "query/plan.h"

typedef struct View
{
	int id;
	int log;
	Oid owner;
	Query *query;
	ViewPlan *plan;
} View;

extern void view_cache_init(void);
extern const View *view_open(int id);
extern void view_check_privileges(const View *view);
extern SpanSet view_trusted_buckets(const View *view, const Trust *trust);

#endif
