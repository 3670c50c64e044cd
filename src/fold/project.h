/*
 * project.h
 *	  Filtering changed rows, and computing their columns.
 */
#ifndef FOLD_PROJECT_H
#define FOLD_PROJECT_H

#include "fold/rows.h"

typedef struct Projector Projector;

extern Projector *projector_create(List *vars, List *exprs, List *conditions, RowSink sink,
								   void *arg);
extern void projector_put(const Datum *values, const bool *nulls, int sign, void *arg);
extern void projector_end(Projector *projector);

#endif
