/*
 * filter.c
 *	  A subscriber's condition on rows.
 *
 * While decoding, only the catalogs can be read and nothing can be written, and a transaction must
 * give the same messages each time.  So a condition may call only immutable functions, and only the
 * server's and ours, since anybody can declare a function immutable.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "stream/filter.h"

#define PREFIX "SELECT WHERE "

struct Filter
{
	const char *sql;
	const char *relation;
	TupleDesc columns;
	List *literals; /* the strings in it, as A_Const */
	Bitmapset *read;
	ExprState *state;
	ExprContext *context;
};

static void
refuse(const char *what, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("filter cannot use %s", what),
					errhint("%s", hint)));
}

/* A position would otherwise be taken to be in the statement that the client sent. */
static void
locate_error(void *arg)
{
	const char *condition = ((Filter *) arg)->sql + strlen(PREFIX);
	int position = geterrposition() - (int) strlen(PREFIX);

	errposition(0);
	if (position > 0)
	{
		internalerrposition(position);
		internalerrquery(condition);
	}
	errcontext("stream filter \"%s\"", condition);
}

static bool
scan_syntax(Node *node, void *arg)
{
	Filter *filter = arg;

	if (node == NULL)
		return false;
	if (IsA(node, A_Const) && !((A_Const *) node)->isnull && IsA(&((A_Const *) node)->val, String))
		filter->literals = lappend(filter->literals, node);
	if (IsA(node, SubLink))
		refuse("a subquery", "Tables cannot be read while decoding. Use a list of values.");
	return raw_expression_tree_walker(node, scan_syntax, arg);
}

static Node *
parse_condition(Filter *filter)
{
	List *statements = raw_parser(filter->sql, RAW_PARSE_DEFAULT);
	SelectStmt *select = castNode(SelectStmt, linitial_node(RawStmt, statements)->stmt);
	Node *condition = select->whereClause;

	select->whereClause = NULL;
	if (list_length(statements) > 1 || !equal(select, makeNode(SelectStmt)))
		ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR), errmsg("filter is more than a condition"),
						errhint("Pass only what would follow WHERE.")));
	scan_syntax(condition, filter);
	return condition;
}

static Node *
resolve_column(ParseState *pstate, ColumnRef *reference)
{
	Filter *filter = pstate->p_ref_hook_state;

	for (int i = 0; i < filter->columns->natts && list_length(reference->fields) == 1; i++)
	{
		Form_pg_attribute column = TupleDescAttr(filter->columns, i);

		if (IsA(linitial(reference->fields), String) &&
			namestrcmp(&column->attname, strVal(linitial(reference->fields))) == 0)
		{
			filter->read = bms_add_member(filter->read, i);
			return (Node *) makeVar(1, column->attnum, column->atttypid, column->atttypmod,
									column->attcollation, 0);
		}
	}
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" of %s does not exist",
						   NameListToString(reference->fields), filter->relation),
					errhint("Name a column that the stream can carry, without qualifying it."),
					parser_errposition(pstate, reference->location)));
}

static bool
check_function(Oid function, void *arg)
{
	if (function >= FirstNormalObjectId &&
		get_func_namespace(function) != get_namespace_oid("fold", true))
		refuse(psprintf("user-defined function %s", format_procedure(function)),
			   "Only PostgreSQL's and pg_fold's functions are safe while decoding.");
	if (func_volatile(function) != PROVOLATILE_IMMUTABLE)
		refuse(psprintf("function %s, which is not immutable", format_procedure(function)),
			   "Compare a column with a constant of its own type, and name any time zone with "
			   "AT TIME ZONE.");
	return false;
}

/* The parser has already turned such a literal into the time at which it ran. */
static void
check_constant(const Const *constant, const Filter *filter)
{
	static const char *const words[] = {"now", "today", "tomorrow", "yesterday"};
	Oid element = get_element_type(constant->consttype);
	char category = TypeCategory(OidIsValid(element) ? element : constant->consttype);
	ListCell *cell;

	if (category != TYPCATEGORY_DATETIME && category != TYPCATEGORY_RANGE)
		return;
	foreach (cell, filter->literals)
	{
		const A_Const *literal = lfirst(cell);
		const char *text = literal->val.sval.sval;

		for (size_t i = 0; i < lengthof(words) && literal->location == constant->location; i++)
		{
			if (strstr(asc_tolower(text, strlen(text)), words[i]) != NULL)
				refuse(psprintf("the time '%s'", words[i]), "Write out a date or time.");
		}
	}
}

/* A citext would be compared as text, because its own operators are not on the search path. */
static void
check_relabel(const RelabelType *relabel)
{
	Oid type = getBaseType(exprType((Node *) relabel->arg));

	if (relabel->relabelformat == COERCE_IMPLICIT_CAST && type >= FirstNormalObjectId &&
		relabel->resulttype < FirstNormalObjectId)
		refuse(psprintf("the operators of type %s", format_type_be(type)),
			   "Cast the column to a built-in type.");
}

static bool
check_node(Node *node, void *filter)
{
	if (node == NULL)
		return false;
	if (IsA(node, Const))
		check_constant((Const *) node, filter);
	else if (IsA(node, RelabelType))
		check_relabel((RelabelType *) node);
	else if (IsA(node, CoerceToDomain))
		refuse("a cast to a domain", "Cast to its base type.");
	check_functions_in_node(node, check_function, NULL);
	return expression_tree_walker(node, check_node, filter);
}

/* The caller has pinned the settings. */
Filter *
filter_compile(const char *condition, TupleDesc columns, const char *relation)
{
	Filter *filter = palloc0(sizeof(Filter));
	ErrorContextCallback callback = {error_context_stack, locate_error, filter};
	ParseState *pstate = make_parsestate(NULL);
	Node *expr;

	filter->sql = psprintf(PREFIX "%s", condition);
	filter->relation = relation;
	filter->columns = columns;
	pstate->p_sourcetext = filter->sql;
	pstate->p_pre_columnref_hook = resolve_column;
	pstate->p_ref_hook_state = filter;

	error_context_stack = &callback;
	expr = transformWhereClause(pstate, parse_condition(filter), EXPR_KIND_WHERE, "filter");
	assign_expr_collations(pstate, expr);
	check_node(expr, filter);
	if (contain_mutable_functions(expr))
		refuse("a value that is not immutable", "Write out the value.");
	filter->state = ExecInitQual(make_ands_implicit(expression_planner((Expr *) expr)), NULL);
	error_context_stack = callback.previous;

	filter->context = CreateStandaloneExprContext();
	filter->context->ecxt_scantuple = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
	return filter;
}

bool
filter_reads(const Filter *filter, int column)
{
	return bms_is_member(column, filter->read);
}

bool
filter_passes(Filter *filter, const Datum *values, const bool *nulls)
{
	TupleTableSlot *slot = filter->context->ecxt_scantuple;

	ExecClearTuple(slot);
	memcpy(slot->tts_values, values, filter->columns->natts * sizeof(Datum));
	memcpy(slot->tts_isnull, nulls, filter->columns->natts * sizeof(bool));
	ExecStoreVirtualTuple(slot);
	return ExecQualAndReset(filter->state, filter->context);
}
