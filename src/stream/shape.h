/*
 * shape.h
 *	  How the stored rows of one relation map to a target's columns.
 */
#ifndef FOLD_SHAPE_H
#define FOLD_SHAPE_H

#include "stream/filter.h"
#include "stream/target.h"
#include "stream/value.h"

typedef struct StreamColumn
{
	char *name;
	char *label; /* ,"name": */
	int label_length;
	AttrNumber attnum; /* in the subject */
	int position;	   /* in the stored row, counted from 0 */
	bool in_key;
	bool in_row;
	bool in_filter;
	bool in_identity; /* its old value is logged */
	ValueWriter *writer;
} StreamColumn;

typedef struct Shape
{
	Target *target;
	int ncolumns; /* all of the subject's, whether needed or not */
	StreamColumn *columns;
	int visible_position; /* of flags that a row needs to be seen; -1 for none */
	int closed_position;
	int expired_position; /* of a column whose being null hides the row; -1 for none */
	List *key_positions;  /* of all that orders the rows, shown or not */
	Filter *filter;
	bool unique_key;
	bool whole_rows;	 /* REPLICA IDENTITY FULL */
	bool identifiable;	 /* enough of an old row is logged for the key and the filter */
	bool needs_settings; /* see value_pin_settings */
} Shape;

extern Shape *shape_build(Target *target, Relation subject, Relation stored);
extern StreamColumn *shape_find_column(const Shape *shape, const char *name);
extern int shape_bucket_position(const Shape *shape);

static inline bool
column_is_needed(const StreamColumn *column)
{
	return column->in_key || column->in_row || column->in_filter;
}

#endif
