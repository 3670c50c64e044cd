/*
 * kinds.c
 *	  What the kinds of state share: encodings as bytea, and results that overflow.
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "state/kinds.h"

void
state_begin_encoding(Writer *writer, StateTag tag)
{
	codec_begin_writing(writer, VARHDRSZ, tag);
}

Datum
state_end_encoding(Writer *writer, bool *isnull)
{
	codec_end_writing(writer);
	SET_VARSIZE(writer->data, writer->length);
	*isnull = false;
	return PointerGetDatum(writer->data);
}

/* False if the value is the state of no rows. */
bool
state_begin_decoding(Reader *reader, Datum value, StateTag tag)
{
	bytea *bytes = DatumGetByteaPP(value);

	return codec_begin_reading(reader, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes), tag);
}

/* What every kind that is stored as bytea encodes its empty state as. */
Datum
state_of_no_rows(void)
{
	bytea *bytes = palloc(VARHDRSZ + 1);

	SET_VARSIZE(bytes, VARHDRSZ + 1);
	*VARDATA(bytes) = CODEC_VERSION;
	return PointerGetDatum(bytes);
}

void
state_result_overflows(const StateAggregate *agg, int sqlstate)
{
	ereport(ERROR,
			(errcode(sqlstate),
			 errmsg("result of %s is out of range for type %s", format_procedure(agg->aggfnoid),
					format_type_be(get_func_rettype(agg->aggfnoid))),
			 errhint("Scale the values down, or aggregate fewer of them in a group.")));
}

/* As in PostgreSQL, finite rows never give an infinite result. */
float8
state_finite_result(const StateAggregate *agg, float8 rounded)
{
	if (isinf(rounded))
		state_result_overflows(agg, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE);
	return rounded;
}
