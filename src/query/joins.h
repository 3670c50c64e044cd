/*
 * joins.h
 *	  Arranging inputs and conditions into a tree of joins.
 */
#ifndef FOLD_JOINS_H
#define FOLD_JOINS_H

#include "query/input.h"

extern Input *joins_inner(List *inputs, List *conditions);
extern Input *joins_left(Input *left, Input *right, List *on);

#endif
