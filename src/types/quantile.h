/*
 * quantile.h
 *	  The aggregates fold.median and fold.quantile.
 */
#ifndef FOLD_QUANTILE_H
#define FOLD_QUANTILE_H

/* Raises an error unless q is between 0 and 1. */
extern void quantile_check(double q);

#endif
