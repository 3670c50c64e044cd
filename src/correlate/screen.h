/*
 * screen.h
 *	  Ruling pairs out cheaply, and never wrongly, from a copy of the series with a byte a point.
 */
#ifndef FOLD_SCREEN_H
#define FOLD_SCREEN_H

#include "correlate/block.h"
#include "correlate/window.h"

/*
 * How well the product of two standard forms tells their correlation: exactly if both series are
 * complete, within screen_floor() if both are regular, and otherwise not at all.
 */
#define SERIES_COMPLETE 0x01
#define SERIES_REGULAR 0x02

typedef struct Screen Screen;

extern Screen *screen_create(const Window *window);

/* Those flags, for each series.  One that does not vary has neither. */
extern const uint8 *screen_flags(const Screen *screen);

/* The least product that two regular series with at least this correlation can have. */
extern double screen_floor(const Screen *screen, double min_corr);

/* Roughly the product of two standard forms. */
extern double screen_estimate(Screen *screen, int a, int b);

/* Strikes out pairs whose correlation cannot reach min_corr. */
extern void screen_block(Screen *screen, Block *block, double min_corr, bool absolute);

#endif
