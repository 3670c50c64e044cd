/*
 * track.c
 *	  The state of fold.time_weighted and fold.counter.
 */
#include "c.h"

#include "types/share.h"
#include "types/track.h"

#define TAG_TIME_WEIGHTED 32
#define TAG_COUNTER 33

/* As many as one allocation holds. */
#define MAX_PIECES 25000000

const char *
link_name(Link link)
{
	return link == LINK_LOCF ? "locf" : link == LINK_LINEAR ? "linear" : "counter";
}

static inline int
compare_integers(int64 a, int64 b)
{
	return (a > b) - (a < b);
}

static inline int
compare_points(const Point *a, const Point *b)
{
	if (a->time != b->time)
		return compare_integers(a->time, b->time);
	return number_compare(&a->value, &b->value);
}

static Point
keep_point(const Point *point, Arena arena)
{
	return (Point){point->time, number_keep(&point->value, arena)};
}

static void
add_link(Stretch *stretch, Link link, const Point *earlier, const Point *later, Arena arena)
{
	uint64 duration = (uint64) later->time - (uint64) earlier->time;

	if (link == LINK_COUNTER)
	{
		Number one = number_of_float(1);

		if (!is_reset(earlier, later))
			return;
		stretch->resets++;
		number_sum_add(&stretch->sum, &earlier->value, &one, arena);
		return;
	}

	/* Integer times can be too far apart for one turn.  A value that lasts no time gets none. */
	while (duration > 0)
	{
		int64 part = (int64) Min(duration, PG_INT64_MAX);
		Number weight = number_of_decimal(part, 0);

		number_sum_add(&stretch->sum, &earlier->value, &weight, arena);
		if (link == LINK_LINEAR)
			number_sum_add(&stretch->sum, &later->value, &weight, arena);
		duration -= part;
	}
}

/* Put another stretch at either end of one, which may be empty.  False if the two overlap. */
static bool
join(Stretch *stretch, Link link, const Stretch *other, Arena arena)
{
	if (stretch->count == 0)
	{
		stretch->first = other->first;
		stretch->last = other->last;
	}
	else if (compare_points(&stretch->last, &other->first) <= 0)
	{
		add_link(stretch, link, &stretch->last, &other->first, arena);
		stretch->last = other->last;
	}
	else if (compare_points(&other->last, &stretch->first) <= 0)
	{
		add_link(stretch, link, &other->last, &stretch->first, arena);
		stretch->first = other->first;
	}
	else
		return false;

	/* There are fewer resets than points, so only the count can overflow. */
	stretch->count = count_add(stretch->count, other->count, 1);
	stretch->resets += other->resets;
	if (other->count > 1)
		number_sum_merge(&stretch->sum, &other->sum, arena);
	return true;
}

static inline Stretch
stretch_of_piece(const Piece *piece)
{
	if (piece->stretch != NULL)
		return *piece->stretch;
	return (Stretch){.count = 1, .first = piece->first, .last = piece->first};
}

/* The same, but with ends that do not point into the original. */
static Stretch
with_own_ends(Stretch stretch, Arena arena)
{
	stretch.first = keep_point(&stretch.first, arena);
	stretch.last = keep_point(&stretch.last, arena);
	return stretch;
}

static Piece
piece_of_stretch(const Stretch *stretch, Arena arena)
{
	Stretch *copy;

	if (stretch->count == 1)
		return (Piece){keep_point(&stretch->first, arena)};

	copy = seam_alloc(arena, sizeof(Stretch));
	*copy = with_own_ends(*stretch, arena);
	copy->sum = (NumberSum){0};
	number_sum_merge(&copy->sum, &stretch->sum, arena);
	return (Piece){copy->first, copy};
}

void
track_check_alike(const Track *track, Clock clock, Link link)
{
	clock_check_same(track->clock, clock);
	if (unlikely(track->link != link))
		seam_types_differ("interpolation", link_name(track->link), link_name(link));
}

/* Prepare to take some pieces. */
static void
make_room(Track *track, Clock clock, Link link, int more, Arena arena)
{
	Piece *old = track->pieces;

	if (track->npieces == 0)
	{
		track->clock = clock;
		track->link = link;
	}
	track_check_alike(track, clock, link);
	if (likely(more <= track->capacity - track->npieces))
		return;

	if (more > MAX_PIECES - track->npieces)
		seam_too_many_points(MAX_PIECES);
	track->capacity = Min(Max(2 * track->capacity, track->npieces + more), MAX_PIECES);
	track->pieces = seam_alloc(arena, track->capacity * sizeof(Piece));
	if (old != NULL)
	{
		memcpy(track->pieces, old, track->npieces * sizeof(Piece));
		seam_free(old);
	}
}

