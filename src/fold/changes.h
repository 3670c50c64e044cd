/*
 * changes.h
 *	  The rows that have entered or left a view's input, or any part of it.
 */
#ifndef FOLD_CHANGES_H
#define FOLD_CHANGES_H

#include "utils/snapshot.h"

#include "fold/finish.h"
#include "fold/rows.h"

/* How the rows of a view that others read have changed, from those in its store. */
typedef struct ViewChanges
{
	int view;
	const ViewPlan *plan;
	SignedRows *rows; /* of its keys and results */
} ViewChanges;

/* What has changed since the last fold, and how to read the rows that there are now. */
typedef struct Changes
{
	Snapshot snapshot;
	Snapshot since; /* if not NULL, they are the changes since this instead */
	List *logs;		/* those that have entries */
	List *views;	/* of ViewChanges; any other view has none */
	InputAccess access;
	bool parallel; /* may workers help?  Not together with "since" */

	/* If not NULL, these stand for the logs' entries.  They have the columns of this partition. */
	SignedRows *given;
	Oid given_table;
} Changes;

extern ViewChanges *changes_begin_view(int view, const ViewPlan *plan);
extern void changes_note_row(ViewChanges *changes, TupleTableSlot *stored, const Row *row);

extern bool changes_in_source(const Changes *changes, const Source *source);
extern bool changes_in_input(const Changes *changes, const Input *input);
extern bool changes_in_plan(const Changes *changes, const ViewPlan *plan);
extern List *changes_joined_sources(const Changes *changes, const Input *input);
extern void changes_of_source(const Changes *changes, const Source *source, List *vars,
							  RowSink sink, void *arg);
extern void changes_of_input(const Changes *changes, const Input *input, Oid owner, List *exprs,
							 List *conditions, RowSink sink, void *arg);

#endif
