/*
 * image.c
 *	  Some values of a row as one string of bytes.
 *
 * Rows with the same image are the same to any reader, whatever their types can or cannot compare.
 * The index of a published table holds hashes of images, so neither must ever change.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "common/hashfn.h"
#include "fmgr.h"
#include "libpq/pqformat.h"
#include "utils/datum.h"

#include "compat.h"
#include "fold/image.h"

PG_FUNCTION_INFO_V1(fold_row_hash);

static void
append_value(StringInfo image, Form_pg_attribute attribute, Datum value)
{
	Size length = attribute->attlen;
	const char *bytes = DatumGetPointer(value);
	Datum word;

	if (attribute->attbyval)
	{
		store_att_byval(&word, value, attribute->attlen);
		bytes = (const char *) &word;
	}
	else if (attribute->attlen == -1)
	{
		struct varlena *plain = PG_DETOAST_DATUM_PACKED(value);

		bytes = VARDATA_ANY(plain);
		length = VARSIZE_ANY_EXHDR(plain);
	}
	pq_sendint32(image, length);
	pq_sendbytes(image, bytes, (int) length);
}

/* A bytea. */
Datum
image_of(TupleDesc desc, const List *columns, const Datum *values, const bool *nulls)
{
	StringInfoData image;
	const ListCell *cell;

	pq_begintypsend(&image);
	foreach (cell, columns)
	{
		int column = lfirst_int(cell);

		if (nulls[column])
			pq_sendint32(&image, PG_UINT32_MAX);
		else
			append_value(&image, TupleDescAttr(desc, column), values[column]);
	}
	return PointerGetDatum(pq_endtypsend(&image));
}

/* An int8. */
Datum
image_hash(Datum image)
{
	const bytea *bytes = DatumGetByteaPP(image);

	return hash_any_extended((const unsigned char *) VARDATA_ANY(bytes),
							 (int) VARSIZE_ANY_EXHDR(bytes), 0);
}

bool
images_equal(Datum a, Datum b)
{
	return datum_image_eq(a, b, false, -1);
}

typedef struct Arguments
{
	TupleDesc desc;
	List *hashed;
} Arguments;

static Arguments *
describe_arguments(FunctionCallInfo fcinfo)
{
	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	Arguments *arguments = palloc0(sizeof(Arguments));

	arguments->desc = CreateTemplateTupleDesc(PG_NARGS());
	for (int i = 1; i < PG_NARGS(); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(arguments->desc, i);

		TupleDescInitEntry(arguments->desc, (AttrNumber) (i + 1), NULL,
						   get_fn_expr_argtype(fcinfo->flinfo, i), -1, 0);
		if (attribute->attlen < -1)
			ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
							errmsg("argument %d has no type that a column could have", i + 1),
							errhint("Add a cast.")));
		arguments->hashed = lappend_int(arguments->hashed, i);
	}
	MemoryContextSwitchTo(caller);
	return arguments;
}

/* The first argument is there only for an index to depend on. */
Datum
fold_row_hash(PG_FUNCTION_ARGS)
{
	Datum values[FUNC_MAX_ARGS];
	bool nulls[FUNC_MAX_ARGS];
	Arguments *arguments;

	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra = describe_arguments(fcinfo);
	arguments = fcinfo->flinfo->fn_extra;

	for (int i = 0; i < PG_NARGS(); i++)
	{
		values[i] = PG_GETARG_DATUM(i);
		nulls[i] = PG_ARGISNULL(i);
	}
	return image_hash(image_of(arguments->desc, arguments->hashed, values, nulls));
}
