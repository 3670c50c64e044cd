/*
 * window.c
 *	  Pearson's correlation, from the points.
 *
 * Deviations are taken from a mean that was found first, and corrected for its rounding, so a large
 * offset costs no digits.  The points stay as they were read: which of them count depends on the
 * other series, and an outlier that is left out must not have blurred the rest.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "correlate/vector.h"
#include "correlate/window.h"

/* A correlation this near to 1 is 1, as far as rounding lets us tell. */
#define ROUNDING 1e-14

/* A smaller sum of squares may have lost digits by underflow. */
#define MIN_SQUARES 1e-200

/* After so many, the processor sees for itself what comes next. */
#define PREFETCHED_POINTS 256

/* Of two series, over the times at which both have a point.  Sums are of deviations. */
typedef struct SharedSums
{
	int count;
	double center_x; /* as in Profile */
	double excess_x;
	double xx; /* 0 if x does not vary */
	double yy;
	double xy;
} SharedSums;

/* The values from the ith on, and NaN in any lanes beyond the end. */
static pg_attribute_always_inline void
load_lanes(Doubles *lanes, const Profile *series, int i, int width)
{
	if (likely(i + DOUBLE_LANES <= width))
		*lanes = doubles_at(series->values + i);
	else
		*lanes = (Doubles){series->values[i], i + 1 < width ? series->values[i + 1] : NAN,
						   i + 2 < width ? series->values[i + 2] : NAN, NAN};
	*lanes *= series->unit;
}

static double
corrected_squares(double squares, double sum, int count)
{
	double corrected = squares - sum * sum / count;

	return corrected > squares * ROUNDING ? corrected : 0;
}

VECTORIZED static SharedSums
sum_shared(const Profile *a, const Profile *b, int width)
{
	SharedSums sums = {0};
	Int64s count = {0};
	Doubles sum_x = {0}, sum_y = {0}, xx = {0}, yy = {0}, xy = {0};
	Doubles x = {0}, y = {0};
	double center_y;

	/* Values in their unit are below 1, so only a NaN fails the comparison. */
	for (int i = 0; i < width; i += DOUBLE_LANES)
	{
		Int64s both;

		load_lanes(&x, a, i, width);
		load_lanes(&y, b, i, width);
		both = (Int64s) (x + y <= 2);
		count -= both;
		sum_x += doubles_where(both, x);
		sum_y += doubles_where(both, y);
	}
	sums.count = (int) sum_of_lanes(count);
	if (sums.count == 0)
		return sums;
	sums.center_x = sum_of_lanes(sum_x) / sums.count;
	center_y = sum_of_lanes(sum_y) / sums.count;

	sum_x = sum_y = (Doubles){0};
	for (int i = 0; i < width; i += DOUBLE_LANES)
	{
		Int64s both;

		load_lanes(&x, a, i, width);
		load_lanes(&y, b, i, width);
		both = (Int64s) (x + y <= 2);
		x = doubles_where(both, x - sums.center_x);
		y = doubles_where(both, y - center_y);
		sum_x += x;
		sum_y += y;
		xx += x * x;
		yy += y * y;
		xy += x * y;
	}
	sums.excess_x = sum_of_lanes(sum_x) / sums.count;
	sums.xx = corrected_squares(sum_of_lanes(xx), sum_of_lanes(sum_x), sums.count);
	sums.yy = corrected_squares(sum_of_lanes(yy), sum_of_lanes(sum_y), sums.count);
	sums.xy = sum_of_lanes(xy) - sums.excess_x * sum_of_lanes(sum_y);
	return sums;
}

/* SharedSums.xy, in one pass, for two series that miss nothing. */
VECTORIZED static double
sum_complete(const Profile *a, const Profile *b, int width)
{
	Doubles even = {0}, odd = {0};
	double sum;
	int i;

#define product(x, y) (((x) *a->unit - a->center) * ((y) *b->unit - b->center))
	for (i = 0; i + 2 * DOUBLE_LANES <= width; i += 2 * DOUBLE_LANES)
	{
		even += product(doubles_at(a->values + i), doubles_at(b->values + i));
		odd += product(doubles_at(a->values + i + DOUBLE_LANES),
					   doubles_at(b->values + i + DOUBLE_LANES));
	}
	for (sum = sum_of_lanes(even + odd); i < width; i++)
		sum += product(a->values[i], b->values[i]);
#undef product
	return sum - a->excess * b->excess * width;
}

