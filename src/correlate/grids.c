/*
 * grids.c
 *	  Candidates for correlation, from grids over pieces of the series' sketches.
 *
 * As in ParCorr, a sketch of random projections is cut into pieces, each piece puts the series in a
 * cell of its own grid, and series that share a cell are candidates.  Our grids have two cells
 *along each axis: the projection's sign.  Two series at an angle t agree on a sign with probability
 * 1 - t / pi, whatever the data, so the number of grids follows from the recall that we want.
 *
 * The projections are rounds of random signs and a Hadamard transform, which take a few additions
 * each, and not one for every point.  The seed is fixed, so equal input gives equal output.
 */
#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "correlate/grids.h"
#include "correlate/vector.h"

/* The chance that a pair which is just at the threshold shares no cell. */
#define MISS_RATE 0.001

/* The first signs of a sketch are kept, and a candidate may differ in only so many of them. */
#define SIGNATURE_WORDS 8
#define SIGNATURE_BITS (64 * SIGNATURE_WORDS)
#define SIGNATURE_DEVIATIONS 3.7

#define MIN_AXES 4
#define MAX_AXES 22
#define MAX_GRIDS 512
#define MAX_ENTRIES (1 << 25)

/* After these rounds, even a lone spike has been spread at random over all the projections. */
#define MIXING_ROUNDS 2
#define MIN_PROJECTIONS 256

/* Relative costs, in about nanoseconds, and how many pairs are sampled to weigh them. */
#define COST_OF_ENTRY 25.0
#define COST_OF_COLLISION 3.0
#define COST_OF_SCREENING(width) (3 + (width) / 50.0)
#define SAMPLED_PAIRS 2000

#define SEED 1

/* Marks the last series of a cell, and the place of a series that has none after it. */
#define LAST PG_INT32_MIN

typedef struct Signature
{
	uint64 words[SIGNATURE_WORDS];
} Signature;

struct Grids
{
	int nseries;
	int ngrids;
	int axes;
	bool absolute;
	int max_distance; /* between signatures */
	Signature *signatures;
	int32 *members; /* for each grid, the series by cell and then by number */
	int32 *places;	/* for each grid and series, its cell; then where the members after it begin */
	int32 *met;		/* for each series, 1 + the last for which it was a candidate */
};

/* Several series being sketched together, one in each lane. */
typedef struct Sketcher
{
	int size;	/* of a round: a power of two */
	int rounds; /* including those that mix */
	float *weights;
	Floats *projections;
	Int32s *signs; /* -1 or 0, for every projection that is used */
	int nsigns;
} Sketcher;

static double
chance_of_agreeing(double product)
{
	return 1 - acos(Max(-1, Min(product, 1))) / M_PI;
}

/* Choose the cheapest shape that has the recall.  False if none beats screening every pair. */
static bool
choose_shape(Grids *grids, const Window *window, Screen *screen, const int *regular, int count,
			 double agreement)
{
	double pairs = (double) count * (count - 1) / 2;
	double best = pairs * COST_OF_SCREENING(window->width);
	double collisions[MAX_AXES + 1] = {0};
	pg_prng_state random;

	if (best <= count * COST_OF_ENTRY * SIGNATURE_BITS / MAX_AXES)
		return false;

	/* Series that trend collide far more often than noise does, and want finer grids. */
	pg_prng_seed(&random, SEED);
	for (int i = 0; i < SAMPLED_PAIRS; i++)
	{
		int a = (int) pg_prng_uint64_range(&random, 0, count - 1);
		int b = (a + (int) pg_prng_uint64_range(&random, 1, count - 1)) % count;
		double chance = chance_of_agreeing(screen_estimate(screen, regular[a], regular[b]));

		CHECK_FOR_INTERRUPTS();
		for (int axes = MIN_AXES; axes <= MAX_AXES; axes++)
			collisions[axes] += pow(chance, axes) + (grids->absolute ? pow(1 - chance, axes) : 0);
	}

	for (int axes = MIN_AXES; axes <= MAX_AXES && 1 << axes <= 8 * count; axes++)
	{
		double ngrids = floor(log(MISS_RATE) / log1p(-pow(agreement, axes))) + 1;
		double cost = ngrids * (count * COST_OF_ENTRY +
								pairs * collisions[axes] / SAMPLED_PAIRS * COST_OF_COLLISION);

		if (cost < best && ngrids <= MAX_GRIDS && ngrids * grids->nseries <= MAX_ENTRIES)
		{
			best = cost;
			grids->axes = axes;
			grids->ngrids = (int) ngrids;
		}
	}
	return grids->ngrids > 0;
}

