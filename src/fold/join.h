/*
 * join.h
 *	  The changes of a join, from those of its sides.
 */
#ifndef FOLD_JOIN_H
#define FOLD_JOIN_H

#include "fold/changes.h"

extern void join_changes(const Changes *changes, const Input *input, Oid owner, List *exprs,
						 List *conditions, RowSink sink, void *arg);

#endif
