/*
 * specials.c
 *	  Counts of the values that have no place in a sum.
 */
#include "c.h"

#include "state/specials.h"

void
specials_add(Specials **specials, Special which, int64 count, Arena arena)
{
	if (*specials == NULL)
		*specials = memset(seam_alloc(arena, sizeof(Specials)), 0, sizeof(Specials));
	(*specials)->counts[which] = count_add((*specials)->counts[which], count, 1);
}

void
specials_merge(Specials **specials, const Specials *other, Arena arena)
{
	if (other == NULL)
		return;

	for (int which = 0; which < NUM_SPECIALS; which++)
		specials_add(specials, which, other->counts[which], arena);
}

void
specials_write(Writer *writer, const Specials *specials)
{
	uint64 present = 0;

	for (int which = 0; which < NUM_SPECIALS; which++)
	{
		if (specials_count(specials, which) != 0)
			present |= 1U << which;
	}
	codec_write_unsigned(writer, present);

	for (int which = 0; which < NUM_SPECIALS; which++)
	{
		if (present & 1U << which)
			codec_write_signed(writer, specials_count(specials, which));
	}
}

/* "last" is the last special that the state's type has. */
void
specials_read(Reader *reader, Specials **specials, Special last, Arena arena)
{
	uint64 present = codec_read_unsigned(reader);

	codec_require(reader, present >> (last + 1) == 0, "A special value is of an unknown kind.");
	for (int which = 0; which <= last; which++)
	{
		if (present & 1U << which)
		{
			int64 count = codec_read_signed(reader);

			codec_require(reader, count != 0, "A special value has a count of zero.");
			specials_add(specials, which, count, arena);
		}
	}
}

/* Could they be among that many rows? */
bool
specials_are_possible(const Specials *specials, int64 rows)
{
	for (int which = 0; which < NUM_SPECIALS; which++)
	{
		int64 count = specials_count(specials, which);

		if (count < 0 || count > rows)
			return false;
		rows -= count;
	}
	return true;
}

/*
 * The infinity or NaN that the sum of "rows" rows is, or SPECIAL_NONE if it is finite.  Also checks
 * that the counts, that of the rows included, are possible.
 */
Special
specials_outcome(const Specials *specials, int64 rows)
{
	bool plus = specials_count(specials, SPECIAL_PLUS_INFINITY) > 0;
	bool minus = specials_count(specials, SPECIAL_MINUS_INFINITY) > 0;

	if (!specials_are_possible(specials, rows))
		seam_impossible_state();

	if (specials_count(specials, SPECIAL_NAN) > 0 || (plus && minus))
		return SPECIAL_NAN;
	if (plus || minus)
		return plus ? SPECIAL_PLUS_INFINITY : SPECIAL_MINUS_INFINITY;
	return SPECIAL_NONE;
}