static double
unit_for(double magnitude)
{
	int exponent;

	(void) frexp(magnitude, &exponent);
	return ldexp(1, -Max(exponent, -1000));
}

/* For sum_shared(): a series in the unit of its points at the times that another has. */
static Profile
rescaled(const Profile *series, const Profile *other, int width)
{
	double magnitude = 0;

	for (int i = 0; i < width; i++)
	{
		if (!isnan(other->values[i]))
			magnitude = Max(fabs(series->values[i]), magnitude);
	}
	return (Profile){.values = series->values, .unit = unit_for(magnitude)};
}

static Profile
profile_of(const double *values, int width)
{
	Profile profile = {.values = values, .unit = 1};
	double low = INFINITY;
	double high = -INFINITY;
	SharedSums sums;

	for (int i = 0; i < width; i++)
	{
		low = Min(values[i], low);
		high = Max(values[i], high);
	}
	if (low > high)
		return profile;

	profile.unit = unit_for(Max(-low, high));
	sums = sum_shared(&profile, &profile, width);
	profile.count = sums.count;
	profile.center = sums.center_x;
	profile.excess = sums.excess_x;
	if (low < high && sums.xx > 0)
	{
		low = low * profile.unit - profile.center - profile.excess;
		high = high * profile.unit - profile.center - profile.excess;
		profile.scale = 1 / sqrt(sums.xx);
		profile.peak = Max(-low, high) * profile.scale;
	}
	return profile;
}

Window *
window_create(const Points *points, int first, int end)
{
	Window *window = palloc(sizeof(Window));

	window->nseries = points->nseries;
	window->width = end - first;
	window->profiles = palloc(points->nseries * sizeof(Profile));
	for (int s = 0; s < points->nseries; s++)
	{
		CHECK_FOR_INTERRUPTS();
		window->profiles[s] = profile_of(points->series[s].values + first, window->width);
	}
	return window;
}

Pair
window_compare(const Window *window, int a, int b)
{
	/* In one order, so that a pair has the same bits from either side. */
	const Profile *x = &window->profiles[Min(a, b)];
	const Profile *y = &window->profiles[Max(a, b)];
	Pair pair = {a, b, window->width, NAN};

	if (x->count < window->width || y->count < window->width)
	{
		SharedSums sums = sum_shared(x, y, window->width);

		/* A series may have its unit from a huge value that is left out. */
		if (unlikely(sums.count > 1 && Min(sums.xx, sums.yy) < MIN_SQUARES))
		{
			Profile shared_x = rescaled(x, y, window->width);
			Profile shared_y = rescaled(y, x, window->width);

			sums = sum_shared(&shared_x, &shared_y, window->width);
		}
		pair.count = sums.count;
		if (sums.xx > 0 && sums.yy > 0)
			pair.corr = sums.xy / (sqrt(sums.xx) * sqrt(sums.yy));
	}
	else if (x->scale > 0 && y->scale > 0)
		pair.corr = sum_complete(x, y, window->width) * x->scale * y->scale;

	if (fabs(pair.corr) > 1 - ROUNDING)
		pair.corr = copysign(1, pair.corr);
	return pair;
}

void
window_prefetch(const Window *window, int next, int after_next)
{
	__builtin_prefetch(&window->profiles[after_next]);
	for (int i = 0; i < Min(window->width, PREFETCHED_POINTS); i += 8)
		__builtin_prefetch(window->profiles[next].values + i);
}

VECTORIZED static void
standardize(Profile series, int width, float *form)
{
	for (int i = 0; i < width; i++)
	{
		float z = (float) ((series.values[i] * series.unit - series.center - series.excess) *
						   series.scale);

		form[i] = isnan(z) ? 0 : z;
	}
}

void
window_standardize(const Window *window, int series, float *form)
{
	standardize(window->profiles[series], window->width, form);
}
