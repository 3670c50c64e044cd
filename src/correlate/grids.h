/*
 * grids.h
 *	  Finding the series that may be close to one, without looking at the others.
 */
#ifndef FOLD_GRIDS_H
#define FOLD_GRIDS_H

#include "correlate/screen.h"

typedef struct Grids Grids;

/* Of the regular series.  NULL if it would be as quick to screen every pair. */
extern Grids *grids_create(const Window *window, Screen *screen, double min_corr, bool absolute);

/* Lists the candidates among the regular series after "a", and returns how many.  Once for each. */
extern int grids_candidates(Grids *grids, int a, int *candidates);

#endif
