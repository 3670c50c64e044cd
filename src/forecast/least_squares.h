/*
 * least_squares.h
 *	  Minimizing a sum of squares over a few bounded unknowns.
 */
#ifndef FOLD_LEAST_SQUARES_H
#define FOLD_LEAST_SQUARES_H

#define MAX_UNKNOWNS 32

typedef struct Unknown
{
	double *value; /* where the residual function reads it */
	double low;
	double high;
	double scale; /* a large change of it */
} Unknown;

typedef struct LeastSquares
{
	int nunknowns;
	Unknown unknowns[MAX_UNKNOWNS];
	int nresiduals;

	/* False if the unknowns' values make no model. */
	bool (*residuals)(void *argument, double *residuals);
	void *argument;
} LeastSquares;

/*
 * Move the unknowns from their present values to a local minimum, and return the sum of squares
 * there.  That is infinite if they make no model to begin with.
 */
extern double least_squares_solve(const LeastSquares *problem);

static inline void
least_squares_add(LeastSquares *problem, Unknown unknown)
{
	Assert(problem->nunknowns < MAX_UNKNOWNS);
	problem->unknowns[problem->nunknowns++] = unknown;
}

#endif
