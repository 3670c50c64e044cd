/*
 * join.c
 *	  The changes of a join, from those of its sides.
 *
 * Only the present rows L and R can be read, and the changes dL and dR.  The left side used to be
 * L - dL, so, with signs multiplied,
 *
 *	  d(L JOIN R) = dL JOIN R + (L - dL) JOIN dR
 *
 * A left join has LEFT JOIN in the first term, and a third for the rows of L - dL that have gained
 * their first match or lost their last.  Each term is a query of its own.  The planner is told how
 * many changes there are, and so looks up a few in an index but hashes many.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_clause.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "fold/join.h"
#include "fold/poll.h"
#include "fold/recompute.h"
#include "query/calls.h"
#include "query/exprs.h"

/* Columns that no input has.  They take a varno that no input has either. */
typedef enum Extra
{
	EXTRA_LEFT_SIGN = 1,
	EXTRA_RIGHT_SIGN,
	EXTRA_SERIAL,
	EXTRA_GAINED,
} Extra;

#define EXTRA_VARNO PG_INT32_MAX

typedef struct Side
{
	const Input *input;
	List *vars;
	SignedRows *changed;
	Expr *sign;
} Side;

typedef struct JoinWork
{
	const Changes *changes;
	const Input *input;
	Oid owner;
	QueryEnvironment *environment;
	Side left;
	Side right;
} JoinWork;

/* For the rows of a query whose last column is a sign. */
typedef struct Term
{
	int factor;
	RowSink sink;
	void *arg;
} Term;

static Expr *
extra(Extra column, Oid type)
{
	return (Expr *) makeVar(EXTRA_VARNO, column, type, -1, InvalidOid, 0);
}

static List *
with(List *list, void *last)
{
	return lappend(list_copy(list), last);
}

static Side
collect_side(const JoinWork *work, const Input *input, List *uses, Extra sign)
{
	Side side = {input, input_vars(input, uses), .sign = extra(sign, INT4OID)};

	side.changed = rows_create(side.vars);
	changes_of_input(work->changes, input, work->owner, side.vars, NIL, rows_add, side.changed);
	rows_cancel(side.changed);
	return side;
}

static Operand
present(const JoinWork *work, const Side *side)
{
	return (Operand){side->vars, input_select(side->input, work->owner, &work->changes->access,
											  side->vars, NIL)};
}

static Operand
changed(const JoinWork *work, const Side *side)
{
	return (Operand){with(side->vars, side->sign), rows_select(side->changed, work->environment)};
}

static void
receive_row(TupleTableSlot *slot, void *arg)
{
	Term *term = arg;
	int sign = DatumGetInt32(slot->tts_values[slot->tts_nvalid - 1]);

	fold_poll();
	term->sink(slot->tts_values, slot->tts_isnull, sign * term->factor, term->arg);
}

static void
run_term(const JoinWork *work, Query *query, int factor, RowSink sink, void *arg)
{
	Term term = {factor, sink, arg};

	recompute_run(query, work->changes->snapshot, work->environment, receive_row, &term);
}

/* Sets a row's last value to a number of its own, so that equal rows are not grouped together. */
static void
add_numbered(const Datum *values, const bool *nulls, int sign, void *arg)
{
	SignedRows *rows = arg;
	int serial = rows->desc->natts - 2;

	memcpy(rows->values, values, serial * sizeof(Datum));
	memcpy(rows->nulls, nulls, serial * sizeof(bool));
	rows->values[serial] = Int64GetDatum(rows_count(rows));
	rows_add(rows->values, rows->nulls, sign, rows);
}

/* The rows of L - dL that match a row of dR. */
static Side
collect_touched(const JoinWork *work)
{
	const Side *left = &work->left;
	Side touched = {.vars = with(left->vars, extra(EXTRA_SERIAL, INT8OID)), .sign = left->sign};
	Expr *one = (Expr *) constant_of(Int32GetDatum(1), INT4OID);

	touched.changed = rows_create(touched.vars);
	run_term(work,
			 select_exists(present(work, left), changed(work, &work->right), work->input->on, NULL,
						   false, with(left->vars, one)),
			 1, add_numbered, touched.changed);
	if (rows_count(left->changed) > 0)
		run_term(work,
				 select_exists(changed(work, left), changed(work, &work->right), work->input->on,
							   NULL, false, with(left->vars, left->sign)),
				 -1, add_numbered, touched.changed);
	return touched;
}

