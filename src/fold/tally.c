/*
 * tally.c
 *	  One group's bag, wherever its values are.
 *
 * A small bag is a value in the group's row.  A large one is on a shelf of the view's spill, and
 * the row keeps its totals, any values too long to index, and cursors: the places of the ranks that
 * were last asked for.  A change moves a rank by no more than its own size, so the next answer is a
 * short walk from a cursor.
 *
 * Changes are laid over the shelf rather than written to it, which lets a read answer too.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/datum.h"

#include "fold/tally.h"

/* A bag spills when it has more values than this, or more bytes. */
#define MAX_INLINE_VALUES 1000
#define MAX_INLINE_BYTES 32000

/*
 * Every fold writes all of a bag that is in the row, and under wal_level = logical its old value
 * too.  So one that grows past this size by a trickle of values spills early.
 */
#define MAX_TRICKLED_VALUES 200
#define TRICKLE 8

typedef struct Taken
{
	Datum value;
	ItemPointerData tid;
} Taken;

void
tally_reset(Tally *tally, const ViewPlan *plan, int partial, Spill *spill)
{
	*tally =
		(Tally){&plan->partials[partial], bag_type(plan->partials[partial].agg), {spill, partial}};
}

static StringInfoData
begin_reading(Datum stored)
{
	StringInfoData in;

	if (!bag_begin_reading(&in, stored))
		elog(ERROR, "stored bag is empty");
	return in;
}

/* The stored form is the known bag and, if there is a shelf, its id and totals and the cursors. */
void
tally_load(Tally *tally, Datum stored)
{
	StringInfoData in = begin_reading(stored);
	bool spilled = pq_getmsgbyte(&in);

	if (spilled)
	{
		tally->shelf.id = pq_getmsgint64(&in);
		tally->shelved = pq_getmsgint64(&in);
		tally->total = pq_getmsgint64(&in);
		bag_read(tally->type, &tally->old_cursors, &in, CurrentMemoryContext);
	}
	bag_read(tally->type, &tally->known, &in, CurrentMemoryContext);
	if (!spilled)
		tally->total = bag_total(&tally->known);
}

int64
tally_shelf_id(Datum stored)
{
	StringInfoData in = begin_reading(stored);

	return pq_getmsgbyte(&in) ? pq_getmsgint64(&in) : 0;
}

static Datum
encode(Tally *tally, const Bag *in_row)
{
	StringInfoData out;

	bag_begin_writing(&out);
	pq_sendbyte(&out, tally->shelved > 0);
	if (tally->shelved > 0)
	{
		Bag cursors = {palloc(list_length(tally->cursors) * sizeof(BagEntry))};
		ListCell *cell;

		foreach (cell, tally->cursors)
			cursors.entries[cursors.count++] = *(BagEntry *) lfirst(cell);
		pq_sendint64(&out, tally->shelf.id);
		pq_sendint64(&out, tally->shelved);
		pq_sendint64(&out, tally->total);
		bag_write(tally->type, &cursors, &out);
	}
	bag_write(tally->type, in_row, &out);
	return PointerGetDatum(pq_endtypsend(&out));
}

/* Step through a settled bag, a class at a time. */
static bool
next_class(BagType *type, const Bag *bag, int *entry, Bag *class)
{
	if (*entry >= bag->count)
		return false;
	*class = bag_class_at(type, bag, *entry);
	*entry += class->count;
	return true;
}

/* Bring the changed classes in from the shelf.  tally->taken ascends. */
static void
take_changed(Tally *tally)
{
	Bag fetched = {0};
	Bag class;

	for (int i = 0; next_class(tally->type, &tally->changes, &i, &class);)
	{
		Taken *taken = palloc(sizeof(Taken));
		BagEntry found;

		shelf_seek_value(&tally->shelf, BTEqualStrategyNumber, class.entries[0].value);
		if (!shelf_next(&tally->shelf, ForwardScanDirection, &found))
			continue;
		*taken = (Taken){found.value, shelf_fetch_class(&tally->shelf, &fetched)};
		tally->taken = lappend(tally->taken, taken);
	}
	bag_add_all(tally->type, &tally->known, &fetched, CurrentMemoryContext);
	bag_settle(tally->type, &tally->known);
}

