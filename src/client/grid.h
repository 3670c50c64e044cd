/*
 * grid.h
 *	  Laying out rows as aligned text.
 */
#ifndef FOLD_CLIENT_GRID_H
#define FOLD_CLIENT_GRID_H

#include <libpq-fe.h>

#include "client/terminal.h"

/* The lines that a grid takes beyond its rows. */
#define GRID_HEADING_LINES 2

extern void grid_append_text(Buffer *frame, const char *text, int width);
extern void grid_append(Buffer *frame, const Screen *screen, const PGresult *rows, int count,
						const PGresult *earlier);

#endif
