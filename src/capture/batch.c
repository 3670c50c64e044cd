/*
 * batch.c
 *	  Rows packed by column, as the log holds them.
 *
 * A batch is a version byte followed by its columns.  Each is a ColumnHeader, a bitmap of nulls if
 * there are any, and the values that are not null: those of fixed length back to back, the others
 * each after a length.  Nothing is aligned or compressed.  Values are in the machine's own format,
 * like those of a table: a log is never dumped.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "fmgr.h"
#include "lib/stringinfo.h"

#include "capture/batch.h"
#include "compat.h"

#define BATCH_VERSION 1

/* What is left of a page after the log's other columns. */
#define BATCH_CAPACITY (MaxHeapTupleSize - 64)

/* A length is one byte, or this byte and then four. */
#define LONG_LENGTH 0xFF

typedef struct ColumnHeader
{
	Oid type;
	uint32 size; /* of the bitmap and values */
	int16 slot;
	int16 has_nulls;
} ColumnHeader;

typedef struct ColumnWriter
{
	BatchField field;
	StringInfoData values;
	bool has_nulls;
	bits8 nulls[BATCH_MAX_ROWS / BITS_PER_BYTE];
} ColumnWriter;

struct BatchWriter
{
	int ncolumns;
	int rows;
	Size bytes; /* of values */
	ColumnWriter columns[FLEXIBLE_ARRAY_MEMBER];
};

BatchWriter *
batch_writer_create(const BatchField *fields, int nfields)
{
	BatchWriter *writer = palloc0(offsetof(BatchWriter, columns) + nfields * sizeof(ColumnWriter));

	writer->ncolumns = nfields;
	for (int i = 0; i < nfields; i++)
	{
		writer->columns[i].field = fields[i];
		initStringInfo(&writer->columns[i].values);
	}
	return writer;
}

/* No less than the row will take. */
Size
batch_row_size(const BatchWriter *writer, const NullableDatum *row)
{
	Size size = 0;

	for (int i = 0; i < writer->ncolumns; i++)
	{
		int16 typlen = writer->columns[i].field.typlen;

		if (!row[i].isnull)
			size += typlen > 0 ? (Size) typlen : toast_raw_datum_size(row[i].value) + 1;
	}
	return size;
}

/* An empty batch has room for any row. */
bool
batch_has_room(const BatchWriter *writer, Size row_size)
{
	Size overhead = writer->ncolumns * (sizeof(ColumnHeader) + BITMAPLEN(writer->rows + 1));

	return writer->rows == 0 ||
		   (writer->rows < BATCH_MAX_ROWS && overhead + writer->bytes + row_size <= BATCH_CAPACITY);
}

int
batch_rows(const BatchWriter *writer)
{
	return writer->rows;
}

static inline void
append_by_value(StringInfo values, Datum value, int16 typlen)
{
	Datum stored = 0;

	if (unlikely(values->len + (int) sizeof(Datum) >= values->maxlen))
		enlargeStringInfo(values, sizeof(Datum));

	/* Copying a fixed width is much the faster, and the next value overwrites the excess. */
	store_att_byval(&stored, value, typlen);
	memcpy(values->data + values->len, &stored, sizeof(Datum));
	values->len += typlen;
}

static void
append_varlena(StringInfo values, Datum value)
{
	struct varlena *plain = PG_DETOAST_DATUM_PACKED(value);
	uint32 length = VARSIZE_ANY_EXHDR(plain);

	appendStringInfoCharMacro(values, (char) Min(length, LONG_LENGTH));
	if (length >= LONG_LENGTH)
		appendBinaryStringInfoNT(values, (char *) &length, sizeof(length));
	appendBinaryStringInfoNT(values, VARDATA_ANY(plain), (int) length);
	if ((Pointer) plain != DatumGetPointer(value))
		pfree(plain);
}

void
batch_add_row(BatchWriter *writer, const NullableDatum *row)
{
	for (int i = 0; i < writer->ncolumns; i++)
	{
		ColumnWriter *column = &writer->columns[i];
		int before = column->values.len;

		if (row[i].isnull)
		{
			column->has_nulls = true;
			column->nulls[writer->rows / BITS_PER_BYTE] |= 1 << (writer->rows % BITS_PER_BYTE);
		}
		else if (column->field.typbyval)
			append_by_value(&column->values, row[i].value, column->field.typlen);
		else if (column->field.typlen > 0)
			appendBinaryStringInfoNT(&column->values, DatumGetPointer(row[i].value),
									 column->field.typlen);
		else
			append_varlena(&column->values, row[i].value);
		writer->bytes += column->values.len - before;
	}
	writer->rows++;
}

