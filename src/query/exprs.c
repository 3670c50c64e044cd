/*
 * exprs.c
 *	  Expression nodes that the server has no maker for.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "query/exprs.h"

Expr *
null_test(Expr *expr, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = copyObject(expr);
	test->nulltesttype = type;
	test->location = -1;
	return (Expr *) test;
}

/* The value is not evaluated unless the condition is true. */
Expr *
null_unless(Expr *condition, Expr *value)
{
	CaseWhen *when = makeNode(CaseWhen);
	CaseExpr *choice = makeNode(CaseExpr);

	when->expr = condition;
	when->result = value;
	when->location = choice->location = -1;
	choice->casetype = exprType((Node *) value);
	choice->args = list_make1(when);
	choice->defresult = (Expr *) makeNullConst(choice->casetype, -1, InvalidOid);
	return (Expr *) choice;
}
