/*
 * least_squares.c
 *	  Minimizing a sum of squares over a few bounded unknowns.
 *
 * This is Levenberg's method, with derivatives by finite differences.  An unknown that presses
 * against a bound is held there for the step.  Changes are measured in each unknown's own scale.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "forecast/least_squares.h"

#define MAX_ITERATIONS 100
#define DIFFERENCE 1e-7
#define TOLERANCE 1e-3 /* the least gain worth another step, in mean squares */
#define MIN_GAIN 1e-7  /* and as a share of the cost, however many residuals there are */
#define FIRST_DAMPING 0.1
#define MIN_DAMPING 1e-12
#define MAX_DAMPING 1e10

typedef struct Solver
{
	const LeastSquares *problem;
	double cost;
	double damping;
	double *residuals;
	double *trial; /* the residuals elsewhere */

	/* The linear model, in the unknowns that can move: J, J'r and the lower triangle of J'J. */
	int nfree;
	const Unknown *free[MAX_UNKNOWNS];
	double *jacobian;
	double gradient[MAX_UNKNOWNS];
	double curvature[MAX_UNKNOWNS][MAX_UNKNOWNS];
} Solver;

static double
dot(const double *a, const double *b, int length)
{
	double sum = 0;

	for (int i = 0; i < length; i++)
		sum += a[i] * b[i];
	return sum;
}

static double
evaluate(const LeastSquares *problem, double *residuals)
{
	double cost;

	CHECK_FOR_INTERRUPTS();
	if (!problem->residuals(problem->argument, residuals))
		return INFINITY;
	cost = dot(residuals, residuals, problem->nresiduals);
	return isfinite(cost) ? cost : INFINITY;
}

static bool
differentiate(const Solver *solver, const Unknown *unknown, double *column)
{
	double value = *unknown->value;
	double change = value + DIFFERENCE * unknown->scale > unknown->high ? -DIFFERENCE : DIFFERENCE;
	double cost;

	*unknown->value += change * unknown->scale;
	cost = evaluate(solver->problem, column);
	*unknown->value = value;
	if (isinf(cost))
		return false;

	for (int i = 0; i < solver->problem->nresiduals; i++)
		column[i] = (column[i] - solver->residuals[i]) / change;
	return true;
}

static void
linearize(Solver *solver)
{
	int length = solver->problem->nresiduals;

	solver->nfree = 0;
	for (int u = 0; u < solver->problem->nunknowns; u++)
	{
		const Unknown *unknown = &solver->problem->unknowns[u];
		int i = solver->nfree;
		double *column = solver->jacobian + (Size) i * length;

		if (!differentiate(solver, unknown, column))
			continue;
		solver->gradient[i] = dot(column, solver->residuals, length);
		if (solver->gradient[i] > 0 ? *unknown->value <= unknown->low
									: *unknown->value >= unknown->high)
			continue;

		for (int j = 0; j <= i; j++)
			solver->curvature[i][j] = dot(column, solver->jacobian + (Size) j * length, length);
		solver->free[solver->nfree++] = unknown;
	}
}

/* Solve the damped normal equations by Cholesky's factors.  False if rounding prevents that. */
static bool
find_step(const Solver *solver, double *step)
{
	double factor[MAX_UNKNOWNS][MAX_UNKNOWNS];

	for (int i = 0; i < solver->nfree; i++)
	{
		double pivot;

		for (int j = 0; j < i; j++)
			factor[i][j] = (solver->curvature[i][j] - dot(factor[i], factor[j], j)) / factor[j][j];
		pivot =
			solver->curvature[i][i] + solver->damping * solver->cost - dot(factor[i], factor[i], i);
		if (!(pivot > 0))
			return false;
		factor[i][i] = sqrt(pivot);
		step[i] = (-solver->gradient[i] - dot(factor[i], step, i)) / factor[i][i];
	}
	for (int i = solver->nfree - 1; i >= 0; i--)
	{
		step[i] /= factor[i][i];
		for (int j = 0; j < i; j++)
			step[j] -= factor[i][j] * step[i];
	}
	return true;
}

/* Take the step if it lowers the cost. */
static bool
try_step(Solver *solver)
{
	int nfree = solver->nfree;
	double step[MAX_UNKNOWNS] = {0};
	double before[MAX_UNKNOWNS];
	double promised = 0;
	double cost;

	if (!find_step(solver, step))
		return false;

	for (int i = 0; i < nfree; i++)
	{
		const Unknown *unknown = solver->free[i];

		before[i] = *unknown->value;
		*unknown->value =
			fmin(fmax(before[i] + step[i] * unknown->scale, unknown->low), unknown->high);
		step[i] = (*unknown->value - before[i]) / unknown->scale;
		promised -= step[i] * (2 * solver->gradient[i] + 2 * dot(solver->curvature[i], step, i) +
							   solver->curvature[i][i] * step[i]);
	}

	cost = evaluate(solver->problem, solver->trial);
	if (cost >= solver->cost)
	{
		for (int i = 0; i < nfree; i++)
			*solver->free[i]->value = before[i];
		return false;
	}

	/* Trust the linear model as far as it has kept its promise. */
	if (solver->cost - cost > 0.75 * promised)
		solver->damping = fmax(solver->damping / 8, MIN_DAMPING);
	else if (solver->cost - cost < 0.25 * promised)
		solver->damping *= 4;
	solver->cost = cost;
	memcpy(solver->residuals, solver->trial, solver->problem->nresiduals * sizeof(double));
	return true;
}

double
least_squares_solve(const LeastSquares *problem)
{
	Size length = problem->nresiduals;
	Solver solver = {.problem = problem, .damping = FIRST_DAMPING};

	solver.residuals = palloc((2 + problem->nunknowns) * length * sizeof(double));
	solver.trial = solver.residuals + length;
	solver.jacobian = solver.trial + length;
	solver.cost = evaluate(problem, solver.residuals);

	for (int i = 0; i < MAX_ITERATIONS && solver.cost > 0 && isfinite(solver.cost); i++)
	{
		double before = solver.cost;

		linearize(&solver);
		while (solver.nfree > 0 && solver.damping < MAX_DAMPING && !try_step(&solver))
			solver.damping *= 8;
		if (before - solver.cost <= before * fmax(TOLERANCE / problem->nresiduals, MIN_GAIN))
			break;
	}
	pfree(solver.residuals);
	return solver.cost;
}
