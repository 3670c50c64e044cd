/*
 * index.h
 *	  The indexes that users ask for.
 */
#ifndef FOLD_INDEX_H
#define FOLD_INDEX_H

#include "query/cache.h"
#include "view/columns.h"

extern void indexes_carry_over(const View *old, const View *new, const ColumnMap *map);

#endif
