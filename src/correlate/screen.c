/*
 * screen.c
 *	  Bounds on correlations, from standard forms that are rounded to bytes.
 *
 * Two things part the product of the bytes from the correlation.  One is the rounding, whose length
 * is known for each series.  The other is gaps: a correlation leaves out the points of each series
 * that the other lacks, and those may be its largest.  So a series is "regular" if it has few gaps,
 * and would lose little by that many of its largest points.  README.md derives the bound.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "correlate/screen.h"
#include "correlate/vector.h"

/* Rows are padded with zeroes to a whole number of vectors. */
#define ROW_ALIGNMENT 32

/* Rows no longer than this, plus their rounding, have products that fit an int32. */
#define MAX_LENGTH 30000

/* More than single precision can move a product. */
#define FLOAT_SLACK 1e-5F

/* No regular series lacks more of the times, or can lose more of its variance. */
#define MAX_GAP_SHARE 0.125
#define MAX_LOSS 0.4

/* It is cheaper to compare this many series with all the others than to loosen every bound. */
#define SPARED_SERIES 32

#define PREFETCH_DISTANCE 8

typedef struct Rounding
{
	float step;	 /* what a byte of 1 stands for */
	float error; /* the length of what was rounded off */
} Rounding;

struct Screen
{
	int stride;
	int8 *bytes;
	Rounding *roundings;
	uint8 *flags;
	int16 *probe; /* one row, widened, which suits the processor's multiply-and-add */
	double loss;  /* the most variance that a regular series has at another's gaps */
	double drift; /* the most that leaving those out moves its mean, as a share of that variance */
};

static inline int8 *
row_of(const Screen *screen, int series)
{
	return screen->bytes + (Size) series * screen->stride;
}

VECTORIZED static Rounding
round_form(const float *restrict form, int stride, double peak, int8 *restrict row)
{
	float steps = (float) Min(PG_INT8_MAX / peak, MAX_LENGTH);
	float squares[FLOAT_LANES] = {0};
	double total = 0;

	/* The bias makes truncation round to nearest. */
	for (int i = 0; i < stride; i++)
		row[i] = (int8) ((int) (form[i] * steps + 128.5F) - 128);

	for (int i = 0; i < stride; i += FLOAT_LANES)
	{
		for (int lane = 0; lane < FLOAT_LANES; lane++)
		{
			float rest = form[i + lane] * steps - (float) row[i + lane];

			squares[lane] += rest * rest;
		}
	}
	for (int lane = 0; lane < FLOAT_LANES; lane++)
		total += squares[lane];

	/* A long sum of floats may fall a little short. */
	return (Rounding){1 / steps, (float) (1.03 * sqrt(total) / steps) + FLOAT_SLACK};
}

/* At least the share of a series' variance that lies in its "count" largest points. */
static double
greatest_loss(const Screen *screen, int series, int count)
{
	const int8 *row = row_of(screen, series);
	int sizes[PG_INT8_MAX + 1] = {0};
	double loss = 0;

	for (int i = 0; i < screen->stride; i++)
		sizes[abs(row[i])]++;
	for (int size = PG_INT8_MAX; count > 0; size--)
	{
		double bound = (size + 0.501) * screen->roundings[series].step;
		int taken = Min(count, sizes[size]);

		loss += taken * bound * bound;
		count -= taken;
	}
	return loss;
}

/*
 * Clear SERIES_REGULAR for the series whose measure is above the limit, and for the worst few of
 * the rest.  Returns the greatest measure that remains.
 */
static double
spare_worst(Screen *screen, const double *measures, int nseries, double limit)
{
	double worst[SPARED_SERIES + 1] = {0}; /* descending */

	for (int s = 0; s < nseries; s++)
	{
		int place = SPARED_SERIES;

		if (!(screen->flags[s] & SERIES_REGULAR) || measures[s] > limit ||
			measures[s] <= worst[place])
			continue;
		for (; place > 0 && worst[place - 1] < measures[s]; place--)
			worst[place] = worst[place - 1];
		worst[place] = measures[s];
	}
	for (int s = 0; s < nseries; s++)
	{
		if (measures[s] > worst[SPARED_SERIES])
			screen->flags[s] &= ~SERIES_REGULAR;
	}
	return worst[SPARED_SERIES];
}