static Sketcher
sketcher_create(int width, int nsigns)
{
	Sketcher sketcher = {.size = (int) pg_nextpower2_32(Max(width, MIN_PROJECTIONS)),
						 .nsigns = nsigns};
	float weight = (float) (1 / sqrt(sketcher.size)); /* so that a round keeps the length */
	pg_prng_state random;

	sketcher.rounds = MIXING_ROUNDS + (nsigns + sketcher.size - 1) / sketcher.size;
	sketcher.weights = palloc((Size) sketcher.rounds * sketcher.size * sizeof(float));
	sketcher.projections =
		(Floats *) CACHELINEALIGN(palloc(sketcher.size * sizeof(Floats) + PG_CACHE_LINE_SIZE));
	sketcher.signs = palloc(nsigns * sizeof(Int32s));

	pg_prng_seed(&random, SEED);
	for (int i = 0; i < sketcher.rounds * sketcher.size; i++)
		sketcher.weights[i] = pg_prng_bool(&random) ? weight : -weight;
	return sketcher;
}

/* From the standard forms in "projections" to "signs". */
VECTORIZED static void
project(Sketcher sketcher)
{
	Floats *v = sketcher.projections;
	int done = 0;

	for (int round = 0; round < sketcher.rounds; round++)
	{
		const float *weights = sketcher.weights + (Size) round * sketcher.size;

		for (int i = 0; i < sketcher.size; i++)
			v[i] *= weights[i];
		for (int half = 1; half < sketcher.size; half *= 2)
		{
			for (int start = 0; start < sketcher.size; start += 2 * half)
			{
				for (int i = start; i < start + half; i++)
				{
					Floats low = v[i];
					Floats high = v[i + half];

					v[i] = low + high;
					v[i + half] = low - high;
				}
			}
		}
		for (int i = 0; round >= MIXING_ROUNDS && i < sketcher.size && done < sketcher.nsigns; i++)
			sketcher.signs[done++] = (Int32s) v[i] >> 31;
	}
}

/* From the signs to the signatures and cells of the series in the lanes. */
VECTORIZED static void
record_signs(Grids *grids, const Int32s *signs, const int *series, int lanes)
{
	for (int half = 0; half < 2 * SIGNATURE_WORDS; half++)
	{
		Int32s bits = {0};

		for (int i = 32 * half; i < 32 * half + 32; i++)
			bits = bits + bits - signs[i];
		for (int lane = 0; lane < lanes; lane++)
			grids->signatures[series[lane]].words[half / 2] |= (uint64) (uint32) bits[lane]
															   << 32 * (half % 2);
	}

	for (int grid = 0; grid < grids->ngrids; grid++, signs += grids->axes)
	{
		/* If opposites are wanted too, they get the same cell. */
		Int32s flip = grids->absolute ? signs[0] : (Int32s){0};
		Int32s cell = {0};

		for (int i = 0; i < grids->axes; i++)
			cell = cell + cell - (signs[i] ^ flip);
		for (int lane = 0; lane < lanes; lane++)
			grids->places[(Size) grid * grids->nseries + series[lane]] = cell[lane];
	}
}

static void
sketch_series(Grids *grids, const Window *window, const int *regular, int count)
{
	Sketcher sketcher =
		sketcher_create(window->width, Max(grids->ngrids * grids->axes, SIGNATURE_BITS));
	float *form = palloc(window->width * sizeof(float));

	for (int first = 0; first < count; first += FLOAT_LANES)
	{
		int lanes = Min(FLOAT_LANES, count - first);

		CHECK_FOR_INTERRUPTS();
		memset(sketcher.projections, 0, sketcher.size * sizeof(Floats));
		for (int lane = 0; lane < lanes; lane++)
		{
			float *column = (float *) sketcher.projections + lane;

			window_standardize(window, regular[first + lane], form);
			for (Size i = 0; i < (Size) window->width; i++)
				column[i * FLOAT_LANES] = form[i];
		}
		project(sketcher);
		record_signs(grids, sketcher.signs, regular + first, lanes);
	}
}

