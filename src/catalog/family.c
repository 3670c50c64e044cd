/*
 * family.c
 *	  Tables and views that have to be folded together.
 *
 * A join must take the changes of all its tables in one snapshot, and a log is emptied for all its
 * views at once.  A view of another view takes that one's changes as they are stored.  So whatever
 * is connected in these ways is one family, and is folded in one transaction.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/family.h"
#include "catalog/objects.h"

static void
add_below(Family *family, int view)
{
	ListCell *cell;

	check_stack_depth();
	if (list_member_int(family->views, view))
		return;
	foreach (cell, view_lowers(view))
		add_below(family, lfirst_int(cell));
	family->views = lappend_int(family->views, view);
	family->logs = list_concat_unique_int(family->logs, view_logs(view));
}

/* The view, and just what it reads at any depth. */
Family
family_below(int view)
{
	Family family = {0};

	add_below(&family, view);
	list_sort(family.logs, list_int_cmp);
	return family;
}

Family
family_of_log(int log)
{
	Family family = {list_make1_int(log)};
	int logs_done = 0;
	int views_done = 0;

	while (logs_done < list_length(family.logs) || views_done < list_length(family.views))
	{
		List *readers = logs_done < list_length(family.logs)
							? log_views(list_nth_int(family.logs, logs_done++))
							: view_uppers(list_nth_int(family.views, views_done++));
		ListCell *cell;

		foreach (cell, readers)
			add_below(&family, lfirst_int(cell));
	}
	list_sort(family.logs, list_int_cmp);
	return family;
}

/* It has no logs if the view is being dropped or restored. */
Family
family_of_view(int view)
{
	Family below = family_below(view);

	return below.logs == NIL ? below : family_of_log(linitial_int(below.logs));
}
