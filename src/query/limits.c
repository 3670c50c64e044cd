/*
 * limits.c
 *	  Refusing views that are too large to keep.
 *
 * Only a new query is checked, so a lower limit could never break a view that exists.  The limit on
 * keys is in plan.h.  docs/limits.md states them all.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/lsyscache.h"

#include "catalog/objects.h"
#include "query/cache.h"
#include "query/limits.h"

#define MAX_JOINED 32
#define MAX_NESTING 32
#define MAX_MENTIONS 256
#define MAX_VIEWS_ON_TABLE 100

/* The server leaves values of up to this size in the row, however long that is. */
#define MAX_INLINE_VALUE 24

static void
refuse(int code, const char *what, int limit, const char *hint)
{
	ereport(ERROR,
			(errcode(code), errmsg("continuous view cannot have more than %d %s", limit, what),
			 errhint("%s", hint)));
}

/* What a FROM item stands for, or NULL for a table.  Sets *levels to the queries around that. */
static Query *
query_behind(const RangeTblEntry *entry, List **levels)
{
	int view = entry->rtekind == RTE_RELATION ? view_find(entry->relid) : 0;
	ListCell *cell;

	if (entry->rtekind != RTE_CTE)
		return view != 0 ? view_open(view)->query : entry->subquery;

	*levels = list_copy_tail(*levels, (int) entry->ctelevelsup);
	foreach (cell, linitial_node(Query, *levels)->cteList)
	{
		if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename, entry->ctename) == 0)
			return castNode(Query, lfirst_node(CommonTableExpr, cell)->ctequery);
	}
	elog(ERROR, "could not find CTE \"%s\"", entry->ctename);
}

/*
 * Each mention of a WITH query or a view counts anew, as it does in the work of reading.  That can
 * double with every level, so we stop as soon as there are too many.
 */
static void
check_level(const Query *query, List *enclosing, int depth, int *mentions)
{
	int joined = 0;
	ListCell *cell;

	if (depth > MAX_NESTING)
		refuse(ERRCODE_STATEMENT_TOO_COMPLEX, "levels of subqueries and views", MAX_NESTING,
			   "Merge some levels, or read a table of fold.publish in place of a view.");

	foreach (cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst_node(RangeTblEntry, cell);
		List *levels = lcons(unconstify(Query *, query), list_copy(enclosing));
		Query *inner;

		/* Up to PostgreSQL 15, a view's query mentions the view itself. */
		if (entry->rtekind == RTE_RELATION
				? !entry->inFromCl
				: entry->rtekind != RTE_SUBQUERY && entry->rtekind != RTE_CTE)
			continue;
		if (query->setOperations == NULL && ++joined > MAX_JOINED)
			refuse(ERRCODE_STATEMENT_TOO_COMPLEX, "tables in a join", MAX_JOINED,
				   "Leave some of the tables out, and join them when reading the view.");

		if ((inner = query_behind(entry, &levels)) != NULL)
			check_level(inner, levels, depth + 1, mentions);
		else if (++*mentions > MAX_MENTIONS)
			refuse(ERRCODE_STATEMENT_TOO_COMPLEX, "mentions of tables", MAX_MENTIONS,
				   "A WITH query or a view counts each time that it is used. Use fewer of them, "
				   "or partitions in place of UNION ALL.");
	}
}

/* The query is of a shape that we can split. */
void
limits_check_query(const Query *query)
{
	int mentions = 0;

	check_level(query, NIL, 1, &mentions);
}

static Size
widest_row(TupleDesc desc)
{
	Size width = MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(desc->natts));

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		width = att_align_nominal(width, column->attalign) +
				(column->attlen > 0 ? column->attlen : MAX_INLINE_VALUE);
	}
	return MAXALIGN(width);
}

/* Otherwise a fold would fail, one day, on the first group that is too wide. */
void
limits_check_plan(const ViewPlan *plan)
{
	Size width = widest_row(plan->store_desc);

	/* The foreign table has one column more. */
	if (width > MaxHeapTupleSize || plan->store_desc->natts >= MaxHeapAttributeNumber)
		ereport(ERROR,
				(errcode(ERRCODE_TOO_MANY_COLUMNS), errmsg("continuous view has too many columns"),
				 errdetail("A stored row has %d keys, results and states, of up to %zu bytes. The "
						   "limits are %d and %zu.",
						   plan->store_desc->natts, width, MaxHeapAttributeNumber - 1,
						   (Size) MaxHeapTupleSize),
				 errhint("Divide the columns among several views.")));
}

/* With the new view among them.  A pass locks all that stands behind each of a table's views. */
void
limits_check_table(Oid table)
{
	List *views = NIL;
	ListCell *cell;

	foreach (cell, log_views(log_find(table)))
		views = list_append_unique_int(views, view_shown_as(lfirst_int(cell)));
	if (list_length(views) > MAX_VIEWS_ON_TABLE)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("table \"%s\" cannot have more than %d continuous views",
							   get_rel_name(table), MAX_VIEWS_ON_TABLE),
						errhint("Replace views that differ only in WHERE by one that groups by "
								"that column.")));
}
