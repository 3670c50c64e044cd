/*
 * replace.h
 *	  Giving a continuous view another query.
 */
#ifndef FOLD_REPLACE_H
#define FOLD_REPLACE_H

#include "nodes/parsenodes.h"

#include "catalog/objects.h"

extern void replace_lock(Oid relid, const Query *query);
extern bool replace_query(Oid relid, Query *query, const FoldOptions *options);

#endif
