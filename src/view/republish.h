/*
 * republish.h
 *	  Carrying a published table across a change of its view's query.
 */
#ifndef FOLD_REPUBLISH_H
#define FOLD_REPUBLISH_H

#include "query/cache.h"
#include "view/columns.h"

extern void republish(int old, const View *new, const ColumnMap *map);

#endif