static void
report_changed(Tally *tally, int sign, TallyWatcher watcher, void *arg)
{
	Bag changed;

	for (int i = 0; watcher != NULL && next_class(tally->type, &tally->changes, &i, &changed);)
	{
		Bag class = bag_class(tally->type, &tally->known, changed.entries[0].value);

		if (class.count > 0)
			watcher(class.entries[0].value, false, sign, arg);
	}
	if (watcher != NULL && tally->changes.nulls != 0 && tally->known.nulls > 0)
		watcher((Datum) 0, true, sign, arg);
}

/* Once only.  The changes must outlive the tally. */
void
tally_change(Tally *tally, Bag *changes, TallyWatcher watcher, void *arg)
{
	bool negative = false;

	bag_settle(tally->type, changes);
	tally->changes = *changes;
	if (tally->shelved > 0)
		take_changed(tally);

	report_changed(tally, -1, watcher, arg);
	bag_add_all(tally->type, &tally->known, changes, CurrentMemoryContext);
	bag_settle(tally->type, &tally->known);
	tally->total += bag_total(changes);
	report_changed(tally, 1, watcher, arg);

	for (int i = 0; i < tally->known.count; i++)
		negative |= tally->known.entries[i].count < 0;
	if (negative || tally->known.nulls < 0)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("a value has left a group more often than it entered"),
						errhint("Check that the view's functions are really immutable.")));

	for (int i = 0; i < tally->old_cursors.count; i++)
	{
		BagEntry *cursor = &tally->old_cursors.entries[i];
		Bag lesser = {changes->entries, 0, bag_search(tally->type, changes, cursor->value)};

		cursor->count += bag_total(&lesser);
	}
}

/* Write what is to be on the shelf, and return the rest. */
static Bag
shelve(Tally *tally)
{
	Bag in_row = {.nulls = tally->known.nulls};
	Bag class;
	int next = 0;
	ListCell *cell;

	foreach (cell, tally->taken)
	{
		Taken *taken = lfirst(cell);
		bool stays;

		class = bag_class(tally->type, &tally->known, taken->value);
		stays = shelf_has_room_for(&tally->shelf, &class);
		shelf_put(&tally->shelf, &taken->tid, stays ? &class : NULL);
		tally->shelved -= !stays;
	}

	for (int i = 0; next_class(tally->type, &tally->known, &i, &class);)
	{
		int order = 1;

		while (next < list_length(tally->taken) &&
			   (order = bag_compare(tally->type, ((Taken *) list_nth(tally->taken, next))->value,
									class.entries[0].value)) < 0)
			next++;

		if (!shelf_has_room_for(&tally->shelf, &class))
			bag_add_all(tally->type, &in_row, &class, CurrentMemoryContext);
		else if (order != 0)
		{
			shelf_put(&tally->shelf, NULL, &class);
			tally->shelved++;
		}
	}
	return in_row;
}

static bool
has_many_values(const Tally *tally)
{
	int count = tally->known.count;

	return count > MAX_INLINE_VALUES ||
		   (count > MAX_TRICKLED_VALUES && tally->changes.count <= TRICKLE &&
			count - tally->changes.count <= MAX_TRICKLED_VALUES);
}

/* Returns the stored form. */
Datum
tally_save(Tally *tally)
{
	bool spills = tally->partial->spills;
	Bag in_row;

	if (tally->shelved == 0 && (!spills || !has_many_values(tally)))
	{
		Datum whole = encode(tally, &tally->known);

		if (!spills || datumGetSize(whole, false, -1) <= MAX_INLINE_BYTES)
			return whole;
	}
	in_row = shelve(tally);
	return encode(tally, &in_row);
}

/* The next class on the shelf that is not outdated. */
static bool
next_unchanged(Tally *tally, bool backward, BagEntry *class)
{
	while (
		shelf_next(&tally->shelf, backward ? BackwardScanDirection : ForwardScanDirection, class))
	{
		if (bag_class(tally->type, &tally->changes, class->value).count == 0)
			return true;
	}
	return false;
}

