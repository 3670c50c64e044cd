/*
 * choose.c
 *	  Choosing the views that answer a query.
 *
 * Of the views that suffice, the one with the fewest groups is the cheapest to read.  If the range
 * cuts through its buckets, the same goes for the finer ones that can take over at the ends.
 */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/plancat.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/objects.h"
#include "rewrite/choose.h"
#include "rewrite/shares.h"
#include "rewrite/sources.h"

/* Merging a group costs about as much as aggregating this many rows. */
#define ROWS_PER_GROUP 3

/* Below this size it hardly matters, and the view had better be used predictably. */
#define FEW_GROUPS 10000

char *
view_name(int id)
{
	char *name = get_rel_name(view_relid(view_shown_as(id)));

	return name != NULL ? name : part_name(PART_STORE, id);
}

static bool
saves_work(const Match *match)
{
	Relation table;
	BlockNumber pages;
	double rows;
	double visible;

	if (match->groups < FEW_GROUPS || list_member_int(match->ways, WAY_WHOLE))
		return true;
	table = table_open(match->offer->table, NoLock);
	estimate_rel_size(table, NULL, &pages, &rows, &visible);
	table_close(table, NoLock);
	return rows <= 0 || rows >= (double) match->groups * ROWS_PER_GROUP;
}

static Match *
try_view(int id, const Question *question, PlannerInfo *root, Refusal *refusal)
{
	Offer *offer = view_offer(id, question, refusal);
	Match *match = offer != NULL ? match_offer(question, offer, NIL, &refusal->reason) : NULL;

	if (match == NULL || !offer_is_ready(offer, &match->groups, refusal))
		return NULL;
	if (!share_is_likely(match, root))
		refusal->reason = "The range does not hold a whole bucket of it.";
	else if (!saves_work(match))
		refusal->reason = "It has too many groups to be faster than the table.";
	return refusal->reason == NULL ? match : NULL;
}

static bool
is_finer(const Match *fine, const Match *coarse)
{
	return fine->bucketing != NULL && coarse->bucketing != NULL &&
		   list_length(fine->bounds) == list_length(coarse->bounds) &&
		   list_difference_ptr(fine->bounds, coarse->bounds) == NIL &&
		   nesting_since(fine->bucketing, coarse->bucketing) != NESTING_NEVER &&
		   nesting_since(coarse->bucketing, fine->bucketing) == NESTING_NEVER;
}

/* At equal size, as when both are empty, coarser buckets have the better prospects. */
static int
compare_costs(const ListCell *a_cell, const ListCell *b_cell)
{
	const Match *a = lfirst(a_cell);
	const Match *b = lfirst(b_cell);

	if (a->groups != b->groups)
		return a->groups < b->groups ? -1 : 1;
	if (list_length(a->offer->keys) != list_length(b->offer->keys))
		return list_length(a->offer->keys) - list_length(b->offer->keys);
	return is_finer(b, a) ? -1 : is_finer(a, b) ? 1 : a->offer->view->id - b->offer->view->id;
}

Choice
choose_views(const Question *question, List *views, PlannerInfo *root)
{
	Choice choice = {0};
	List *matches = NIL;
	Match *coarsest;
	ListCell *cell;

	foreach (cell, views)
	{
		Refusal refusal = {0};
		Match *match = try_view(lfirst_int(cell), question, root, &refusal);

		if (match != NULL)
			matches = lappend(matches, match);
		else
			choice.reasons =
				lappend(choice.reasons,
						psprintf("View \"%s\": %s", view_name(lfirst_int(cell)), refusal.reason));
		choice.may_improve |= refusal.passes;
	}
	if (matches == NIL)
		return choice;

	list_sort(matches, compare_costs);
	coarsest = linitial(matches);
	choice.levels = list_make1(coarsest);
	for_each_from (cell, matches, 1)
	{
		const char *reason;
		Match *match;

		if (coarsest->bounds == NIL || list_length(choice.levels) == MAX_LEVELS)
			break;

		/* All levels must give the same kinds of values. */
		match = match_offer(question, ((Match *) lfirst(cell))->offer, coarsest->ways, &reason);
		if (match != NULL && is_finer(match, llast(choice.levels)) &&
			!list_member_int(match->ways, WAY_WHOLE))
			choice.levels = lappend(choice.levels, match);
	}
	return choice;
}