/* Returns the batch, and empties the writer. */
bytea *
batch_finish(BatchWriter *writer)
{
	Size bitmap = BITMAPLEN(writer->rows);
	bytea *batch =
		palloc(VARHDRSZ + 1 + writer->ncolumns * (sizeof(ColumnHeader) + bitmap) + writer->bytes);
	char *next = VARDATA(batch);

	*next++ = BATCH_VERSION;
	for (int i = 0; i < writer->ncolumns; i++)
	{
		ColumnWriter *column = &writer->columns[i];
		Size nulls = column->has_nulls ? bitmap : 0;
		ColumnHeader header = {column->field.type, nulls + column->values.len, column->field.slot,
							   column->has_nulls};

		memcpy(next, &header, sizeof(header));
		next += sizeof(header);
		memcpy(next, column->nulls, nulls);
		memcpy(next + nulls, column->values.data, column->values.len);
		next += header.size;

		memset(column->nulls, 0, nulls);
		column->has_nulls = false;
		resetStringInfo(&column->values);
	}
	SET_VARSIZE(batch, next - (char *) batch);
	writer->rows = 0;
	writer->bytes = 0;
	return batch;
}

Column *
column_create(void)
{
	Column *column = palloc0(sizeof(Column));

	column->values = palloc(BATCH_MAX_ROWS * sizeof(Datum));
	column->nulls = palloc0(BATCH_MAX_ROWS * sizeof(bool));
	return column;
}

/* Consume "size" bytes, which must be there. */
static const char *
take(const char **next, const char *end, Size size)
{
	const char *start = *next;

	if (size > (Size) (end - start))
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED), errmsg("log batch is truncated")));
	*next += size;
	return start;
}

#define UNPACK(type, to_datum)                                                                     \
	for (int i = 0; i < count; i++)                                                                \
	{                                                                                              \
		type value;                                                                                \
                                                                                                   \
		memcpy(&value, packed + i * sizeof(type), sizeof(type));                                   \
		values[i] = to_datum(value);                                                               \
	}

static void
unpack_by_value(const char *packed, int count, int16 typlen, Datum *values)
{
	if (typlen == sizeof(Datum))
		memcpy(values, packed, count * sizeof(Datum));
	else if (typlen == sizeof(int32))
		UNPACK(int32, Int32GetDatum)
	else if (typlen == sizeof(int16))
		UNPACK(int16, Int16GetDatum)
	else
		UNPACK(char, CharGetDatum)
}

/* Values are copied, to align them. */
static void
unpack_by_reference(const char *next, const char *end, int count, int16 typlen, Datum *values)
{
	Size header = typlen < 0 ? VARHDRSZ : 0;
	char *copy = palloc((end - next) + count * (header + MAXIMUM_ALIGNOF));

	for (int i = 0; i < count; i++)
	{
		uint32 length = typlen > 0 ? (uint32) typlen : (uint8) *take(&next, end, 1);

		if (typlen < 0 && length == LONG_LENGTH)
			memcpy(&length, take(&next, end, sizeof(length)), sizeof(length));
		memcpy(copy + header, take(&next, end, length), length);
		if (typlen < 0)
			SET_VARSIZE(copy, header + length);
		values[i] = PointerGetDatum(copy);
		copy += MAXALIGN(header + length);
	}
}

static void
unpack_column(const char *next, const ColumnHeader *header, int rows, Form_pg_attribute attribute,
			  Column *column)
{
	const char *end = next + header->size;
	int present = rows;

	if (column->has_nulls)
		memset(column->nulls, 0, BATCH_MAX_ROWS * sizeof(bool));
	column->has_nulls = header->has_nulls;
	if (column->has_nulls)
	{
		const char *bitmap = take(&next, end, BITMAPLEN(rows));

		for (int i = 0; i < rows; i++)
		{
			column->nulls[i] = (bitmap[i / BITS_PER_BYTE] >> (i % BITS_PER_BYTE)) & 1;
			present -= column->nulls[i];
		}
	}

	if (attribute->attbyval)
		unpack_by_value(take(&next, end, (Size) present * attribute->attlen), present,
						attribute->attlen, column->values);
	else
		unpack_by_reference(next, end, present, attribute->attlen, column->values);

	/* Move the values out to their rows. */
	for (int i = rows - 1; i >= present; i--)
		column->values[i] = column->nulls[i] ? (Datum) 0 : column->values[--present];
}

/* False if the batch does not have the column. */
static bool
find_column(const bytea *batch, int rows, Form_pg_attribute attribute, Column *column)
{
	const char *next = VARDATA_ANY(batch);
	const char *end = next + VARSIZE_ANY_EXHDR(batch);
	int version = (uint8) *take(&next, end, 1);

	if (version != BATCH_VERSION || rows > BATCH_MAX_ROWS)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("cannot read log batch of version %d with %d rows", version, rows)));

	while (next < end)
	{
		ColumnHeader header;
		const char *contents;

		memcpy(&header, take(&next, end, sizeof(header)), sizeof(header));
		contents = take(&next, end, header.size);
		if (header.slot == attribute->attnum && header.type == attribute->atttypid)
		{
			unpack_column(contents, &header, rows, attribute, column);
			return true;
		}
	}
	return false;
}

/* Unpack one column of the source. */
void
batch_read(const bytea *batch, int rows, Form_pg_attribute attribute, Column *column)
{
	if (!find_column(batch, rows, attribute, column))
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("column \"%s\" of a changed row was not logged",
							   NameStr(attribute->attname)),
						errhint("The row may be too large. It is read from the table instead.")));
}
