/*
 * share.c
 *	  What a range of time holds of a track's area, or of a counter's increase.
 *
 * A link that crosses the range's edge is cut there, in exact arithmetic, so the shares of
 * adjoining ranges add up to that of the whole.  Nothing is assumed before the first point or
 * after the last.
 */
#include "c.h"

#include "state/rounding.h"
#include "types/share.h"

static Big *
big_of(uint128 value)
{
	return big_add(big_from_binary((uint64) value, 0), big_from_binary((uint64) (value >> 64), 64));
}

static uint64
distance(int64 from, int64 to)
{
	return (uint64) to - (uint64) from;
}

/* Add a / (b * 10^scale), using up b. */
static void
add_fraction(Share *share, const Big *a, Big *b, int scale)
{
	b = number_shift(b, scale);
	share->dividend = big_add(big_mul(share->dividend, b), big_mul(a, share->divisor));
	share->divisor = big_mul(share->divisor, b);
}

/* Add value * a / b, for a positive b, and an a that is positive unless the value is finite. */
static void
add_multiple(Share *share, const Number *value, const Big *a, Big *b)
{
	if (number_is_finite(value))
		add_fraction(share, big_mul(number_scaled(value, value->scale), a), b, value->scale);
	else
		share->special += number_nearest(value);
}

static void
add_stretch(Share *share, Link link, const Stretch *stretch)
{
	const NumberSum *sum = &stretch->sum;

	share->duration += distance(stretch->first.time, stretch->last.time);
	share->point = &stretch->last;
	share->special += number_sum_special(sum);
	add_fraction(share, number_sum_scaled(sum, sum->scale), big_of(link == LINK_LINEAR ? 2 : 1),
				 sum->scale);
	if (link == LINK_COUNTER)
	{
		add_multiple(share, &stretch->last.value, big_of(1), big_of(1));
		add_multiple(share, &stretch->first.value, big_from_int64(-1), big_of(1));
	}
}

static void
add_part_of_link(Share *share, Link link, const Point *earlier, const Point *later, int64 since,
				 int64 until)
{
	uint64 length = distance(earlier->time, later->time);
	Big *part;

	since = Max(since, earlier->time);
	until = Min(until, later->time);
	if (since >= until)
		return;
	share->duration += distance(since, until);
	part = big_of(distance(since, until));

	if (link == LINK_LOCF)
		add_multiple(share, &earlier->value, part, big_of(1));
	else if (link == LINK_LINEAR)
	{
		/* The height at the part's middle weighs each end by the distance to the other. */
		Big *behind =
			big_add(big_of(distance(earlier->time, since)), big_of(distance(earlier->time, until)));
		Big *ahead =
			big_add(big_of(distance(since, later->time)), big_of(distance(until, later->time)));

		add_multiple(share, &earlier->value, big_mul(part, ahead), big_from_binary(length, 1));
		add_multiple(share, &later->value, big_mul(part, behind), big_from_binary(length, 1));
	}
	else
	{
		/* The increase is spread evenly.  After a reset it is from zero. */
		add_multiple(share, &later->value, part, big_of(length));
		if (!is_reset(earlier, later))
			add_multiple(share, &earlier->value, big_sub(big_of(0), part), big_of(length));
	}
}

Share
share_of_range(const Track *own, int64 since, int64 until, const Track *previous, const Track *next)
{
	const Track *tracks[] = {previous, own, next};
	const Track *behind = NULL;
	Share share = {big_of(0), big_of(1)};

	if (own != NULL)
		add_stretch(&share, own->link, &own->whole);
	for (size_t i = 0; i < lengthof(tracks); i++)
	{
		if (tracks[i] == NULL)
			continue;
		if (behind != NULL)
			add_part_of_link(&share, behind->link, &behind->whole.last, &tracks[i]->whole.first,
							 since, until);
		behind = tracks[i];
	}
	return share;
}

double
share_scaled(const Share *share, uint128 factor, uint128 divisor)
{
	if (share->special != 0)
		return isnan(share->special) ? NAN : share->special;
	return round_quotient(big_mul(share->dividend, big_of(factor)),
						  big_mul(share->divisor, big_of(divisor)));
}

/* Over no time at all, it is the value at that instant. */
double
share_mean(const Share *share)
{
	if (share->duration == 0)
		return number_nearest(&share->point->value);
	return share_scaled(share, 1, share->duration);
}
