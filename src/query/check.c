/*
 * check.c
 *	  Refusing queries that cannot be kept exact.
 */
#include "postgres.h"

#include "catalog/heap.h"
#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "query/check.h"
#include "query/immutable.h"
#include "query/obstacle.h"
#include "query/pin.h"

#define WHEN_READING(what) "Leave " what " out of the view, and apply it when reading the view."

void
query_refuse(const char *what, const char *detail, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("continuous view cannot use %s", what),
			 detail != NULL ? errdetail("%s", detail) : 0, errhint("%s", hint)));
}

/* The one table in FROM, or NULL. */
RangeTblEntry *
query_source(const Query *query, int *index)
{
	List *from = query->jointree->fromlist;

	if (list_length(from) != 1 || !IsA(linitial(from), RangeTblRef))
		return NULL;
	*index = linitial_node(RangeTblRef, from)->rtindex;
	return rt_fetch(*index, query->rtable);
}

/* A copy of one of the query's expressions, in which every Var is the source's and has varno 1. */
Node *
query_flatten(Query *query, Node *expr)
{
	int index = 1;

	query_source(query, &index);
	expr = flatten_group_exprs(NULL, query, copyObject(expr));
	if (index != 1)
		ChangeVarNodes(expr, index, 1, 0);
	return expr;
}

static void
check_clauses(const Query *query)
{
	const struct
	{
		bool present;
		const char *what;
		const char *hint;
	} clauses[] = {
		{query->setOperations != NULL, "UNION, INTERSECT or EXCEPT",
		 "Create a view for each table, and combine them when reading."},
		{query->cteList != NIL, "WITH", "Select from the table itself."},
		{query->hasSubLinks, "a subquery",
		 "Group by the columns that the subquery needs, and apply it when reading the view."},
		{query->hasWindowFuncs, "a window function", WHEN_READING("the window function")},
		{query->hasTargetSRFs, "a set-returning function", WHEN_READING("the function")},
		{query->groupingSets != NIL, "GROUPING SETS, ROLLUP or CUBE",
		 "Create a view for each set of keys."},
		{query->distinctClause != NIL, "SELECT DISTINCT", "Use GROUP BY instead."},
		{query->sortClause != NIL, "ORDER BY", WHEN_READING("ORDER BY")},
		{query->limitCount != NULL || query->limitOffset != NULL, "LIMIT or OFFSET",
		 WHEN_READING("the limit")},
		{query->rowMarks != NIL, "FOR UPDATE or FOR SHARE", "Remove the locking clause."},
		{!query->hasAggs && query->groupClause == NIL && query->havingQual == NULL,
		 "a query with no aggregate and no GROUP BY",
		 "Add an aggregate such as count(*), or use an ordinary view."},
	};

	for (size_t i = 0; i < lengthof(clauses); i++)
	{
		if (clauses[i].present)
			query_refuse(clauses[i].what, NULL, clauses[i].hint);
	}
}

static RangeTblEntry *
check_from(const Query *query)
{
	int index;
	RangeTblEntry *source = query_source(query, &index);
	Obstacle obstacle;

	if (query->jointree->fromlist == NIL)
		query_refuse("a query with no FROM", NULL, "Select from a table.");
	if (source == NULL)
		query_refuse("a join", NULL,
					 "Group one table by its join columns, and join the view when reading it.");
	if (source->rtekind != RTE_RELATION)
		query_refuse(source->rtekind == RTE_SUBQUERY ? "a subquery in FROM" : "a function in FROM",
					 NULL, "Select from a table.");
	if (source->tablesample != NULL)
		query_refuse("TABLESAMPLE", NULL, "Remove it, or sample with a WHERE condition on a key.");
	if (!source->inh && source->relkind == RELKIND_PARTITIONED_TABLE)
		query_refuse("ONLY on a partitioned table", NULL, "Remove ONLY.");

	if (source_obstacle(source->relid, &obstacle))
		query_refuse(obstacle.what, obstacle.detail, obstacle.hint);
	return source;
}

static bool
check_references(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, GroupingFunc))
		query_refuse("GROUPING()", NULL, "Remove it: with plain GROUP BY it is always 0.");
	if (IsA(node, Var) && ((Var *) node)->varattno == InvalidAttrNumber)
		query_refuse("a whole-row reference", NULL,
					 "Write count(*), or name the columns, as in ROW(a, b).");
	if (IsA(node, Var) && ((Var *) node)->varattno < 0)
		query_refuse(
			psprintf("system column \"%s\"",
					 NameStr(SystemAttributeDefinition(((Var *) node)->varattno)->attname)),
			"It says where or when a row is stored, which is not logged.",
			"Use an ordinary column.");
	return expression_tree_walker(node, check_references, context);
}

static void
check_columns(const Query *query)
{
	ListCell *cell;

	foreach (cell, query->targetList)
	{
		TargetEntry *column = lfirst_node(TargetEntry, cell);

		for (int i = 0; i < foreach_current_index(cell) && !column->resjunk; i++)
		{
			TargetEntry *other = list_nth_node(TargetEntry, query->targetList, i);

			if (!other->resjunk && strcmp(column->resname, other->resname) == 0)
				ereport(ERROR, (errcode(ERRCODE_DUPLICATE_COLUMN),
								errmsg("column \"%s\" specified more than once", column->resname),
								errhint("Give each column its own name with AS.")));
		}

		if (!column->resjunk || column->ressortgroupref != 0)
			CheckAttributeType(column->resjunk ? "GROUP BY" : column->resname,
							   exprType((Node *) column->expr),
							   exprCollation((Node *) column->expr), NIL, 0);
	}
}

/* Point into the view's query rather than into the call that passed it. */
static void
locate_error(void *sql)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(sql);
	}
}

/* Any single SELECT. */
Query *
query_analyze(const char *sql)
{
	ErrorContextCallback callback = {error_context_stack, locate_error, unconstify(char *, sql)};
	List *statements;
	RawStmt *statement;
	Query *query = NULL;

	error_context_stack = &callback;
	statements = raw_parser(sql, RAW_PARSE_DEFAULT);
	statement = list_length(statements) == 1 ? linitial_node(RawStmt, statements) : NULL;
	if (statement != NULL && IsA(statement->stmt, SelectStmt))
		query = parse_analyze_fixedparams(statement, sql, NULL, 0, NULL);
	error_context_stack = callback.previous;

	if (query == NULL || query->commandType != CMD_SELECT)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("query \"%s\" is not a single SELECT", sql),
						errhint("Pass one SELECT statement, without INTO.")));
	return query;
}

/* The query as a view would keep it: checked, and with its time zone pinned. */
Query *
query_parse(const char *sql)
{
	Query *query = query_analyze(sql);
	RangeTblEntry *source;

	check_clauses(query);
	source = check_from(query);
	query_tree_walker(query, check_references, NULL, 0);
	check_columns(query);

	query = query_pin_time_zone(query);
	query_check_immutable(query, source->relid);
	return query;
}
