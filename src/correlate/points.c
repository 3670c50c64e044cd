/*
 * points.c
 *	  Reading a query's series into a matrix.
 *
 * Rows may come in any order, and neither dimension is known until the last.  So each series has an
 * array of its own that grows, with the times in order of arrival, and is rearranged at the end.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "correlate/points.h"
#include "types/clock_sql.h"
#include "types/number_sql.h"

#define MAX_SERIES (1 << 21)
#define MAX_TIMES (1 << 22)
#define MAX_CELLS (1 << 27)

typedef struct Row
{
	double *values;
	int capacity;
} Row;

typedef struct Collector
{
	MemoryContext context;
	Numbering *keys;
	Numbering *times; /* NULL for arrays, whose times are their positions */
	Oid value_type;
	int ntimes;
	int nrows;
	int capacity;
	Row *rows;
} Collector;

typedef struct Column
{
	int64 time;
	int number;
} Column;

static inline double
value_as_float(Datum value, Oid type)
{
	Number number;

	if (likely(type == FLOAT8OID))
		return DatumGetFloat8(value);
	number = number_of_datum(value, type);
	return number_nearest(&number);
}

void
points_check_size(int nseries, int ntimes)
{
	if (nseries > MAX_SERIES || ntimes > MAX_TIMES || (int64) nseries * ntimes > MAX_CELLS)
		ereport(
			ERROR,
			(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			 errmsg("%d series at %d distinct times are too many to correlate", nseries, ntimes),
			 errdetail("The limits are %d series, %d times, and %d for their product.", MAX_SERIES,
					   MAX_TIMES, MAX_CELLS),
			 errhint("Give the series the same times with fold.bucket, or shorten the window.")));
}

/* Make room in a row for all the times so far. */
static void
widen_row(const Collector *collector, Row *row)
{
	int capacity = (int) pg_nextpower2_32(Max(collector->ntimes, 16));
	Size size = capacity * sizeof(double);

	row->values = row->values != NULL ? repalloc(row->values, size)
									  : MemoryContextAlloc(collector->context, size);

	/* All ones is a NaN. */
	memset(row->values + row->capacity, 0xFF, (capacity - row->capacity) * sizeof(double));
	row->capacity = capacity;
}

static void
grow_matrix(Collector *collector, int ntimes)
{
	points_check_size(collector->keys->count, ntimes);
	collector->ntimes = ntimes;
	if (collector->nrows == collector->keys->count)
		return;

	if (collector->nrows == collector->capacity)
	{
		collector->capacity *= 2;
		collector->rows = repalloc(collector->rows, collector->capacity * sizeof(Row));
	}
	collector->rows[collector->nrows++] = (Row){0};
}

/* Returns the key's row, with at least that many columns. */
static inline double *
row_of_key(Collector *collector, Datum key, int columns)
{
	int number = numbering_number(collector->keys, key);

	if (unlikely(number == collector->nrows || columns > collector->ntimes))
		grow_matrix(collector, Max(columns, collector->ntimes));
	if (unlikely(columns > collector->rows[number].capacity))
		widen_row(collector, &collector->rows[number]);
	return collector->rows[number].values;
}

static void
receive_point(void *arg, const Datum *values, const bool *nulls)
{
	Collector *collector = arg;
	double *row;
	double x;
	int column;

	if (nulls[0] || nulls[1])
		return;
	column = numbering_number(collector->times, values[1]);
	row = row_of_key(collector, values[0], column + 1);
	x = nulls[2] ? NAN : value_as_float(values[2], collector->value_type);
	if (!isfinite(x))
		return;

	if (unlikely(!isnan(row[column])))
		ereport(ERROR, (errcode(ERRCODE_CARDINALITY_VIOLATION),
						errmsg("series \"%s\" has more than one point at %s",
							   numbering_text(collector->keys, collector->keys->last),
							   numbering_text(collector->times, column)),
						errhint("Group by key and time, with an aggregate such as avg.")));
	row[column] = x;
}

static void
receive_array(void *arg, const Datum *values, const bool *nulls)
{
	Collector *collector = arg;
	int known = collector->nrows;
	ArrayType *array;
	ArrayIterator iterator;
	double *row;
	int length;
	Datum element;
	bool isnull;

	if (nulls[0] || nulls[1])
		return;
	array = DatumGetArrayTypeP(values[1]);
	length = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	row = row_of_key(collector, values[0], length);
	if (collector->nrows == known)
		ereport(ERROR, (errcode(ERRCODE_CARDINALITY_VIOLATION),
						errmsg("series \"%s\" has more than one array",
							   numbering_text(collector->keys, collector->keys->last)),
						errhint("Return one row for each key.")));

	if (collector->value_type == FLOAT8OID && !ARR_HASNULL(array))
	{
		const double *elements = (const double *) ARR_DATA_PTR(array);

		for (int i = 0; i < length; i++)
			row[i] = isfinite(elements[i]) ? elements[i] : NAN;
		return;
	}

	iterator = array_create_iterator(array, 0, NULL);
	for (int i = 0; array_iterate(iterator, &element, &isnull); i++)
	{
		double x = isnull ? NAN : value_as_float(element, collector->value_type);

		row[i] = isfinite(x) ? x : NAN;
	}
}

