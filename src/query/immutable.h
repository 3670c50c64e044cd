/*
 * immutable.h
 *	  Does a query's result depend on its table alone?
 */
#ifndef FOLD_IMMUTABLE_H
#define FOLD_IMMUTABLE_H

#include "nodes/parsenodes.h"

extern void query_check_immutable(Query *query, Oid source);

#endif