/* Forward from a value, or backward from just before it; with none, from either end. */
static TallyScan
scan_from(Tally *tally, const Datum *value, bool backward)
{
	TallyScan scan = {tally, backward, backward ? tally->known.count : 0};

	if (value != NULL)
		scan.entry = bag_search(tally->type, &tally->known, *value);
	scan.entry -= backward;

	if (tally->shelved > 0)
	{
		if (value == NULL)
			shelf_seek_value(&tally->shelf, InvalidStrategy, 0);
		else
			shelf_seek_value(&tally->shelf,
							 backward ? BTLessStrategyNumber : BTGreaterEqualStrategyNumber,
							 *value);
		scan.has_shelved = next_unchanged(tally, backward, &scan.shelved);
	}
	return scan;
}

TallyScan
tally_scan(Tally *tally, bool backward)
{
	return scan_from(tally, NULL, backward);
}

bool
tally_scan_next(TallyScan *scan, BagEntry *class)
{
	Tally *tally = scan->tally;
	bool has_known = scan->entry >= 0 && scan->entry < tally->known.count;
	Bag known;

	if (scan->has_shelved && (!has_known || (bag_compare(tally->type, scan->shelved.value,
														 tally->known.entries[scan->entry].value) >
											 0) == scan->backward))
	{
		*class = scan->shelved;
		scan->has_shelved = next_unchanged(tally, scan->backward, &scan->shelved);
		return true;
	}
	if (!has_known)
		return false;

	known = bag_class_at(tally->type, &tally->known, scan->entry);
	scan->entry += scan->backward ? -known.count : known.count;
	*class = (BagEntry){known.entries[0].value, bag_total(&known)};
	return true;
}

static void
prefer_nearer(const BagEntry *cursor, int64 rank, const Datum **value, int64 *below)
{
	if (llabs(cursor->count - rank) >= llabs(*below - rank))
		return;
	*value = &cursor->value;
	*below = cursor->count;
}

/* The value that has "rank" others before it.  There must be one. */
Datum
tally_at_rank(Tally *tally, int64 rank)
{
	const Datum *from = NULL;
	int64 below = rank < tally->total / 2 + 1 ? 0 : tally->total;
	BagEntry *cursor = palloc(sizeof(BagEntry));
	BagEntry class;
	TallyScan scan;
	ListCell *cell;

	for (int i = 0; i < tally->old_cursors.count; i++)
		prefer_nearer(&tally->old_cursors.entries[i], rank, &from, &below);
	foreach (cell, tally->cursors)
		prefer_nearer(lfirst(cell), rank, &from, &below);

	scan = scan_from(tally, from, rank < below);
	for (;;)
	{
		if (!tally_scan_next(&scan, &class))
			elog(ERROR, "bag of " INT64_FORMAT " values has no rank " INT64_FORMAT, tally->total,
				 rank);
		if (scan.backward)
			below -= class.count;
		if (rank >= below && rank < below + class.count)
			break;
		if (!scan.backward)
			below += class.count;
	}

	*cursor = (BagEntry){class.value, below};
	tally->cursors = lappend(tally->cursors, cursor);
	return class.value;
}

static void
prefer_commoner(Tally *tally, BagEntry class, bool greatest, BagEntry *best)
{
	if (class.count > best->count ||
		(class.count == best->count &&
		 (bag_compare(tally->type, class.value, best->value) > 0) == greatest))
		*best = class;
}

/* The commonest value, and of several the least or the greatest.  There must be one. */
Datum
tally_mode(Tally *tally, bool greatest)
{
	BagEntry best = {0};
	Bag class;

	if (tally->shelved > 0)
	{
		shelf_seek_count(&tally->shelf, InvalidStrategy, 0);
		if (!next_unchanged(tally, true, &best))
			best.count = 0;
		else if (!greatest)
		{
			shelf_seek_count(&tally->shelf, BTEqualStrategyNumber, best.count);
			next_unchanged(tally, false, &best);
		}
	}
	for (int i = 0; next_class(tally->type, &tally->known, &i, &class);)
		prefer_commoner(tally, (BagEntry){class.entries[0].value, bag_total(&class)}, greatest,
						&best);
	return best.value;
}
