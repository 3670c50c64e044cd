/*
 * joins.c
 *	  Arranging inputs and conditions into a tree of joins.
 *
 * The changes of each join are computed in full before those of the next, so it matters that no
 * join is a needless cross product.  Conditions therefore sink as far as they can, and inner joins
 * are put in an order in which each input has a condition that ties it to those before it.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "query/joins.h"

static Bitmapset *
varnos_in(Node *expr)
{
	Bitmapset *varnos = NULL;
	ListCell *cell;

	foreach (cell, pull_var_clause(expr, 0))
		varnos = bms_add_member(varnos, lfirst_node(Var, cell)->varno);
	return varnos;
}

static void
sink_condition(Input *input, Node *condition)
{
	Bitmapset *varnos = varnos_in(condition);

	if (input->left != NULL && bms_is_subset(varnos, input->left->varnos))
		sink_condition(input->left, condition);
	else if (input->kind == INPUT_JOIN && bms_is_subset(varnos, input->right->varnos))
		sink_condition(input->right, condition);
	else if (input->kind == INPUT_JOIN)
		input->on = lappend(input->on, condition);
	else
		input->filter = lappend(input->filter, condition);
}

static Input *
make_join(InputKind kind, Input *left, Input *right)
{
	Input *join = input_create(kind, bms_union(left->varnos, right->varnos));

	join->left = left;
	join->right = right;
	return join;
}

static bool
are_tied(const Input *left, const Input *right, List *conditions)
{
	ListCell *cell;

	foreach (cell, conditions)
	{
		Bitmapset *varnos = varnos_in(lfirst(cell));

		if (bms_overlap(varnos, left->varnos) && bms_overlap(varnos, right->varnos) &&
			bms_is_subset(varnos, bms_union(left->varnos, right->varnos)))
			return true;
	}
	return false;
}

Input *
joins_inner(List *inputs, List *conditions)
{
	Input *joined = linitial(inputs);
	List *rest = list_copy_tail(inputs, 1);
	ListCell *cell;

	while (rest != NIL)
	{
		Input *next = linitial(rest);

		foreach (cell, rest)
		{
			if (are_tied(joined, lfirst(cell), conditions))
			{
				next = lfirst(cell);
				break;
			}
		}
		joined = make_join(INPUT_JOIN, joined, next);
		rest = list_delete_ptr(rest, next);
	}
	foreach (cell, conditions)
		sink_condition(joined, lfirst(cell));
	return joined;
}

Input *
joins_left(Input *left, Input *right, List *on)
{
	Input *join = make_join(INPUT_LEFT_JOIN, left, right);
	ListCell *cell;

	foreach (cell, on)
	{
		if (bms_is_subset(varnos_in(lfirst(cell)), right->varnos))
			sink_condition(right, lfirst(cell));
		else
			join->on = lappend(join->on, lfirst(cell));
	}
	return join;
}
