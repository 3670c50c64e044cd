/*
 * shortlist.c
 *	  Telling from stored sketches which series' points are worth reading.
 *
 * The coordinates of two sketches are like a random sample from two variables that have the series'
 * correlation.  So the sketches are searched as short series in their own right, with a threshold
 * that is lowered by the error of such a sample.  That holds only for series with the same times: a
 * sketch cannot say what its series would be without the points that another lacks.
 */
#include "postgres.h"

#include <math.h>

#include "correlate/shortlist.h"
#include "types/projection.h"
#include "types/value.h"

/* Standard errors of Fisher's z.  One pair in 2,000 that is just at the threshold falls short. */
#define MARGIN 3.3

/* What is kept of a sketch.  Series.values points at the coordinates. */
typedef struct Sketch
{
	int64 count;
	double stddev;
	double coordinates[FLEXIBLE_ARRAY_MEMBER];
} Sketch;

struct Shortlist
{
	MemoryContext context;
	Numbering *numbering;
	int capacity;
	Points sketches; /* its "times" are the dimensions */
	uint64 times_hash;
	bool times_differ;
	KeyList keys;
};

static void
receive_sketch(void *arg, const Datum *values, const bool *nulls)
{
	Shortlist *shortlist = arg;
	Points *sketches = &shortlist->sketches;
	const Projection *projection;
	const double *coordinates;
	Sketch *sketch;
	int number;

	if (nulls[0] || nulls[1])
		return;
	projection = type_state_of(&projection_type, values[1]);
	if (projection->all.count == 0)
		return;

	number = numbering_number(shortlist->numbering, values[0]);
	if (number < sketches->nseries)
		ereport(ERROR, (errcode(ERRCODE_CARDINALITY_VIOLATION),
						errmsg("series \"%s\" has more than one sketch",
							   numbering_text(shortlist->numbering, number)),
						errhint("Group by key, and combine the sketches with fold.merge.")));
	if (number == 0)
	{
		sketches->ntimes = projection->dimensions;
		shortlist->times_hash = projection_times_hash(projection);
	}
	if (projection->dimensions != sketches->ntimes)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("sketches have both %d and %d dimensions", sketches->ntimes,
							   projection->dimensions),
						errhint("Build them all with the same number of dimensions.")));
	shortlist->times_differ |= projection_times_hash(projection) != shortlist->times_hash;

	points_check_size(number + 1, sketches->ntimes);
	if (number == shortlist->capacity)
	{
		shortlist->capacity *= 2;
		sketches->series = repalloc(sketches->series, shortlist->capacity * sizeof(Series));
	}
	sketch = MemoryContextAllocZero(shortlist->context, offsetof(Sketch, coordinates) +
															sketches->ntimes * sizeof(double));
	sketch->count = projection->all.count;
	sketch->stddev = projection_stddev(projection);
	if ((coordinates = projection_coordinates(projection)) != NULL)
		memcpy(sketch->coordinates, coordinates, sketches->ntimes * sizeof(double));
	sketches->series[sketches->nseries++].values = sketch->coordinates;
}

static void
read_sketches(Shortlist *shortlist, const Statement *statement)
{
	const char *const hint = "Select a key and a fold.projection.";

	if (statement->columns->natts != 2)
		statement_wrong_width(statement, hint);
	if (type_of_oid(statement_type(statement, 1)) != &projection_type)
		statement_wrong_type(statement, 1, hint);

	shortlist->context = CurrentMemoryContext;
	shortlist->numbering = numbering_create(statement, 0);
	shortlist->capacity = 64;
	shortlist->sketches.series = palloc(shortlist->capacity * sizeof(Series));
	statement_run(statement, NULL, receive_sketch, shortlist);
	points_name_series(&shortlist->sketches, shortlist->numbering);
}

static void
choose_pair(void *chosen, const Pair *pair)
{
	((bool *) chosen)[pair->a] = true;
	((bool *) chosen)[pair->b] = true;
}

static void
choose_series(const Points *sketches, const Search *wanted, const char *target, bool *chosen)
{
	Search search = {.absolute = wanted->absolute, .target = NO_TARGET, .settled = chosen};

	if (target != NULL && (search.target = points_find_target(sketches, target)) < 0)
		return;
	search.min_corr =
		tanh(atanh(Min(wanted->min_corr, 0.9999)) - MARGIN / sqrt(sketches->ntimes - 3));
	search_pairs(window_create(sketches, 0, sketches->ntimes), &search, choose_pair, chosen);
}

Shortlist *
shortlist_create(const Statement *statement, const Search *search, const char *target)
{
	Shortlist *shortlist = palloc0(sizeof(Shortlist));
	const Points *sketches = &shortlist->sketches;
	bool *chosen;

	read_sketches(shortlist, statement);
	chosen = palloc0(sketches->nseries * sizeof(bool));
	if (sketches->nseries > 0 && !shortlist->times_differ)
		choose_series(sketches, search, target, chosen);

	shortlist->keys.keys = palloc(sketches->nseries * sizeof(char *));
	for (int s = 0; s < sketches->nseries; s++)
	{
		if (chosen[s] || shortlist->times_differ)
			shortlist->keys.keys[shortlist->keys.count++] = sketches->series[s].key;
	}
	return shortlist;
}

const KeyList *
shortlist_keys(const Shortlist *shortlist)
{
	return &shortlist->keys;
}

static bool
sketch_matches(const Series *series, const Profile *profile)
{
	const Sketch *sketch = (Sketch *) ((char *) series->values - offsetof(Sketch, coordinates));
	double length = sketch->stddev * profile->unit * sqrt(profile->count);

	if (sketch->count != profile->count)
		return false;
	return profile->scale > 0 ? fabs(length * profile->scale - 1) < 1e-6 : length == 0;
}

void
shortlist_check(const Shortlist *shortlist, const Points *points, const Window *window)
{
	for (int s = 0; s < points->nseries; s++)
	{
		const char *key = points->series[s].key;
		int number = points_find_series(&shortlist->sketches, key);

		if (number < 0 || sketch_matches(&shortlist->sketches.series[number], &window->profiles[s]))
			continue;
		ereport(WARNING,
				(errcode(ERRCODE_WARNING),
				 errmsg("sketch of series \"%s\" does not match its points", key),
				 errdetail("Pairs may be missing from the result."),
				 errhint("Make the sketches from the same times and values as the points.")));
		return;
	}
}
