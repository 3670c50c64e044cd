/*
 * fdw.h
 *	  The foreign tables through which a view reads what its store lacks.
 *
 * PART_PENDING has the groups to be computed, with the store's keys and results as its columns.
 * PART_PENDING_KEYS has one row: the handle for fold.clean.  Being foreign tables, they are given
 * the query's conditions and snapshot, and load our library with no hook installed.
 *
 * A scan that asks for the last column of either is "plain": it stands in for a query of the
 * source.  It is exact whatever fold.read says, ignores HAVING, and can have the store's states.
 *
 * A scan of PART_PENDING under FDW_WHOLE_ALIAS returns the clean stored groups as well.
 */
#ifndef FOLD_FDW_H
#define FOLD_FDW_H

#include "foreign/fdwapi.h"

#include "catalog/objects.h"
#include "query/plan.h"

#define FDW_WHOLE_ALIAS "one_group"

/* The lists in a scan's fdw_private. */
enum
{
	FDW_KEY_CONDITIONS,
	FDW_COLUMNS,		  /* those that it asks for, from 0 */
	FDW_PLAIN_CONDITIONS, /* further ones, with nothing left to compute */
};

extern void fdw_create_tables(int view, const ViewPlan *plan, const FoldOptions *options,
							  List *stages, Oid owner);

extern void fdw_set_planner(FdwRoutine *routine);
extern ListCell *fdw_condition_value(Expr *condition);

#endif
