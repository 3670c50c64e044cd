/*
 * edits.h
 *	  Changes to the rows of a published table, and making them.
 */
#ifndef FOLD_EDITS_H
#define FOLD_EDITS_H

#include "utils/relcache.h"
#include "utils/tuplestore.h"

#include "query/plan.h"

/* The columns of an edit. */
enum
{
	EDIT_HASH,	  /* of a row's identity */
	EDIT_IMAGE,	  /* of that row */
	EDIT_PLACE,	  /* of that row, once it has been found in the table */
	EDIT_BATCH,	  /* which opening of the store it came from */
	EDIT_HAS_NEW, /* false for a delete */
	EDIT_NEW	  /* the first of the view's columns */
};

typedef struct EditShape
{
	TupleDesc desc;
	List *identity; /* as columns of the table */
	List *all;
	List *stored_identity; /* as columns of the store */
	List *stored_all;
} EditShape;

/* In the order in which they are made, so that a user's unique index sees no passing duplicate. */
typedef enum EditKind
{
	EDIT_DELETE,
	EDIT_UPDATE,
	EDIT_INSERT,
	NUM_EDIT_KINDS
} EditKind;

typedef struct Edits
{
	const EditShape *shape;
	Tuplestorestate *of_kind[NUM_EDIT_KINDS];
} Edits;

extern EditShape *edit_shape(int view, const ViewPlan *plan);
extern TupleTableSlot *edit_clear(TupleTableSlot *edit);
extern void edit_set(TupleTableSlot *edit, int column, Datum value);
extern void edit_set_identity(TupleTableSlot *edit, TupleDesc desc, const List *identity,
							  const List *all, const Datum *values, const bool *nulls);
extern void edit_set_new(TupleTableSlot *edit, const EditShape *shape, const Datum *stored,
						 const bool *nulls);

extern Edits *edits_create(const EditShape *shape);
extern void edits_add(Edits *edits, TupleTableSlot *edit, ItemPointer place, bool has_new);
extern void edits_make(Edits *edits, Relation table);
extern void edits_destroy(Edits *edits);

extern bool edits_are_being_made(void);
extern bool edits_fired_this_trigger(Oid table);

#endif