static void
allow_for_gaps(Screen *screen, const Window *window)
{
	double *measures = palloc(window->nseries * sizeof(double));
	int gaps;

	for (int s = 0; s < window->nseries; s++)
		measures[s] = window->width - window->profiles[s].count;
	gaps = (int) spare_worst(screen, measures, window->nseries, MAX_GAP_SHARE * window->width);

	if (gaps > 0)
	{
		for (int s = 0; s < window->nseries; s++)
		{
			CHECK_FOR_INTERRUPTS();
			measures[s] = greatest_loss(screen, s, gaps);
		}
		screen->loss = spare_worst(screen, measures, window->nseries, MAX_LOSS);
		screen->drift = screen->loss * gaps / (window->width - 2 * gaps);
	}
	pfree(measures);
}

Screen *
screen_create(const Window *window)
{
	Screen *screen = palloc0(sizeof(Screen));
	int stride = (int) TYPEALIGN(ROW_ALIGNMENT, window->width);
	float *form = palloc0(stride * sizeof(float));

	screen->stride = stride;
	screen->bytes = allocate_aligned((Size) window->nseries * stride);
	screen->roundings = palloc0(window->nseries * sizeof(Rounding));
	screen->flags = palloc0(window->nseries);
	screen->probe = palloc(stride * sizeof(int16));
	for (int s = 0; s < window->nseries; s++)
	{
		const Profile *profile = &window->profiles[s];

		CHECK_FOR_INTERRUPTS();
		if (!window_varies(window, s))
			continue;
		window_standardize(window, s, form);
		screen->roundings[s] = round_form(form, stride, profile->peak, row_of(screen, s));
		screen->flags[s] = SERIES_REGULAR | (profile->count == window->width ? SERIES_COMPLETE : 0);
	}
	pfree(form);
	allow_for_gaps(screen, window);
	return screen;
}

const uint8 *
screen_flags(const Screen *screen)
{
	return screen->flags;
}

double
screen_floor(const Screen *screen, double min_corr)
{
	return Min(min_corr, min_corr * (1 - screen->loss - screen->drift)) - screen->drift;
}

static pg_attribute_always_inline void
load_probe(Screen *screen, int series)
{
	const int8 *restrict row = row_of(screen, series);
	int16 *restrict probe = screen->probe;

	for (int i = 0, stride = screen->stride; i < stride; i++)
		probe[i] = (int16) row[i];
}

/* In steps of the probe's series. */
static pg_attribute_always_inline float
product_with_probe(const Screen *screen, int series)
{
	const int8 *row = row_of(screen, series);
	int stride = screen->stride & -ROW_ALIGNMENT; /* tells the compiler that there is no tail */
	int32 sum = 0;

	for (int i = 0; i < stride; i++)
		sum += screen->probe[i] * (int16) row[i];
	return (float) sum * screen->roundings[series].step;
}

double
screen_estimate(Screen *screen, int a, int b)
{
	load_probe(screen, a);
	return product_with_probe(screen, b) * screen->roundings[a].step;
}

VECTORIZED static void
screen_visits(Screen *screen, Block *block, const float *floors, bool absolute)
{
	for (int i = 0; i < block->nvisits; i++)
	{
		Visit *visit = &block->visits[i];
		int ahead = block_visitor_ahead(block, i, PREFETCH_DISTANCE);
		Rounding own = screen->roundings[visit->visitor];
		uint8 flags = screen->flags[visit->visitor];
		uint64 possible = 0;

		CHECK_FOR_INTERRUPTS();
		__builtin_prefetch(&screen->roundings[ahead]);
		for (int line = 0; line < Min(screen->stride, 256); line += 64)
			__builtin_prefetch(row_of(screen, ahead) + line);

		load_probe(screen, visit->visitor);
		for (uint64 hosts = visit->hosts; hosts != 0;)
		{
			int place = take_host(&hosts);
			int host = block->hosts[place];
			float product = product_with_probe(screen, host) * own.step;

			product = absolute ? fabsf(product) : product;
			product += own.error + (1 + own.error) * screen->roundings[host].error;
			possible |= (uint64) (product >= floors[flags & screen->flags[host]]) << place;
		}
		visit->hosts = possible;
	}
}

void
screen_block(Screen *screen, Block *block, double min_corr, bool absolute)
{
	const float floors[] = {
		[0] = -INFINITY,
		[SERIES_COMPLETE] = (float) min_corr,
		[SERIES_REGULAR] = (float) screen_floor(screen, min_corr),
		[SERIES_COMPLETE | SERIES_REGULAR] = (float) min_corr,
	};

	screen_visits(screen, block, floors, absolute);
	block_drop_empty_visits(block);
}
