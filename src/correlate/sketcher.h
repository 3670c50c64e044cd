/*
 * sketcher.h
 *	  The signs of many random projections of series, for several series at a time.
 */
#ifndef FOLD_SKETCHER_H
#define FOLD_SKETCHER_H

#include "correlate/vector.h"
#include "correlate/window.h"

typedef struct Sketcher Sketcher;

extern Sketcher *sketcher_create(const Window *window, int nsigns, uint64 seed);

/*
 * Of up to FLOAT_LANES series that vary, one in each lane: -1 where a projection is negative, and
 * otherwise 0.  They are good until the next call.
 */
extern const Int32s *sketcher_signs(Sketcher *sketcher, const int *series, int count);

#endif
