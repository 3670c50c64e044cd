/*
 * drain.h
 *	  A table's log in, changes of groups out.
 */
#ifndef FOLD_DRAIN_H
#define FOLD_DRAIN_H

#include "fold/delta.h"

extern DeltaTotals drain_log(const Changes *changes, GroupSet *set);

#endif
