/*
 * search.c
 *	  The steps of a search: candidates, the screen, and the points themselves.
 *
 * Only the grids can miss a pair.  They hold the regular series; any other is a candidate for all.
 * One block is dealt with at a time, so memory does not grow with the number of pairs.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "correlate/grids.h"
#include "correlate/search.h"

typedef struct Searcher
{
	const Window *window;
	const Search *search;
	PairCallback callback;
	void *arg;
	Screen *screen; /* NULL with a target, since it costs more than one series' comparisons */
	Block block;
	int64 ncandidates;
	int64 ncompared;
} Searcher;

/* The best pairs so far, and others that have come since they were last sorted. */
typedef struct Ranking
{
	Search search;
	int k;
	int count;
	int capacity;
	Pair *pairs;
} Ranking;

static inline double
strength(const Search *search, const Pair *pair)
{
	return search->absolute ? fabs(pair->corr) : pair->corr;
}

static int64
count_pairs(const Block *block)
{
	int64 count = 0;

	for (int i = 0; i < block->nvisits; i++)
		count += pg_popcount64(block->visits[i].hosts);
	return count;
}

static void
strike_settled(Block *block, const bool *settled)
{
	uint64 open = 0;

	for (int place = 0; place < BLOCK_HOSTS; place++)
		open |= (uint64) !settled[block->hosts[place]] << place;
	for (int i = 0; i < block->nvisits; i++)
	{
		if (settled[block->visits[i].visitor])
			block->visits[i].hosts &= open;
	}
	block_drop_empty_visits(block);
}

static void
compare_pair(const Searcher *searcher, int host, int visitor)
{
	const Search *search = searcher->search;
	Pair pair = search->target != NO_TARGET || host < visitor
					? window_compare(searcher->window, host, visitor)
					: window_compare(searcher->window, visitor, host);

	if (pair.count >= search->min_points && strength(search, &pair) >= search->min_corr)
		searcher->callback(searcher->arg, &pair);
}

static void
search_block(Searcher *searcher)
{
	const Search *search = searcher->search;
	Block *block = &searcher->block;

	CHECK_FOR_INTERRUPTS();
	if (search->settled != NULL)
		strike_settled(block, search->settled);
	searcher->ncandidates += count_pairs(block);
	if (searcher->screen != NULL)
		screen_block(searcher->screen, block, search->min_corr, search->absolute);
	searcher->ncompared += count_pairs(block);

	for (int i = 0; i < block->nvisits; i++)
	{
		CHECK_FOR_INTERRUPTS();
		window_prefetch(searcher->window, block_visitor_ahead(block, i, 1),
						block_visitor_ahead(block, i, 2));
		for (uint64 hosts = block->visits[i].hosts; hosts != 0;)
			compare_pair(searcher, block->hosts[take_host(&hosts)], block->visits[i].visitor);
	}
}

static void
search_target(Searcher *searcher)
{
	Block *block = &searcher->block;

	block->hosts[0] = searcher->search->target;
	for (int s = 0; s < searcher->window->nseries; s++)
	{
		if (s != block->hosts[0])
			block->visits[block->nvisits++] = (Visit){1, s};
	}
	search_block(searcher);
}

/* Pair each of the first few series in a list with all that come after it. */
static void
search_leaders(Searcher *searcher, const int *series, int count, int nleaders)
{
	Block *block = &searcher->block;

	for (int first = 0; first < nleaders; first += BLOCK_HOSTS)
	{
		int nhosts = Min(BLOCK_HOSTS, nleaders - first);

		memcpy(block->hosts, series + first, nhosts * sizeof(int));
		block->nvisits = 0;
		for (int i = 1; first + i < count; i++)
			block->visits[block->nvisits++] =
				(Visit){PG_UINT64_MAX >> (BLOCK_HOSTS - Min(i, nhosts)), series[first + i]};
		search_block(searcher);
	}
}

/* Lists the series that vary, with the regular ones last, and returns how many. */
static int
list_series(const Searcher *searcher, int *series, int *nirregular)
{
	const Window *window = searcher->window;
	const uint8 *flags = screen_flags(searcher->screen);
	int count = 0;

	for (int s = 0; s < window->nseries; s++)
	{
		if (window_varies(window, s) && !(flags[s] & SERIES_REGULAR))
			series[count++] = s;
	}
	*nirregular = count;
	for (int s = 0; s < window->nseries; s++)
	{
		if (flags[s] & SERIES_REGULAR)
			series[count++] = s;
	}
	return count;
}

static void
search_all(Searcher *searcher)
{
	const Search *search = searcher->search;
	int *series = palloc(searcher->window->nseries * sizeof(int));
	Grids *grids = NULL;
	int nseries;
	int nirregular;

	searcher->screen = screen_create(searcher->window);
	nseries = list_series(searcher, series, &nirregular);
	if (!search->exact)
		grids = grids_create(searcher->window, searcher->screen, series + nirregular,
							 nseries - nirregular, search->min_corr, search->absolute);

	search_leaders(searcher, series, nseries, grids != NULL ? nirregular : nseries);
	while (grids != NULL && grids_next_block(grids, &searcher->block))
		search_block(searcher);
}

void
search_pairs(const Window *window, const Search *search, PairCallback callback, void *arg)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold search", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Searcher searcher = {.window = window, .search = search, .callback = callback, .arg = arg};

	searcher.block.visits = palloc(window->nseries * sizeof(Visit));
	if (search->target != NO_TARGET)
		search_target(&searcher);
	else
		search_all(&searcher);

	ereport(DEBUG1, (errmsg_internal("searched %d series: " INT64_FORMAT
									 " candidates, " INT64_FORMAT " compared",
									 window->nseries, searcher.ncandidates, searcher.ncompared)));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Ties go by key, so that the first k are always the same. */
static int
compare_pairs(const void *first, const void *second, void *search)
{
	const Pair *x = first;
	const Pair *y = second;

	CHECK_FOR_INTERRUPTS();
	if (strength(search, x) != strength(search, y))
		return strength(search, x) > strength(search, y) ? -1 : 1;
	return x->a != y->a ? x->a - y->a : x->b - y->b;
}

static void
trim_ranking(Ranking *ranking)
{
	qsort_arg(ranking->pairs, ranking->count, sizeof(Pair), compare_pairs, &ranking->search);
	if (ranking->count >= ranking->k)
	{
		ranking->count = ranking->k;
		ranking->search.min_corr = strength(&ranking->search, &ranking->pairs[ranking->k - 1]);
	}
}

static void
rank_pair(void *arg, const Pair *pair)
{
	Ranking *ranking = arg;

	if (ranking->count == ranking->capacity && ranking->count / 2 >= ranking->k)
		trim_ranking(ranking);
	else if (ranking->count == ranking->capacity)
	{
		ranking->capacity *= 2;
		ranking->pairs = repalloc(ranking->pairs, ranking->capacity * sizeof(Pair));
	}
	ranking->pairs[ranking->count++] = *pair;
}

Pair *
search_strongest(const Window *window, const Search *search, int k, int *count)
{
	Ranking ranking = {.search = *search, .k = k, .capacity = 64};

	ranking.pairs = palloc(ranking.capacity * sizeof(Pair));
	search_pairs(window, &ranking.search, rank_pair, &ranking);
	trim_ranking(&ranking);
	*count = ranking.count;
	return ranking.pairs;
}
