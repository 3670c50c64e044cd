/*
 * search.c
 *	  The steps of a search: candidates, the screen, and the points themselves.
 *
 * Only the grids can miss a pair.  They hold the regular series; any other is a candidate for all.
 * One series is dealt with at a time, so memory does not grow with the number of pairs.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/memutils.h"

#include "correlate/grids.h"
#include "correlate/search.h"

/* Some of the series, ascending, less those that have had their turn. */
typedef struct Waiting
{
	int *series;
	int count;
} Waiting;

typedef struct Searcher
{
	const Window *window;
	const Search *search;
	PairCallback callback;
	void *arg;
	Screen *screen; /* NULL with a target, since it costs more than one series' comparisons */
	int *candidates;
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

static void
check_candidates(Searcher *searcher, int a, int count)
{
	const Search *search = searcher->search;
	int *candidates = searcher->candidates;

	if (search->settled != NULL && search->settled[a])
	{
		int all = count;

		count = 0;
		for (int i = 0; i < all; i++)
		{
			if (!search->settled[candidates[i]])
				candidates[count++] = candidates[i];
		}
	}

	searcher->ncandidates += count;
	if (searcher->screen != NULL)
		count = screen_filter(searcher->screen, a, candidates, count, search->min_corr,
							  search->absolute);
	searcher->ncompared += count;

	for (int i = 0; i < count; i++)
	{
		Pair pair = window_compare(searcher->window, a, candidates[i]);

		CHECK_FOR_INTERRUPTS();
		if (pair.count >= search->min_points && strength(search, &pair) >= search->min_corr)
			searcher->callback(searcher->arg, &pair);
	}
}

static void
search_target(Searcher *searcher)
{
	int target = searcher->search->target;
	int count = 0;

	for (int s = 0; s < searcher->window->nseries; s++)
	{
		if (s != target)
			searcher->candidates[count++] = s;
	}
	check_candidates(searcher, target, count);
}

/* Those that vary, and have none of these flags. */
static Waiting
list_series(const Searcher *searcher, uint8 without)
{
	const Window *window = searcher->window;
	const uint8 *flags = screen_flags(searcher->screen);
	Waiting list = {palloc(window->nseries * sizeof(int)), 0};

	for (int s = 0; s < window->nseries; s++)
	{
		if (window_varies(window, s) && !(flags[s] & without))
			list.series[list.count++] = s;
	}
	return list;
}

static int
take_turn(Waiting *list)
{
	list->count--;
	return *list->series++;
}

static void
search_all(Searcher *searcher)
{
	const Search *search = searcher->search;
	Grids *grids = NULL;
	Waiting all;
	Waiting irregular;

	searcher->screen = screen_create(searcher->window);
	if (!search->exact)
		grids =
			grids_create(searcher->window, searcher->screen, search->min_corr, search->absolute);
	all = list_series(searcher, 0);
	irregular = list_series(searcher, SERIES_REGULAR);

	while (all.count > 0)
	{
		int a = take_turn(&all);
		const Waiting *rest = &all;
		int count = 0;

		CHECK_FOR_INTERRUPTS();
		if (irregular.count > 0 && irregular.series[0] == a)
			take_turn(&irregular);
		else if (grids != NULL)
		{
			count = grids_candidates(grids, a, searcher->candidates);
			rest = &irregular;
		}
		memcpy(searcher->candidates + count, rest->series, rest->count * sizeof(int));
		check_candidates(searcher, a, count + rest->count);
	}
}

void
search_pairs(const Window *window, const Search *search, PairCallback callback, void *arg)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold search", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Searcher searcher = {.window = window, .search = search, .callback = callback, .arg = arg};

	searcher.candidates = palloc(window->nseries * sizeof(int));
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
