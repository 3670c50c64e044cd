/*
 * exprs.h
 *	  Expression nodes that the server has no maker for.
 */
#ifndef FOLD_EXPRS_H
#define FOLD_EXPRS_H

#include "nodes/primnodes.h"

extern Expr *null_test(Expr *expr, NullTestType type);
extern Expr *null_unless(Expr *condition, Expr *value);

#endif
