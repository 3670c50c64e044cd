/*
 * blocks.c
 *	  Telling whether some blocks of a table still have the rows that they had.
 *
 * No snapshot outlives a restart, and the log does not say where a row was.  But a version of a row
 * never changes, and is known by its file, its place and the transaction that wrote it.  Freezing
 * and pruning keep all three.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "compat.h"
#include "fold/blocks.h"
#include "fold/poll.h"
#include "query/exprs.h"

static BlockNumber
count_in_leaf(Relation leaf, Blocks blocks)
{
	BlockNumber end = RelationGetNumberOfBlocks(leaf);

	end = Min(end, blocks.end);
	return end > blocks.start ? end - blocks.start : 0;
}

/* Those that exist. */
int64
blocks_count(List *leaves, Blocks blocks)
{
	int64 count = 0;
	ListCell *cell;

	foreach (cell, leaves)
		count += count_in_leaf(lfirst(cell), blocks);
	return count;
}

static Expr *
compare_place(Oid comparison, BlockNumber block)
{
	ItemPointer place = palloc(sizeof(ItemPointerData));

	ItemPointerSet(place, block, InvalidOffsetNumber);
	return make_opclause(
		comparison, BOOLOID, false,
		(Expr *) makeVar(1, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0),
		(Expr *) constant_of(PointerGetDatum(place), TIDOID), InvalidOid, InvalidOid);
}

/* On a row of the table, such that no other block is read. */
List *
blocks_conditions(Blocks blocks)
{
	return list_make2(compare_place(TIDGreaterEqOperator, blocks.start),
					  compare_place(TIDLessOperator, blocks.end));
}

/* pg_upgrade keeps the files, but nothing is to be believed across it. */
static uint64
hash_in_file(Relation leaf, const void *key, int size)
{
	return hash_bytes_extended(key, size,
							   (uint64) PG_MAJORVERSION_NUM << 32 | leaf->rd_rel->relfilenode);
}

static uint64
hash_files(List *leaves, Blocks blocks)
{
	uint64 hash = 0;
	ListCell *cell;

	foreach (cell, leaves)
	{
		BlockNumber count = count_in_leaf(lfirst(cell), blocks);

		if (count > 0)
			hash += hash_in_file(lfirst(cell), &count, sizeof(count));
	}
	return hash;
}

static void
add_versions(Fingerprint *print, Relation leaf, Blocks blocks, Snapshot snapshot)
{
	TupleTableSlot *slot = table_slot_create(leaf, NULL);
	ItemPointerData first;
	ItemPointerData last;
	TableScanDesc scan;

	ItemPointerSet(&first, blocks.start, FirstOffsetNumber);
	ItemPointerSet(&last, blocks.end - 1, MaxOffsetNumber);

	/* table_beginscan_tidrange would take no ring of buffers, and so flood the cache. */
	scan = leaf->rd_tableam->scan_begin(leaf, snapshot, 0, NULL, NULL,
										SO_TYPE_TIDRANGESCAN | SO_ALLOW_PAGEMODE | SO_ALLOW_STRAT);
	table_rescan_tidrange(scan, &first, &last);
	while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, slot))
	{
		HeapTuple row = ExecFetchSlotHeapTuple(slot, false, NULL);
		uint32 version[] = {ItemPointerGetBlockNumber(&row->t_self),
							ItemPointerGetOffsetNumber(&row->t_self),
							HeapTupleHeaderGetRawXmin(row->t_data)};

		fold_poll();
		print->versions += hash_in_file(leaf, version, sizeof(version));
		print->rows++;
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
}

/* The snapshot is registered, and sees no change that this transaction has made to the table. */
Fingerprint
blocks_fingerprint(List *leaves, Blocks blocks, Snapshot snapshot)
{
	Fingerprint print = {.files = hash_files(leaves, blocks), .taken_at = GetXLogInsertRecPtr()};
	ListCell *cell;

	foreach (cell, leaves)
	{
		if (count_in_leaf(lfirst(cell), blocks) > 0)
			add_versions(&print, lfirst(cell), blocks, snapshot);
	}
	return print;
}

/*
 * A change clears its block's bit in the visibility map, and setting one advances the LSN of the
 * map's page.  So blocks that have been all-visible since then need not even be read.
 */
static bool
is_untouched(Relation leaf, Blocks blocks, XLogRecPtr since)
{
	BlockNumber end = blocks.start + count_in_leaf(leaf, blocks);
	Buffer map = InvalidBuffer;
	bool untouched = RelationNeedsWAL(leaf);

	for (BlockNumber block = blocks.start; block < end && untouched; block++)
	{
		if (!VM_ALL_VISIBLE(leaf, block, &map))
			untouched = false;
		else
		{
			LockBuffer(map, BUFFER_LOCK_SHARE);
			untouched = BufferGetLSNAtomic(map) <= since;
			LockBuffer(map, BUFFER_LOCK_UNLOCK);
		}
	}
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	return untouched;
}

bool
blocks_match(List *leaves, Blocks blocks, Snapshot snapshot, const Fingerprint *print)
{
	bool untouched = true;
	Fingerprint now;
	ListCell *cell;

	foreach (cell, leaves)
		untouched = untouched && is_untouched(lfirst(cell), blocks, print->taken_at);
	if (untouched && hash_files(leaves, blocks) == print->files)
		return true;

	now = blocks_fingerprint(leaves, blocks, snapshot);
	return now.rows == print->rows && now.versions == print->versions;
}
