/*
 * numbering.h
 *	  Numbering the distinct values of a column, in the order in which they first come.
 */
#ifndef FOLD_NUMBERING_H
#define FOLD_NUMBERING_H

#include "utils/typcache.h"

#include "correlate/statement.h"

typedef struct Numbering
{
	int count;
	int capacity;
	Datum *values;
	int last; /* the number that was last returned */
	TypeCacheEntry *type;
	Oid collation;
	struct numbers_hash *table;
	MemoryContext context;
} Numbering;

/* Values are equal as they are to GROUP BY.  It lives in CurrentMemoryContext. */
extern Numbering *numbering_create(const Statement *statement, int column);
extern int numbering_look_up(Numbering *numbering, Datum value);

/* Rows mostly come series by series or time by time, so a value repeats or is the next in turn. */
static inline int
numbering_number(Numbering *numbering, Datum value)
{
	int last = numbering->last;

	if (numbering->type->typbyval)
	{
		if (last + 1 < numbering->count && numbering->values[last + 1] == value)
			return ++numbering->last;
		if (last < numbering->count && numbering->values[last] == value)
			return last;
	}
	return numbering_look_up(numbering, value);
}

/* The number of the value that a text spells, or -1. */
extern int numbering_find_text(const Numbering *numbering, const char *text);

/* The text form, in CurrentMemoryContext. */
extern char *numbering_text(const Numbering *numbering, int number);

#endif