/* A counting sort of each grid's series by cell. */
static void
fill_cells(Grids *grids, const int *regular, int count)
{
	int ncells = 1 << grids->axes;
	int32 *ends = palloc(ncells * sizeof(int32));

	for (int grid = 0; grid < grids->ngrids; grid++)
	{
		int32 *members = grids->members + (Size) grid * grids->nseries;
		int32 *places = grids->places + (Size) grid * grids->nseries;
		int32 total = 0;

		CHECK_FOR_INTERRUPTS();
		memset(ends, 0, ncells * sizeof(int32));
		for (int i = 0; i < count; i++)
			ends[places[regular[i]]]++;
		for (int cell = 0; cell < ncells; cell++)
		{
			total += ends[cell];
			ends[cell] = total | LAST;
		}

		/* Backwards, so the first to come to a cell is its last, and takes the mark away. */
		for (int i = count - 1; i >= 0; i--)
		{
			int s = regular[i];
			int32 end = ends[places[s]];
			int32 place = (end & ~LAST) - 1;

			ends[places[s]] = place;
			members[place] = s | (end & LAST);
			places[s] = end;
		}
	}
	pfree(ends);
}

Grids *
grids_create(const Window *window, Screen *screen, double min_corr, bool absolute)
{
	/* Single precision may part even equal series by a little. */
	double agreement = chance_of_agreeing(screen_floor(screen, min_corr) - 1e-4);
	double distance = SIGNATURE_BITS * (1 - agreement);
	const uint8 *flags = screen_flags(screen);
	Grids *grids = palloc0(sizeof(Grids));
	int *regular = palloc(window->nseries * sizeof(int));
	int count = 0;

	for (int s = 0; s < window->nseries; s++)
	{
		if (flags[s] & SERIES_REGULAR)
			regular[count++] = s;
	}
	grids->nseries = window->nseries;
	grids->absolute = absolute;
	if (agreement <= 0.5 || !choose_shape(grids, window, screen, regular, count, agreement))
		return NULL;

	grids->max_distance = (int) ceil(distance + SIGNATURE_DEVIATIONS * sqrt(distance * agreement));
	grids->signatures = (Signature *) CACHELINEALIGN(
		palloc0(grids->nseries * sizeof(Signature) + PG_CACHE_LINE_SIZE));
	grids->members = palloc((Size) grids->ngrids * grids->nseries * sizeof(int32));
	grids->places = palloc((Size) grids->ngrids * grids->nseries * sizeof(int32));
	grids->met = palloc0(grids->nseries * sizeof(int32));
	sketch_series(grids, window, regular, count);
	fill_cells(grids, regular, count);
	return grids;
}

VECTORIZED static int
keep_similar(const Grids *grids, int a, int *candidates, int count)
{
	const Signature own = grids->signatures[a];
	int near = grids->max_distance;
	int opposite = grids->absolute ? SIGNATURE_BITS - near : PG_INT32_MAX;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		const Signature *other = &grids->signatures[candidates[i]];
		int distance = 0;

#pragma GCC unroll 8
		for (int word = 0; word < SIGNATURE_WORDS; word++)
			distance += __builtin_popcountll(own.words[word] ^ other->words[word]);
		candidates[kept] = candidates[i];
		kept += (distance <= near) | (distance >= opposite);
	}
	return kept;
}

int
grids_candidates(Grids *grids, int a, int *candidates)
{
	const int32 *starts[MAX_GRIDS];
	int32 *met = grids->met;
	int nstarts = 0;
	int count = 0;

	/* The cells are all over memory, so ask for them all before waiting for any. */
	for (int grid = 0; grid < grids->ngrids; grid++)
	{
		Size base = (Size) grid * grids->nseries;
		int32 place = grids->places[base + a];

		starts[nstarts] = grids->members + base + (place & ~LAST);
		__builtin_prefetch(starts[nstarts]);
		nstarts += !(place & LAST);
	}

	for (int i = 0; i < nstarts; i++)
	{
		const int32 *next = starts[i];
		int32 member;

		do
		{
			int b = (member = *next++) & ~LAST;

			candidates[count] = b;
			count += met[b] != a + 1;
			met[b] = a + 1;
		} while (!(member & LAST));
	}
	return keep_similar(grids, a, candidates, count);
}