/* The piece is the track's own already. */
static void
add_piece(Track *track, Clock clock, Link link, Piece piece, Arena arena)
{
	make_room(track, clock, link, 1, arena);
	track->pieces[track->npieces++] = piece;
	if (!track->scattered)
	{
		Stretch stretch = stretch_of_piece(&piece);

		track->scattered = !join(&track->whole, link, &stretch, arena);
	}
}

void
track_add_point(Track *track, Clock clock, Link link, const Point *point, Arena arena)
{
	add_piece(track, clock, link, (Piece){keep_point(point, arena)}, arena);
}

static void
track_merge(void *into, const void *from, int sign, Arena arena)
{
	Track *track = into;
	const Track *other = from;

	Assert(sign == 1);
	if (other->npieces == 0)
		return;

	make_room(track, other->clock, other->link, other->npieces, arena);
	for (int i = 0; i < other->npieces; i++)
	{
		const Piece *piece = &other->pieces[i];

		seam_check_interrupts();
		track->pieces[track->npieces++] = piece->stretch != NULL
											  ? piece_of_stretch(piece->stretch, arena)
											  : (Piece){keep_point(&piece->first, arena)};
	}

	track->scattered |= other->scattered;
	if (!track->scattered)
	{
		Stretch whole = with_own_ends(other->whole, arena);

		track->scattered = !join(&track->whole, track->link, &whole, arena);
	}
}

/* Every point has a part in some link. */
static bool
track_removal_matters(const void *state, const void *removed)
{
	return ((const Track *) removed)->npieces > 0;
}

/* Any order will do, if it is the same for the same sums. */
static int
compare_sums(const NumberSum *a, const NumberSum *b)
{
	int scale = Max(a->scale, b->scale);

	if (a->specials != b->specials)
		return compare_integers(a->specials, b->specials);
	return big_sub(number_sum_scaled(a, scale), number_sum_scaled(b, scale))->sign;
}

/* Of pieces that begin with the same point. */
static int
compare_rests(const Stretch *a, const Stretch *b)
{
	int order;

	if (a == NULL || b == NULL)
		return (a != NULL) - (b != NULL);
	if ((order = compare_points(&a->last, &b->last)) != 0 ||
		(order = compare_integers(a->count, b->count)) != 0 ||
		(order = compare_integers(a->resets, b->resets)) != 0)
		return order;
	return compare_sums(&a->sum, &b->sum);
}

static inline int
compare_pieces(const Piece *a, const Piece *b)
{
	int order = compare_points(&a->first, &b->first);

	return order != 0 ? order : compare_rests(a->stretch, b->stretch);
}

/* clang-format off */
#define ST_SORT sort_pieces
#define ST_ELEMENT_TYPE Piece
#define ST_COMPARE(a, b) compare_pieces(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#define ST_CHECK_FOR_INTERRUPTS
#define CHECK_FOR_INTERRUPTS() seam_check_interrupts()
#include "lib/sort_template.h"
/* clang-format on */

/* The order of the pieces is no part of the state's meaning, so a reader may change it. */
static const Piece *
sorted_pieces(const Track *track)
{
	sort_pieces(track->pieces, track->npieces);
	return track->pieces;
}

static bool
track_condense(void *into, const void *from, Arena arena)
{
	const Track *track = from;
	Stretch whole = track->whole;

	if (track->npieces == 0)
		return true;

	if (track->scattered)
	{
		const Piece *pieces = sorted_pieces(track);

		whole = (Stretch){0};
		for (int i = 0; i < track->npieces; i++)
		{
			Stretch next = stretch_of_piece(&pieces[i]);

			seam_check_interrupts();
			if (!join(&whole, track->link, &next, arena))
				return false;
		}
	}
	add_piece(into, track->clock, track->link, piece_of_stretch(&whole, arena), arena);
	return true;
}

static bool
track_is_condensed(const void *state)
{
	return ((const Track *) state)->npieces <= 1;
}

/* Its time is written as a step from an earlier one. */
static void
write_point(Writer *writer, const Point *point, int64 earlier)
{
	codec_write_unsigned(writer, (uint64) point->time - (uint64) earlier);
	number_write(writer, &point->value, KEY_OF_MINUS_INFINITY);
}

static void
track_write(Writer *writer, const void *from)
{
	const Track *track = from;
	const Piece *pieces;

	if (track->npieces == 0)
		return;

	pieces = sorted_pieces(track);
	codec_write_unsigned(writer, track->clock);
	codec_write_unsigned(writer, track->link);
	codec_write_unsigned(writer, track->npieces);
	codec_write_signed(writer, pieces[0].first.time);
	for (int i = 0; i < track->npieces; i++)
	{
		const Stretch *stretch = pieces[i].stretch;

		seam_check_interrupts();
		write_point(writer, &pieces[i].first, pieces[Max(i - 1, 0)].first.time);
		codec_write_unsigned(writer, stretch != NULL ? stretch->count - 1 : 0);
		if (stretch == NULL)
			continue;

		write_point(writer, &stretch->last, stretch->first.time);
		number_sum_write(writer, &stretch->sum);
		if (track->link == LINK_COUNTER)
			codec_write_unsigned(writer, stretch->resets);
	}
}

