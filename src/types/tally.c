/*
 * tally.c
 *	  Counts by integer key, as a sorted array of short sorted arrays.
 *
 * A hash table would have to be sorted for every encoding, which a window function asks for once a
 * row.  One long array would make a new key cost as much as all the others.
 */
#include "c.h"

#include "types/tally.h"

#define LEAF_MIN_ENTRIES 4
#define LEAF_MAX_ENTRIES 256

static void *
move_to_larger(void *old, size_t used, size_t size, Arena arena)
{
	void *larger = seam_alloc(arena, size);

	if (old != NULL)
	{
		memcpy(larger, old, used);
		seam_free(old);
	}
	return larger;
}

static TallyLeaf *
insert_leaf(Tally *tally, int position, int capacity, Arena arena)
{
	TallyLeaf *leaf;

	if (tally->nleaves == tally->capacity)
	{
		tally->capacity = Max(2 * tally->capacity, 1);
		tally->leaves = move_to_larger(tally->leaves, tally->nleaves * sizeof(TallyLeaf),
									   tally->capacity * sizeof(TallyLeaf), arena);
	}
	leaf = &tally->leaves[position];
	memmove(leaf + 1, leaf, (tally->nleaves++ - position) * sizeof(TallyLeaf));
	*leaf = (TallyLeaf){0, capacity, seam_alloc(arena, capacity * sizeof(TallyEntry))};
	return leaf;
}

static void
insert_entry(Tally *tally, TallyCursor at, TallyEntry entry, Arena arena)
{
	TallyLeaf *leaf = tally->nleaves > 0 ? &tally->leaves[at.leaf]
										 : insert_leaf(tally, 0, LEAF_MIN_ENTRIES, arena);

	if (leaf->length == LEAF_MAX_ENTRIES)
	{
		const int half = LEAF_MAX_ENTRIES / 2;
		TallyLeaf *upper = insert_leaf(tally, at.leaf + 1, LEAF_MAX_ENTRIES, arena);

		leaf = upper - 1;
		memcpy(upper->entries, leaf->entries + half, half * sizeof(TallyEntry));
		leaf->length = upper->length = half;
		if (at.index > half)
		{
			leaf = upper;
			at.index -= half;
		}
	}
	else if (leaf->length == leaf->capacity)
	{
		leaf->capacity *= 2;
		leaf->entries = move_to_larger(leaf->entries, leaf->length * sizeof(TallyEntry),
									   leaf->capacity * sizeof(TallyEntry), arena);
	}

	memmove(leaf->entries + at.index + 1, leaf->entries + at.index,
			(leaf->length++ - at.index) * sizeof(TallyEntry));
	leaf->entries[at.index] = entry;
	tally->size++;
}

static void
delete_entry(Tally *tally, TallyCursor at)
{
	TallyLeaf *leaf = &tally->leaves[at.leaf];

	memmove(leaf->entries + at.index, leaf->entries + at.index + 1,
			(--leaf->length - at.index) * sizeof(TallyEntry));
	tally->size--;
	if (leaf->length == 0)
	{
		seam_free(leaf->entries);
		memmove(leaf, leaf + 1, (--tally->nleaves - at.leaf) * sizeof(TallyLeaf));
	}
}

static TallyCursor
tally_end(const Tally *tally)
{
	int last = tally->nleaves - 1;

	return last < 0 ? tally_begin(tally) : (TallyCursor){tally, last, tally->leaves[last].length};
}

/*
 * A cursor before the first entry that is not less than the key.  It is in the leaf where the key
 * belongs, and so may be at that leaf's end.
 */
static TallyCursor
tally_seek(const Tally *tally, int64 key)
{
	TallyCursor at = tally_begin(tally);
	const TallyEntry *entries;

	if (tally->nleaves == 0)
		return at;

	/* Keys come in no order, so these searches are written to compile without branches. */
	for (int rest = tally->nleaves; rest > 1; rest -= rest / 2)
		at.leaf += tally->leaves[at.leaf + rest / 2].entries[0].key <= key ? rest / 2 : 0;

	entries = tally->leaves[at.leaf].entries;
	for (int rest = tally->leaves[at.leaf].length; rest > 1; rest -= rest / 2)
		at.index += entries[at.index + rest / 2].key < key ? rest / 2 : 0;
	at.index += entries[at.index].key < key;
	return at;
}

/* Add sign * count, which must not be zero. */
void
tally_add(Tally *tally, int64 key, int64 count, int sign, Arena arena)
{
	TallyCursor at = tally_seek(tally, key);
	TallyLeaf *leaves = tally->leaves;

	if (tally->nleaves == 0 || at.index == leaves[at.leaf].length ||
		leaves[at.leaf].entries[at.index].key != key)
		insert_entry(tally, at, (TallyEntry){key, count_add(0, count, sign)}, arena);
	else
	{
		TallyEntry *entry = &leaves[at.leaf].entries[at.index];

		entry->count = count_add(entry->count, count, sign);
		if (entry->count == 0)
			delete_entry(tally, at);
	}
	tally->total = count_add(tally->total, count, sign);
}

void
tally_merge(Tally *tally, const Tally *other, int sign, Arena arena)
{
	TallyCursor cursor = tally_begin(other);
	const TallyEntry *entry;

	Assert(tally != other);
	while ((entry = tally_next(&cursor)) != NULL)
		tally_add(tally, entry->key, entry->count, sign, arena);
}

/* Can the counts be those of a set of rows? */
bool
tally_is_possible(const Tally *tally)
{
	TallyCursor cursor = tally_begin(tally);
	const TallyEntry *entry;

	while ((entry = tally_next(&cursor)) != NULL)
	{
		if (entry->count < 0)
			return false;
	}
	return true;
}

/* The tally must not be empty. */
void
tally_write(Writer *writer, const Tally *tally)
{
	TallyCursor cursor = tally_begin(tally);
	const TallyEntry *previous = NULL;
	const TallyEntry *entry;

	codec_write_unsigned(writer, tally->size);
	for (; (entry = tally_next(&cursor)) != NULL; previous = entry)
	{
		if (previous == NULL)
			codec_write_signed(writer, entry->key);
		else
			codec_write_unsigned(writer, entry->key - previous->key);
		codec_write_signed(writer, entry->count);
	}
}

/* Fills an empty tally, whose keys must be from "least" to "greatest". */
void
tally_read(Reader *reader, Tally *tally, int64 least, int64 greatest, Arena arena)
{
	static const char bad_key[] = "A bin is repeated or out of range.";
	uint64 size = codec_read_unsigned(reader);
	int64 key;

	codec_require(reader, size > 0, "The state has parameters but no bins.");
	key = codec_read_signed(reader);
	codec_require(reader, key >= least && key <= greatest, bad_key);
	for (;;)
	{
		int64 count = codec_read_signed(reader);
		uint64 step;

		codec_require(reader, count != 0, "A bin has a count of zero.");
		tally->total = count_add(tally->total, count, 1);
		insert_entry(tally, tally_end(tally), (TallyEntry){key, count}, arena);
		if (--size == 0)
			break;

		step = codec_read_unsigned(reader);
		codec_require(reader, step > 0 && step <= (uint64) (greatest - key), bad_key);
		key += (int64) step;
	}
}
