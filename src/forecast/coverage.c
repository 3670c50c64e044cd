/*
 * coverage.c
 *	  How wide a prediction interval must be.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/float.h"

#include "forecast/coverage.h"

#define BISECTIONS 60

/*
 * The probability of lying within tan(angle) of zero, or for Student's t within sqrt(freedom) times
 * that.  The finite series are Abramowitz and Stegun's 26.7.3 and 26.7.4.
 */
static double
covered(double angle, int freedom)
{
	bool odd = freedom % 2 == 1;
	double cosine = cos(angle);
	double term = odd ? cosine : 1;
	double sum = 0;

	if (freedom == 0)
		return erf(tan(angle) / sqrt(2));

	for (int power = odd ? 1 : 0; power < freedom && term > sum * 1e-20; power += 2)
	{
		sum += term;
		term *= cosine * cosine * (power + 1) / (power + 2);
	}
	return odd ? (angle + sin(angle) * sum) * 2 / M_PI : sin(angle) * sum;
}

double
coverage_factor(double level, int freedom)
{
	double low = 0;
	double high = M_PI / 2;

	for (int i = 0; i < BISECTIONS; i++)
	{
		double middle = (low + high) / 2;

		CHECK_FOR_INTERRUPTS();
		if (covered(middle, freedom) < level)
			low = middle;
		else
			high = middle;
	}
	return tan(high) * sqrt(Max(freedom, 1));
}
