/*
 * grids.h
 *	  Finding the series that may be close to one, without looking at the others.
 */
#ifndef FOLD_GRIDS_H
#define FOLD_GRIDS_H

#include "correlate/screen.h"

typedef struct Grids Grids;

/* Of some regular series.  NULL if it would be as quick to screen every pair. */
extern Grids *grids_create(const Window *window, Screen *screen, int *regular, int count,
						   double min_corr, bool absolute);

/* Fills a block with more candidates, or returns false.  No pair comes twice. */
extern bool grids_next_block(Grids *grids, Block *block);

#endif
