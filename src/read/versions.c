/*
 * versions.c
 *	  Scanning an index of a store without visiting the old versions of its groups.
 *
 * While some snapshot is old, a group that every fold changes gathers a version for each, and
 * nothing may remove them.  An ordinary scan visits them all.  But we know that a snapshot sees at
 * most one, and that a B-tree keeps equal entries in the order of their places in the table, where
 * later versions mostly come later.  So we try a group's entries from the last, and stop at the one
 * that is visible.  If they are many, we do not read the others either, but search anew for what
 * follows them.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "miscadmin.h"

#include "catalog/datarel.h"
#include "compat.h"
#include "read/versions.h"

/* Stepping over this many entries takes about as long as a new search. */
#define FEW_VERSIONS 64

typedef struct GroupKey
{
	IndexTuple entry; /* which the values point into */
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
} GroupKey;

struct VersionScan
{
	const VersionSearch *search;
	int ncolumns;
	IndexFetchTableData *heap;

	IndexScanDesc range; /* NULL at the end */
	bool on_entry;		 /* is it at the first entry of a group yet to be read? */

	/*
	 * What follows a group that we have skipped is several ranges: the keys that agree with it up
	 * to its last column, then up to the one before, and so on.  Nulls make a range of their own.
	 */
	GroupKey skipped;
	int column; /* in which the next range differs from it; -1 if none is left */
	bool nulls_next;
};

static void
key_clear(GroupKey *key)
{
	if (key->entry != NULL)
		pfree(key->entry);
}

static void
key_load(GroupKey *key, IndexScanDesc range)
{
	key->entry = CopyIndexTuple(range->xs_itup);
	index_deform_tuple(key->entry, range->xs_itupdesc, key->values, key->nulls);
}

static bool
is_at_key(const VersionScan *scan, const GroupKey *key)
{
	Relation index = scan->search->index;

	for (int i = scan->ncolumns - 1; i >= 0; i--)
	{
		bool isnull;
		Datum value = index_getattr(scan->range->xs_itup, i + 1, scan->range->xs_itupdesc, &isnull);
		FmgrInfo *compare = index_getprocinfo(index, (AttrNumber) (i + 1), BTORDER_PROC);

		if (isnull != key->nulls[i] ||
			(!isnull && DatumGetInt32(FunctionCall2Coll(compare, index->rd_indcollation[i], value,
														key->values[i])) != 0))
			return false;
	}
	return true;
}

static void
null_key(ScanKey key, int column, bool wanted)
{
	ScanKeyEntryInitialize(key, SK_ISNULL | (wanted ? SK_SEARCHNULL : SK_SEARCHNOTNULL),
						   (AttrNumber) (column + 1), InvalidStrategy, InvalidOid, InvalidOid,
						   InvalidOid, (Datum) 0);
}

/*
 * Begin on the entries that agree with the skipped group in their first "fixed" columns, and whose
 * other columns meet the search's keys and any "further" one.
 */
static IndexScanDesc
begin_range(const VersionScan *scan, int fixed, const ScanKeyData *further)
{
	const VersionSearch *search = scan->search;
	ScanKey keys = palloc((fixed + 1 + search->nkeys) * sizeof(ScanKeyData));
	IndexScanDesc range;
	int count;

	for (count = 0; count < fixed; count++)
	{
		if (scan->skipped.nulls[count])
			null_key(&keys[count], count, true);
		else
			datarel_index_key(&keys[count], search->index, count, BTEqualStrategyNumber,
							  scan->skipped.values[count]);
	}
	if (further != NULL)
		keys[count++] = *further;
	for (int i = 0; i < search->nkeys; i++)
	{
		if (search->keys[i].sk_attno > fixed)
			keys[count++] = search->keys[i];
	}

	range = index_beginscan(search->store, search->index, search->snapshot, NULL, count, 0);
	range->xs_want_itup = true;
	index_rescan(range, keys, count, NULL, 0);
	pfree(keys);
	return range;
}

/* NULL if nothing more follows the skipped group. */
static IndexScanDesc
next_range(VersionScan *scan)
{
	bool forward = ScanDirectionIsForward(scan->search->direction);
	ScanKeyData further;
	int column;

	while (forward && scan->column >= 0 && scan->skipped.nulls[scan->column])
		scan->column--;
	if ((column = scan->column) < 0)
		return NULL;

	if (scan->nulls_next || scan->skipped.nulls[column])
		null_key(&further, column, scan->nulls_next);
	else
		datarel_index_key(&further, scan->search->index, column,
						  forward ? BTGreaterStrategyNumber : BTLessStrategyNumber,
						  scan->skipped.values[column]);

	scan->nulls_next = forward && !scan->nulls_next;
	if (!scan->nulls_next)
		scan->column--;
	return begin_range(scan, column, &further);
}

/* To the next entry of the range, or else to before the next range. */
static bool
step(VersionScan *scan)
{
	scan->on_entry = index_getnext_tid(scan->range, scan->search->direction) != NULL;
	if (!scan->on_entry)
	{
		index_endscan(scan->range);
		scan->range = next_range(scan);
	}
	return scan->on_entry;
}

/* Takes over the key. */
static bool
skip_group(VersionScan *scan, const GroupKey *key, TupleTableSlot *slot)
{
	IndexScanDesc versions;
	bool found;

	index_endscan(scan->range);
	key_clear(&scan->skipped);
	scan->skipped = *key;
	scan->column = scan->ncolumns - 1;
	scan->nulls_next = scan->on_entry = false;
	scan->range = next_range(scan);

	versions = begin_range(scan, scan->ncolumns, NULL);
	found = index_getnext_slot(versions, BackwardScanDirection, slot);
	index_endscan(versions);
	return found;
}

/* Pass the group that the scan has come to.  False if the snapshot sees no version of it. */
static bool
read_group(VersionScan *scan, TupleTableSlot *slot)
{
	bool forward = ScanDirectionIsForward(scan->search->direction);
	ItemPointerData places[FEW_VERSIONS];
	int count = 0;
	GroupKey key;

	key_load(&key, scan->range);
	do
	{
		if (count == FEW_VERSIONS)
			return skip_group(scan, &key, slot);
		places[count++] = scan->range->xs_heaptid;
	} while (step(scan) && is_at_key(scan, &key));
	key_clear(&key);

	for (int i = 0; i < count; i++)
	{
		bool again = false;

		if (table_index_fetch_tuple(scan->heap, &places[forward ? count - 1 - i : i],
									scan->search->snapshot, slot, &again, NULL))
			return true;
	}
	return false;
}

/* The search, with the values of its keys, must last as long as the scan. */
VersionScan *
versions_begin(const VersionSearch *search)
{
	VersionScan *scan = palloc0(sizeof(VersionScan));

	scan->search = search;
	scan->ncolumns = IndexRelationGetNumberOfKeyAttributes(search->index);
	scan->heap = table_index_fetch_begin(search->store);
	scan->column = -1;
	scan->range = begin_range(scan, 0, NULL);
	return scan;
}

/* Call it in the memory in which the scan was begun. */
bool
versions_next(VersionScan *scan, TupleTableSlot *slot)
{
	while (scan->range != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if ((scan->on_entry || step(scan)) && read_group(scan, slot))
			return true;
	}
	return false;
}

void
versions_end(VersionScan *scan)
{
	if (scan->range != NULL)
		index_endscan(scan->range);
	table_index_fetch_end(scan->heap);
	key_clear(&scan->skipped);
	pfree(scan);
}
