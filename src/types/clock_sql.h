/*
 * clock_sql.h
 *	  From SQL's times to those of states.  The types are base types.
 */
#ifndef FOLD_CLOCK_SQL_H
#define FOLD_CLOCK_SQL_H

#include "catalog/pg_type_d.h"

#include "types/clock.h"

/* CLOCK_OF_NO_ROWS if it is no type of time. */
static inline Clock
clock_of_type(Oid type)
{
	switch (type)
	{
		case TIMESTAMPTZOID:
			return CLOCK_TIMESTAMPTZ;
		case TIMESTAMPOID:
			return CLOCK_TIMESTAMP;
		case DATEOID:
			return CLOCK_DATE;
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return CLOCK_INTEGER;
		default:
			return CLOCK_OF_NO_ROWS;
	}
}

static inline int64
time_of_datum(Datum value, Oid type)
{
	if (type == INT2OID)
		return DatumGetInt16(value);
	if (type == INT4OID || type == DATEOID)
		return DatumGetInt32(value);
	return DatumGetInt64(value);
}

#endif
