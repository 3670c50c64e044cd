/*
 * columns.h
 *	  Giving the relation that users see another query, and other columns.
 */
#ifndef FOLD_COLUMNS_H
#define FOLD_COLUMNS_H

#include "access/tupdesc.h"

/* An old column is the new one of the same name.  Columns are counted from 0. */
typedef struct ColumnMap
{
	TupleDesc old;
	TupleDesc new;
	int *places;   /* of each old column among the new, or -1 */
	bool *retyped; /* of each old column */
	bool moved;	   /* is there more to it than adding columns at the end? */
} ColumnMap;

extern TupleDesc columns_of(Oid relid);
extern ColumnMap columns_map(TupleDesc old, TupleDesc new);
extern void columns_replace(Oid relid, const ColumnMap *map, const char *sql);

static inline bool
column_is_kept(const ColumnMap *map, int column)
{
	return map->places[column] >= 0 && !map->retyped[column];
}

#endif