/* The touched rows, each with the number of matches that it has gained, unless that is 0. */
static Operand
count_gains(const JoinWork *work, const Side *touched)
{
	List *vars = with(touched->vars, touched->sign);
	Query *query = select_join(changed(work, touched), changed(work, &work->right), JOIN_INNER,
							   work->input->on, NIL, with(vars, work->right.sign));
	TargetEntry *serial =
		list_nth_node(TargetEntry, query->targetList, list_length(touched->vars) - 1);
	TargetEntry *gained = llast_node(TargetEntry, query->targetList);

	gained->expr =
		(Expr *) call_aggregate(F_SUM_INT4, list_make1(gained->expr), INT8OID, InvalidOid);
	query->groupClause = list_make1(select_order(serial, query->targetList, false));
	query->havingQual = (Node *) builtin_call(
		F_INT8NE, list_make2(copyObject(gained->expr), constant_of(0, INT8OID)));
	query->hasAggs = true;
	return (Operand){with(vars, extra(EXTRA_GAINED, INT8OID)), query};
}

static Node *
pad_with_nulls(Node *node, Side *right)
{
	Var *var = (Var *) node;

	if (node != NULL && IsA(node, Var) && bms_is_member(var->varno, right->input->varnos))
		return (Node *) makeNullConst(var->vartype, var->vartypmod, var->varcollid);
	return expression_tree_mutator(node, pad_with_nulls, right);
}

/*
 * A row that has lost matches is now padded if it has none.  One that has gained n was padded if it
 * has no more than n.  So there is no need to count them all.
 */
static void
correct_padding(JoinWork *work, List *exprs, List *conditions, RowSink sink, void *arg)
{
	Side touched = collect_touched(work);
	Expr *gained = extra(EXTRA_GAINED, INT8OID);
	Const *zero = constant_of(0, INT8OID);
	Expr *direction = builtin_call(F_BTINT8CMP, list_make2(zero, gained));
	List *vars = with(with(work->left.vars, touched.sign), gained);

	if (rows_count(touched.changed) > 0)
	{
		Query *flipped =
			select_exists(count_gains(work, &touched), present(work, &work->right), work->input->on,
						  builtin_call(F_INT8LARGER, list_make2(gained, zero)), true, vars);

		/* Only now is it safe to evaluate anything of a padded row. */
		flipped->limitOffset = (Node *) zero;
		run_term(work,
				 select_project((Operand){vars, flipped},
								(List *) pad_with_nulls((Node *) conditions, &work->right),
								with((List *) pad_with_nulls((Node *) exprs, &work->right),
									 builtin_call(F_INT4MUL, list_make2(touched.sign, direction)))),
				 1, sink, arg);
	}
	rows_destroy(touched.changed);
}

/* As changes_of_input, with the join's own filter among the conditions. */
void
join_changes(const Changes *changes, const Input *input, Oid owner, List *exprs, List *conditions,
			 RowSink sink, void *arg)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold join", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	List *uses = list_make3(exprs, conditions, input->on);
	JoinWork work = {changes, input, owner, create_queryEnv()};
	const Side *left = &work.left;
	const Side *right = &work.right;

	work.left = collect_side(&work, input->left, uses, EXTRA_LEFT_SIGN);
	work.right = collect_side(&work, input->right, uses, EXTRA_RIGHT_SIGN);

	if (rows_count(left->changed) > 0)
		run_term(&work,
				 select_join(changed(&work, left), present(&work, right),
							 input->kind == INPUT_JOIN ? JOIN_INNER : JOIN_LEFT, input->on,
							 conditions, with(exprs, left->sign)),
				 1, sink, arg);

	if (rows_count(right->changed) > 0)
	{
		run_term(&work,
				 select_join(present(&work, left), changed(&work, right), JOIN_INNER, input->on,
							 conditions, with(exprs, right->sign)),
				 1, sink, arg);
		if (rows_count(left->changed) > 0)
			run_term(&work,
					 select_join(
						 changed(&work, left), changed(&work, right), JOIN_INNER, input->on,
						 conditions,
						 with(exprs, builtin_call(F_INT4MUL, list_make2(left->sign, right->sign)))),
					 -1, sink, arg);
		if (input->kind == INPUT_LEFT_JOIN)
			correct_padding(&work, exprs, conditions, sink, arg);
	}

	rows_destroy(left->changed);
	rows_destroy(right->changed);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
