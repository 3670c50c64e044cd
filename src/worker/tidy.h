/*
 * tidy.h
 *	  Vacuuming a source's log and stores.
 */
#ifndef FOLD_TIDY_H
#define FOLD_TIDY_H

extern void tidy_source(int log, bool shrink);

#endif
