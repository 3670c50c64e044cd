/*
 * input.h
 *	  The rows that a view is made of: its FROM and WHERE, as a tree of joins and unions.
 *
 * Each source and each union has a varno of its own, and the expressions here are over those.  A
 * table's columns go by their attribute numbers, and a view's by their places in its store.
 */
#ifndef FOLD_INPUT_H
#define FOLD_INPUT_H

#include "nodes/parsenodes.h"

/* One mention of a table, of another continuous view, or of a stage. */
typedef struct Source
{
	int varno;
	Oid relid; /* invalid for a stage */
	bool inherit;
	Bitmapset *mentioned; /* the relation's columns that the owner must be allowed to read */
	Bitmapset *columns;	  /* those that the view depends on */

	int log;  /* of a table */
	int view; /* of the others */

	/* A stage is a subquery that is kept as a hidden view.  Until it is, it has a plan here. */
	Query *stage;
	struct ViewPlan *draft;

	/* If valid, a row counts only in the buckets that this column puts it in. */
	AttrNumber time_column;
} Source;

typedef enum InputKind
{
	INPUT_SOURCE,
	INPUT_JOIN,
	INPUT_LEFT_JOIN,
	INPUT_UNION, /* UNION ALL; with one arm, a subquery */
} InputKind;

typedef struct Input
{
	InputKind kind;
	Bitmapset *varnos; /* whose columns its rows have */
	List *filter;	   /* on those rows, implicitly ANDed */

	Source *source;

	struct Input *left;
	struct Input *right;
	List *on;

	List *arms;
} Input;

typedef struct InputArm
{
	Input *input;
	List *targets; /* the union's columns, over that input */
} InputArm;

/* Which rows of the sources a query is to read. */
typedef struct InputAccess
{
	bool stored;	 /* of views, those in their stores, as a fold wants */
	bool restricted; /* of partitioned tables, those in these partitions alone */
	List *partitions;

	/* Of this source, if any, those that meet these conditions on its system columns. */
	const Source *sliced;
	List *slice;
} InputAccess;

static inline bool
source_is_table(const Source *source)
{
	return source->view == 0 && source->stage == NULL;
}

extern const struct ViewPlan *source_plan(const Source *source);

extern Input *input_create(InputKind kind, Bitmapset *varnos);
extern void input_note_columns(const Input *input, List *exprs);
extern List *input_sources(const Input *input);
extern bool input_is_additive(const Input *input, const Source *source);
extern List *input_vars(const Input *input, List *exprs);
extern List *input_through_arm(const InputArm *arm, List *exprs);
extern Query *input_select(const Input *input, Oid owner, const InputAccess *access, List *exprs,
						   List *conditions);

#endif
