/*
 * coverage.h
 *	  How wide a prediction interval must be.
 */
#ifndef FOLD_COVERAGE_H
#define FOLD_COVERAGE_H

/*
 * The x for which Student's t lies between -x and x with probability "level", in (0, 1).  No
 * degrees of freedom stand for the normal distribution.
 */
extern double coverage_factor(double level, int freedom);

#endif