/* Check the columns, and return the type of the times. */
static Oid
begin_collecting(Collector *collector, const Statement *statement)
{
	const char *const hint = "Select a key, a time and a number; or a key and an array of numbers.";
	int last = statement->columns->natts - 1;
	Oid time_type = INT4OID;

	if (last != 1 && last != 2)
		statement_wrong_width(statement, hint);

	*collector = (Collector){.context = CurrentMemoryContext, .capacity = 64};
	collector->rows = palloc(collector->capacity * sizeof(Row));
	collector->keys = numbering_create(statement, 0);
	collector->value_type = statement_type(statement, last);
	if (last == 1)
		collector->value_type = get_element_type(collector->value_type);
	else
	{
		time_type = statement_type(statement, 1);
		if (clock_of_type(time_type) == CLOCK_OF_NO_ROWS)
			statement_wrong_type(statement, 1,
								 "The time must be a timestamptz, timestamp, date or integer.");
		collector->times = numbering_create(statement, 1);
	}
	if (!number_accepts_type(collector->value_type))
		statement_wrong_type(statement, last, hint);
	return time_type;
}

static int
compare_columns(const void *a, const void *b)
{
	int64 first = ((const Column *) a)->time;
	int64 second = ((const Column *) b)->time;

	return (first > second) - (first < second);
}

static bool
column_is_empty(const Points *points, int column)
{
	CHECK_FOR_INTERRUPTS();
	for (int s = 0; s < points->nseries; s++)
	{
		if (!isnan(points->series[s].values[column]))
			return false;
	}
	return true;
}

/* A time at which nothing has a value is left out, or it would be a gap in every series. */
static void
arrange_times(Points *points, const Collector *collector)
{
	const Numbering *times = collector->times;
	Size size = collector->ntimes * sizeof(double);
	Column *columns = palloc(collector->ntimes * sizeof(Column));
	double *arrived = palloc(size);
	bool moved = false;

	points->ntimes = 0;
	for (int i = 0; i < collector->ntimes; i++)
	{
		int64 time = times != NULL ? time_of_datum(times->values[i], points->time_type) : i + 1;

		if (!column_is_empty(points, i))
			columns[points->ntimes++] = (Column){time, i};
	}
	qsort(columns, points->ntimes, sizeof(Column), compare_columns);

	points->times = palloc(points->ntimes * sizeof(int64));
	for (int i = 0; i < points->ntimes; i++)
	{
		points->times[i] = columns[i].time;
		moved |= columns[i].number != i;
	}

	for (int s = 0; moved && s < points->nseries; s++)
	{
		double *values = points->series[s].values;

		CHECK_FOR_INTERRUPTS();
		memcpy(arrived, values, size);
		for (int i = 0; i < points->ntimes; i++)
			values[i] = arrived[columns[i].number];
	}
	pfree(arrived);
	pfree(columns);
}

Points *
points_read(const Statement *statement, const KeyList *only)
{
	Points *points = palloc(sizeof(Points));
	Collector collector;

	points->time_type = begin_collecting(&collector, statement);
	statement_run(statement, only, collector.times != NULL ? receive_point : receive_array,
				  &collector);

	points->nseries = collector.nrows;
	points->series = palloc(points->nseries * sizeof(Series));
	for (int s = 0; s < points->nseries; s++)
	{
		CHECK_FOR_INTERRUPTS();
		if (collector.rows[s].capacity < Max(collector.ntimes, 1))
			widen_row(&collector, &collector.rows[s]);
		points->series[s].values = collector.rows[s].values;
	}
	points_name_series(points, collector.keys);
	arrange_times(points, &collector);
	return points;
}

static int
compare_series(const void *a, const void *b)
{
	return strcmp(((const Series *) a)->key, ((const Series *) b)->key);
}

void
points_name_series(Points *points, const Numbering *keys)
{
	points->keys = keys;
	for (int s = 0; s < points->nseries; s++)
	{
		CHECK_FOR_INTERRUPTS();
		points->series[s].key = numbering_text(keys, s);
	}
	qsort(points->series, points->nseries, sizeof(Series), compare_series);
}

int
points_find_series(const Points *points, const char *key)
{
	Series wanted = {.key = unconstify(char *, key)};
	const Series *found =
		bsearch(&wanted, points->series, points->nseries, sizeof(Series), compare_series);

	return found != NULL ? (int) (found - points->series) : -1;
}

int
points_find_target(const Points *points, const char *target)
{
	int number = numbering_find_text(points->keys, target);

	return number >= 0 ? points_find_series(points, numbering_text(points->keys, number)) : -1;
}

int
points_count_before(const Points *points, Datum since, Oid type)
{
	Oid base = getBaseType(type);
	int count = 0;

	if (clock_of_type(base) != clock_of_type(points->time_type))
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("since is of type %s, but the times of the points are of type %s",
							   format_type_be(type), format_type_be(points->time_type)),
						errhint("Cast since to %s.", format_type_be(points->time_type))));

	while (count < points->ntimes && points->times[count] < time_of_datum(since, base))
		count++;
	return count;
}
