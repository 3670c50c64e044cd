/*
 * stale.h
 *	  Discarding saved plans for reasons that the server does not know of.
 */
#ifndef FOLD_STALE_H
#define FOLD_STALE_H

/* A plan has been made that rests on roles and functions as they are, or on the time zone too. */
extern void stale_watch(bool zone);

#endif
