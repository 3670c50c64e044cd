/*
 * grids.c
 *	  Candidates for correlation, from grids over pieces of the series' sketches.
 *
 * As in ParCorr, a sketch of random projections is cut into pieces, each piece puts the series in a
 * cell of its own grid, and series that share a cell are candidates.  Our grids have two cells
 * along each axis: the projection's sign.  Two series at an angle t agree on a sign with a chance
 * of 1 - t / pi, whatever the data, so the number of grids follows from the recall that we want.
 *
 * Where series have many partners, fetching those from memory is most of a search.  So the series
 * are ranked by their signs and put into blocks in that order, in which neighbours share partners.
 */
#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "miscadmin.h"

#include "correlate/grids.h"
#include "correlate/sketcher.h"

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

/* Relative costs, in about nanoseconds, and how many pairs are sampled to weigh them. */
#define COST_OF_ENTRY 25.0
#define COST_OF_COLLISION 4.0
#define COST_OF_SCREENING(width) (3 + (width) / 50.0)
#define SAMPLED_PAIRS 2000

#define SEED 1

#define PREFETCH_DISTANCE 16

/* Marks the last series of a cell, and the place of a series that has none after it. */
#define LAST PG_INT32_MIN

typedef struct Signature
{
	uint64 words[SIGNATURE_WORDS];
} Signature;

/* What is known of a series before it has a rank. */
typedef struct Entrant
{
	uint64 order;
	int number; /* among the regular series */
} Entrant;

/* All but "series" speak of the series by rank. */
struct Grids
{
	int count;
	int *series;
	int next; /* the first that has not been a host */
	int ngrids;
	int axes;
	bool absolute;
	int max_distance; /* between signatures */
	Signature *signatures;
	int32 *members; /* for each grid, the series by cell and then by rank */
	int32 *places;	/* for each grid and series, where the members after it in its cell begin */
	uint64 *met;	/* for each series, the hosts that share a cell with it; clear between blocks */
};

static double
chance_of_agreeing(double product)
{
	return 1 - acos(Max(-1, Min(product, 1))) / M_PI;
}

/* Choose the cheapest shape that has the recall.  False if none beats screening every pair. */
static bool
choose_shape(Grids *grids, const Window *window, Screen *screen, double agreement)
{
	const int *series = grids->series;
	int count = grids->count;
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
		double chance = chance_of_agreeing(screen_estimate(screen, series[a], series[b]));

		CHECK_FOR_INTERRUPTS();
		for (int axes = MIN_AXES; axes <= MAX_AXES; axes++)
			collisions[axes] += pow(chance, axes) + (grids->absolute ? pow(1 - chance, axes) : 0);
	}

	for (int axes = MIN_AXES; axes <= MAX_AXES && 1 << axes <= 8 * count; axes++)
	{
		double ngrids = floor(log(MISS_RATE) / log1p(-pow(agreement, axes))) + 1;
		double cost = ngrids * (count * COST_OF_ENTRY +
								pairs * collisions[axes] / SAMPLED_PAIRS * COST_OF_COLLISION);

		if (cost < best && ngrids <= MAX_GRIDS && ngrids * count <= MAX_ENTRIES)
		{
			best = cost;
			grids->axes = axes;
			grids->ngrids = (int) ngrids;
		}
	}
	return grids->ngrids > 0;
}

/* From the signs to the signature and the cells of the series in each lane. */
VECTORIZED static void
record_signs(const Grids *grids, const Int32s *signs, int lanes, Signature *signatures,
			 int32 *cells)
{
	for (int word = 0; word < SIGNATURE_WORDS; word++)
	{
		Int32s high = {0};
		Int32s low = {0};

		for (int i = 64 * word; i < 64 * word + 32; i++)
		{
			high = high + high - signs[i];
			low = low + low - signs[i + 32];
		}
		for (int lane = 0; lane < lanes; lane++)
			signatures[lane].words[word] = (uint64) (uint32) high[lane] << 32 | (uint32) low[lane];
	}

	for (int grid = 0; grid < grids->ngrids; grid++, signs += grids->axes)
	{
		/* If opposites are wanted too, they get the same cell. */
		Int32s flip = grids->absolute ? signs[0] : (Int32s){0};
		Int32s cell = {0};

		for (int i = 0; i < grids->axes; i++)
			cell = cell + cell - (signs[i] ^ flip);
		for (int lane = 0; lane < lanes; lane++)
			cells[lane * grids->ngrids + grid] = cell[lane];
	}
}

