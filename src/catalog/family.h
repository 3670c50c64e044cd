/*
 * family.h
 *	  Tables and views that have to be folded together.
 */
#ifndef FOLD_FAMILY_H
#define FOLD_FAMILY_H

#include "nodes/pg_list.h"

typedef struct Family
{
	List *logs;	 /* ascending */
	List *views; /* each after those that it reads */
} Family;

extern Family family_of_log(int log);
extern Family family_of_view(int view);
extern Family family_below(int view);

#endif
