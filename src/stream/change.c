/*
 * change.c
 *	  What the change of a stored row means to a subscriber.
 *
 * A TOASTed value that an update leaves alone is logged only as a pointer, which must not be
 * followed: VACUUM may have removed the value since.  Under REPLICA IDENTITY FULL the old row has
 * it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/datum.h"

#include "compat.h"
#include "stream/change.h"

/* A row before or after the change. */
typedef struct Side
{
	StreamRow *row; /* NULL if there is none */
	bool visible;
	bool closed;
	bool expired;
} Side;

static bool
read_flag(int position, const Datum *values, const bool *nulls)
{
	return position < 0 || (!nulls[position] && DatumGetBool(values[position]));
}

static Side
read_side(const Shape *shape, TupleDesc desc, HeapTuple tuple, bool identity_only)
{
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];
	StreamRow *row = stream_row(shape);

	heap_deform_tuple(tuple, desc, values, nulls);
	for (int i = 0; i < shape->ncolumns; i++)
	{
		const StreamColumn *column = &shape->columns[i];
		Datum value = values[column->position];
		bool isnull = nulls[column->position];

		row->absent[i] = (identity_only && !column->in_identity) ||
						 (!isnull && column->writer->typlen == -1 &&
						  VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)));
		row->values[i] = value;
		row->nulls[i] = isnull || row->absent[i];
	}
	return (Side){row, read_flag(shape->visible_position, values, nulls),
				  read_flag(shape->closed_position, values, nulls),
				  shape->expired_position >= 0 && nulls[shape->expired_position]};
}

static void
complete_from_old(const Shape *shape, StreamRow *new, const StreamRow *old)
{
	for (int i = 0; i < shape->ncolumns; i++)
	{
		if (new->absent[i] && !old->absent[i])
		{
			new->values[i] = old->values[i];
			new->nulls[i] = old->nulls[i];
			new->absent[i] = false;
		}
	}
}

/* Has it what the key and the filter need, and with "whole" what the message does? */
static bool
suffices(const Shape *shape, const StreamRow *row, bool whole)
{
	for (int i = 0; i < shape->ncolumns && row != NULL; i++)
	{
		const StreamColumn *column = &shape->columns[i];

		if (row->absent[i] && (column->in_key || column->in_filter || (whole && column->in_row)))
			return false;
	}
	return true;
}

static bool
is_shown(const Shape *shape, const Side *side)
{
	return side->row != NULL && side->visible && side->closed && !side->expired &&
		   (shape->filter == NULL ||
			filter_passes(shape->filter, side->row->values, side->row->nulls));
}

/* By their bytes, since equal values such as 1.0 and 1.00 are written differently. */
static bool *
compare(const Shape *shape, const StreamRow *old, const StreamRow *new, bool *same_key,
		bool *same_row)
{
	bool *same = palloc0(shape->ncolumns * sizeof(bool));

	*same_key = *same_row = true;
	for (int i = 0; i < shape->ncolumns; i++)
	{
		const StreamColumn *column = &shape->columns[i];

		if (!column->in_key && !column->in_row)
			continue;
		if (new->absent[i])
			same[i] = true;
		else if (old->nulls[i] || new->nulls[i])
			same[i] = !old->absent[i] && old->nulls[i] == new->nulls[i];
		else
			same[i] = old->values[i] == new->values[i] ||
					  datum_image_eq(old->values[i], new->values[i], column->writer->typbyval,
									 column->writer->typlen);
		*same_key &= same[i] || !column->in_key;
		*same_row &= same[i];
	}
	return same;
}

/* Returns the number of messages, or CHANGE_UNIDENTIFIED if the WAL does not say enough. */
int
change_interpret(const Shape *shape, const Change *change, RowMessage *messages)
{
	Side old = {0};
	Side new = {0};
	bool was_shown;
	bool now_shown;
	int count = 0;

	if (change->op != ROW_INSERT)
	{
		/* An update that keeps its identity columns logs no old row. */
		HeapTuple tuple = change->old != NULL || shape->whole_rows ? change->old : change->new;

		if (!shape->identifiable || tuple == NULL)
			return CHANGE_UNIDENTIFIED;
		old = read_side(shape, change->desc, tuple, !shape->whole_rows);
	}
	if (change->op != ROW_DELETE)
		new = read_side(shape, change->desc, change->new, false);
	if (change->op == ROW_UPDATE)
		complete_from_old(shape, new.row, old.row);
	if (!suffices(shape, old.row, false) || !suffices(shape, new.row, false))
		return CHANGE_UNIDENTIFIED;

	was_shown = is_shown(shape, &old);
	now_shown = is_shown(shape, &new);
	if (was_shown && now_shown)
	{
		bool same_key;
		bool same_row;
		bool *same = compare(shape, old.row, new.row, &same_key, &same_row);

		if (same_row)
			return 0;
		if (same_key)
		{
			messages[0] =
				(RowMessage){ROW_UPDATE, shape->whole_rows ? old.row : NULL, new.row, same, true};
			return 1;
		}
	}

	if (now_shown && !suffices(shape, new.row, true))
		return CHANGE_UNIDENTIFIED;
	if (was_shown)
		messages[count++] =
			(RowMessage){new.expired ? ROW_EXPIRE : ROW_DELETE, old.row, NULL, NULL, !new.expired};
	if (now_shown)
		messages[count++] =
			(RowMessage){ROW_INSERT, NULL, new.row, NULL, old.row == NULL || old.closed};
	return count;
}