#define ST_SORT sort_entrants
#define ST_ELEMENT_TYPE Entrant
#define ST_COMPARE(a, b) (((a)->order > (b)->order) - ((a)->order < (b)->order))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Sketch and rank the series, and leave each one's cells in "places". */
static void
rank_series(Grids *grids, const Window *window)
{
	Sketcher *sketcher =
		sketcher_create(window, Max(grids->ngrids * grids->axes, SIGNATURE_BITS), SEED);
	const int *regular = grids->series;
	Signature *signatures = palloc(grids->count * sizeof(Signature));
	Entrant *entrants = palloc(grids->count * sizeof(Entrant));
	int32 *cells = grids->members; /* which is not yet in use */

	for (int first = 0; first < grids->count; first += FLOAT_LANES)
	{
		int lanes = Min(FLOAT_LANES, grids->count - first);

		CHECK_FOR_INTERRUPTS();
		record_signs(grids, sketcher_signs(sketcher, regular + first, lanes), lanes,
					 signatures + first, cells + (Size) first * grids->ngrids);
	}
	for (int i = 0; i < grids->count; i++)
		entrants[i] = (Entrant){signatures[i].words[0], i};
	sort_entrants(entrants, grids->count);

	grids->series = palloc(grids->count * sizeof(int));
	for (int rank = 0; rank < grids->count; rank++)
	{
		Size number = entrants[rank].number;

		grids->series[rank] = regular[number];
		grids->signatures[rank] = signatures[number];
		for (Size grid = 0; grid < (Size) grids->ngrids; grid++)
			grids->places[grid * grids->count + rank] = cells[number * grids->ngrids + grid];
	}
	pfree(signatures);
	pfree(entrants);
}

/* A counting sort of each grid's series by cell. */
static void
fill_cells(Grids *grids)
{
	int count = grids->count;
	int ncells = 1 << grids->axes;
	int32 *ends = palloc(ncells * sizeof(int32));

	for (int grid = 0; grid < grids->ngrids; grid++)
	{
		int32 *members = grids->members + (Size) grid * count;
		int32 *places = grids->places + (Size) grid * count;
		int32 total = 0;

		CHECK_FOR_INTERRUPTS();
		memset(ends, 0, ncells * sizeof(int32));
		for (int rank = 0; rank < count; rank++)
			ends[places[rank]]++;
		for (int cell = 0; cell < ncells; cell++)
		{
			total += ends[cell];
			ends[cell] = total | LAST;
		}

		/* Backwards, so the first to come to a cell is its last, and takes the mark away. */
		for (int rank = count - 1; rank >= 0; rank--)
		{
			int32 end = ends[places[rank]];

			ends[places[rank]] = (end & ~LAST) - 1;
			places[rank] = end;
		}
		for (int rank = 0; rank < count; rank++)
			members[(places[rank] & ~LAST) - 1] = rank | (places[rank] & LAST);
	}
	pfree(ends);
}

