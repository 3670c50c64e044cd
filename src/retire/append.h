/*
 * append.h
 *	  Adding groups to a history, and compacting the buckets in which they pile up.
 */
#ifndef FOLD_APPEND_H
#define FOLD_APPEND_H

#include "fold/groups.h"

extern void append_to_history(int view, GroupSet *groups);

#endif