static Point
read_point(Reader *reader, Clock clock, Link link, int64 earlier)
{
	uint64 step = codec_read_unsigned(reader);
	Point point = {(int64) ((uint64) earlier + step)};

	codec_require(reader, point.time >= earlier && clock_is_finite(clock, point.time),
				  "A time is out of range.");
	point.value = number_read(reader, KEY_OF_MINUS_INFINITY);
	codec_require(reader,
				  (point.value.form != NUMBER_FLOAT || point.value.key != KEY_OF_MINUS_ZERO) &&
					  (link != LINK_COUNTER || number_is_finite(&point.value)),
				  "A value is out of range.");
	return point;
}

static Piece
read_piece(Reader *reader, Clock clock, Link link, int64 earlier, Arena arena)
{
	Point first = read_point(reader, clock, link, earlier);
	uint64 links = codec_read_unsigned(reader);
	Piece piece = {keep_point(&first, arena)};
	Stretch *stretch;
	Point last;
	uint64 resets;

	number_release(&first.value);
	if (links == 0)
		return piece;

	codec_require(reader, links < PG_INT64_MAX, "A count is out of range.");
	last = read_point(reader, clock, link, first.time);
	codec_require(reader, compare_points(&piece.first, &last) <= 0, "Points are out of order.");
	stretch = seam_alloc(arena, sizeof(Stretch));
	*stretch = (Stretch){(int64) links + 1, 0, piece.first, keep_point(&last, arena)};
	number_release(&last.value);

	number_sum_read(reader, &stretch->sum, arena);
	resets = link == LINK_COUNTER ? codec_read_unsigned(reader) : 0;
	codec_require(reader, resets <= links && (link != LINK_COUNTER || stretch->sum.specials == 0),
				  "The resets are out of range.");
	stretch->resets = (int64) resets;
	piece.stretch = stretch;
	return piece;
}

static void
track_read(Reader *reader, Track *track, Link least, Link greatest, Arena arena)
{
	Clock clock = clock_read(reader);
	uint64 link = codec_read_unsigned(reader);
	uint64 npieces = codec_read_unsigned(reader);
	int64 time = codec_read_signed(reader);

	codec_require(reader, link >= least && link <= greatest, "The method is unknown.");
	codec_require(reader, npieces > 0 && npieces <= MAX_PIECES, "A count is out of range.");
	for (uint64 i = 0; i < npieces; i++)
	{
		Piece piece = read_piece(reader, clock, (Link) link, time, arena);

		seam_check_interrupts();
		codec_require(reader,
					  i == 0 ? piece.first.time == time
							 : compare_pieces(&track->pieces[i - 1], &piece) <= 0,
					  "Points are out of order.");
		add_piece(track, clock, (Link) link, piece, arena);
		time = piece.first.time;
	}
}

static void
time_weighted_read(Reader *reader, void *state, Arena arena)
{
	track_read(reader, state, LINK_LOCF, LINK_LINEAR, arena);
}

static void
counter_read(Reader *reader, void *state, Arena arena)
{
	track_read(reader, state, LINK_COUNTER, LINK_COUNTER, arena);
}

static void
track_describe(Description *description, const void *from)
{
	const Track *track = from;
	Share share;

	describe_integer(description, "count", track->whole.count);
	if (track->npieces == 0)
		return;

	share = share_of_range(track, PG_INT64_MIN, PG_INT64_MAX, NULL, NULL);
	clock_describe(description, "first_time", track->clock, track->whole.first.time);
	clock_describe(description, "last_time", track->clock, track->whole.last.time);
	number_describe(description, "first", &track->whole.first.value);
	number_describe(description, "last", &track->whole.last.value);
	if (track->link == LINK_COUNTER)
	{
		describe_float(description, "delta", share_scaled(&share, 1, 1));
		describe_integer(description, "resets", track->whole.resets);
	}
	else
	{
		describe_string(description, "method", link_name(track->link));
		describe_float(description, "mean", share_mean(&share));
	}
}

const StateType time_weighted_type = {
	.name = "time_weighted",
	.tag = TAG_TIME_WEIGHTED,
	.size = sizeof(Track),
	.merge = track_merge,
	.write = track_write,
	.read = time_weighted_read,
	.is_possible = track_is_condensed,
	.describe = track_describe,
	.removal_matters = track_removal_matters,
	.condense = track_condense,
};

const StateType counter_type = {
	.name = "counter",
	.tag = TAG_COUNTER,
	.size = sizeof(Track),
	.merge = track_merge,
	.write = track_write,
	.read = counter_read,
	.is_possible = track_is_condensed,
	.describe = track_describe,
	.removal_matters = track_removal_matters,
	.condense = track_condense,
};
