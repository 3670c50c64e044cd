/*
 * ruler.c
 *	  Bucket edges on a line of integers: numbers, days, or the microseconds of a wall clock.
 *
 * Any int64 may be a value, an origin or a shift.  The three are reduced to remainders before they
 * meet, so no sum of them can overflow.  Days and microseconds count from 2000-01-01.
 */
#include "postgres.h"

#include "utils/datetime.h"

#include "series/ruler.h"

/*
 * The Gregorian calendar repeats every 400 years.  The server is asked only about the cycle that
 * begins in 2000, because an edge can lie far outside the years that it handles.
 */
#define CYCLE_FIRST_YEAR 2000
#define MONTHS_PER_CYCLE 4800
#define DAYS_PER_CYCLE 146097

/* (a - b) modulo width, for a and b in [0, width). */
static inline int64
distance_after(int64 a, int64 b, int64 width)
{
	return a >= b ? a - b : a - b + width;
}

static int64
month_of_day(int64 day)
{
	int year;
	int month;
	int day_of_month;

	j2date(POSTGRES_EPOCH_JDATE + floor_mod(day, DAYS_PER_CYCLE), &year, &month, &day_of_month);
	return floor_div(day, DAYS_PER_CYCLE) * MONTHS_PER_CYCLE +
		   (year - CYCLE_FIRST_YEAR) * MONTHS_PER_YEAR + month - 1;
}

/* The given day of a month, or its last day if it has too few. */
static int64
day_in_month(int64 month, int day_of_month)
{
	int in_cycle = floor_mod(month, MONTHS_PER_CYCLE);
	int year = CYCLE_FIRST_YEAR + in_cycle / MONTHS_PER_YEAR;
	int in_year = in_cycle % MONTHS_PER_YEAR;
	int length = day_tab[isleap(year)][in_year];

	return floor_div(month, MONTHS_PER_CYCLE) * DAYS_PER_CYCLE +
		   date2j(year, in_year + 1, Min(day_of_month, length)) - POSTGRES_EPOCH_JDATE;
}

/* Edges at origin + shift + n * width. */
Ruler
ruler_fixed(int64 width, int64 origin, int64 shift)
{
	int64 shift_back = distance_after(0, floor_mod(shift, width), width);

	return (Ruler){
		.width = width,
		.phase = distance_after(floor_mod(origin, width), shift_back, width),
	};
}

/* Edges at origin + (shift_months + n * months) months + shift, added in that order. */
Ruler
ruler_monthly(int32 months, int64 origin, int32 shift_months, int64 shift, int64 units_per_day)
{
	int64 origin_day = floor_div(origin, units_per_day);
	int64 origin_month = month_of_day(origin_day);
	int64 lag_units = floor_mod(origin, units_per_day) + floor_mod(shift, units_per_day);

	return (Ruler){
		.monthly = true,
		.width = months,
		.phase = floor_mod(origin_month + shift_months, months),
		.units_per_day = units_per_day,
		.day_of_month = origin_day - day_in_month(origin_month, 1) + 1,
		.lag_days = floor_div(shift, units_per_day) + lag_units / units_per_day,
		.lag_units = lag_units % units_per_day,
	};
}

static int64
monthly_edge(const Ruler *ruler, int64 month)
{
	int64 day = day_in_month(month, ruler->day_of_month) + ruler->lag_days;
	int64 midnight;

	if (pg_mul_s64_overflow(day, ruler->units_per_day, &midnight))
		return day < 0 ? PG_INT64_MIN : PG_INT64_MAX;
	return saturating_add(midnight, ruler->lag_units);
}

static BucketSpan
monthly_span(const Ruler *ruler, int64 value)
{
	int64 day = floor_div(value, ruler->units_per_day) - ruler->lag_days;
	int64 month;

	if (floor_mod(value, ruler->units_per_day) < ruler->lag_units)
		day--;

	month = month_of_day(day);
	month -= floor_mod(month - ruler->phase, ruler->width);
	if (day_in_month(month, ruler->day_of_month) > day)
		month -= ruler->width;

	return (BucketSpan){monthly_edge(ruler, month), monthly_edge(ruler, month + ruler->width) - 1};
}

BucketSpan
ruler_span(const Ruler *ruler, int64 value)
{
	int64 past_edge;

	if (ruler->monthly)
		return monthly_span(ruler, value);

	past_edge = distance_after(floor_mod(value, ruler->width), ruler->phase, ruler->width);
	return (BucketSpan){saturating_add(value, -past_edge),
						saturating_add(value, ruler->width - 1 - past_edge)};
}