Grids *
grids_create(const Window *window, Screen *screen, int *regular, int count, double min_corr,
			 bool absolute)
{
	/* Single precision may part even equal series by a little. */
	double agreement = chance_of_agreeing(screen_floor(screen, min_corr) - 1e-4);
	double distance = SIGNATURE_BITS * (1 - agreement);
	Grids *grids = palloc(sizeof(Grids));

	*grids = (Grids){.count = count, .series = regular, .absolute = absolute};
	if (agreement <= 0.5 || !choose_shape(grids, window, screen, agreement))
		return NULL;

	grids->max_distance = (int) ceil(distance + SIGNATURE_DEVIATIONS * sqrt(distance * agreement));
	grids->signatures = allocate_aligned(count * sizeof(Signature));
	grids->members = palloc((Size) grids->ngrids * count * sizeof(int32));
	grids->places = palloc((Size) grids->ngrids * count * sizeof(int32));
	grids->met = palloc0(count * sizeof(uint64));
	rank_series(grids, window);
	fill_cells(grids);
	return grids;
}

/* Note the hosts in "met" for each series that comes after them in one of their cells. */
static void
meet_cellmates(Grids *grids, int first, int nhosts)
{
	uint64 *met = grids->met;
	uint64 followed[MAX_GRIDS];

	/* The cells are all over memory, so ask for them all before waiting for any. */
	for (int grid = 0; grid < grids->ngrids; grid++)
	{
		const int32 *members = grids->members + (Size) grid * grids->count;
		const int32 *places = grids->places + (Size) grid * grids->count + first;
		uint64 hosts = 0;

		for (int host = 0; host < nhosts; host++)
			hosts |= (uint64) !(places[host] & LAST) << host;
		followed[grid] = hosts;
		while (hosts != 0)
			__builtin_prefetch(members + places[take_host(&hosts)]);
	}

	for (int grid = 0; grid < grids->ngrids; grid++)
	{
		const int32 *members = grids->members + (Size) grid * grids->count;
		const int32 *places = grids->places + (Size) grid * grids->count + first;

		CHECK_FOR_INTERRUPTS();
		for (uint64 hosts = followed[grid]; hosts != 0;)
		{
			int host = take_host(&hosts);
			const int32 *next = members + places[host];
			int32 member;

			do
			{
				member = *next++;
				met[member & ~LAST] |= UINT64CONST(1) << host;
			} while (!(member & LAST));
		}
	}
}

/* Strike out the pairs whose signatures differ too much.  The visitors are ranks. */
VECTORIZED static void
compare_signatures(const Grids *grids, const Signature *of_hosts, Block *block)
{
	int near = grids->max_distance;
	int opposite = grids->absolute ? SIGNATURE_BITS - near : PG_INT32_MAX;

	for (int i = 0; i < block->nvisits; i++)
	{
		Visit *visit = &block->visits[i];
		const Signature *own = &grids->signatures[visit->visitor];
		uint64 similar = 0;

		__builtin_prefetch(&grids->signatures[block_visitor_ahead(block, i, PREFETCH_DISTANCE)]);
		for (uint64 hosts = visit->hosts; hosts != 0;)
		{
			int host = take_host(&hosts);
			int distance = 0;

#pragma GCC unroll 8
			for (int word = 0; word < SIGNATURE_WORDS; word++)
				distance += __builtin_popcountll(own->words[word] ^ of_hosts[host].words[word]);
			similar |= (uint64) ((distance <= near) | (distance >= opposite)) << host;
		}
		visit->hosts = similar;
	}
	block_drop_empty_visits(block);
}

bool
grids_next_block(Grids *grids, Block *block)
{
	int first = grids->next;
	int nhosts = Min(BLOCK_HOSTS, grids->count - first);
	uint64 *met = grids->met;
	Visit *visit = block->visits;

	if (nhosts == 0)
		return false;
	grids->next += nhosts;
	memcpy(block->hosts, grids->series + first, nhosts * sizeof(int));

	meet_cellmates(grids, first, nhosts);
	for (int rank = first, count = grids->count; rank < count; rank++)
	{
		*visit = (Visit){met[rank], rank};
		visit += met[rank] != 0;
		met[rank] = 0;
	}
	block->nvisits = (int) (visit - block->visits);

	compare_signatures(grids, grids->signatures + first, block);
	for (int i = 0; i < block->nvisits; i++)
		block->visits[i].visitor = grids->series[block->visits[i].visitor];
	return true;
}
