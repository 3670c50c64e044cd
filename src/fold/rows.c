/*
 * rows.c
 *	  Rows that have been added or removed, kept so that a query can read them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "fold/poll.h"
#include "fold/rows.h"
#include "query/exprs.h"

typedef struct Balance
{
	MinimalTuple row; /* hash key; its sign is 0 */
	int64 count;
} Balance;

typedef struct Cancellation
{
	SignedRows *rows;
	MemoryContext memory;
	HTAB *balances;
} Cancellation;

/* A join has several sets of rows at a time. */
int
rows_kilobytes(void)
{
	return Max(work_mem, maintenance_work_mem / 2);
}

/* Only the types of "columns" matter.  Any file belongs to the present resource owner. */
SignedRows *
rows_create(List *columns)
{
	SignedRows *rows = palloc0(sizeof(SignedRows));

	rows->desc = ExecTypeFromExprList(lappend(list_copy(columns), constant_of(0, INT4OID)));
	rows->store = tuplestore_begin_heap(false, false, rows_kilobytes());
	rows->values = palloc(rows->desc->natts * sizeof(Datum));
	rows->nulls = palloc0(rows->desc->natts * sizeof(bool));
	return rows;
}

void
rows_destroy(SignedRows *rows)
{
	tuplestore_end(rows->store);
}

void
rows_clear(SignedRows *rows)
{
	tuplestore_clear(rows->store);
	rows->added = rows->removed = 0;
}

static void
load_row(SignedRows *rows, const Datum *values, const bool *nulls, int sign)
{
	int count = rows->desc->natts - 1;

	for (int i = 0; i < count; i++)
	{
		rows->values[i] = values[i];
		rows->nulls[i] = nulls[i];
	}
	rows->values[count] = Int32GetDatum(sign);
}

/* A RowSink. */
void
rows_add(const Datum *values, const bool *nulls, int sign, void *arg)
{
	SignedRows *rows = arg;

	load_row(rows, values, nulls, sign);
	tuplestore_putvalues(rows->store, rows->desc, rows->values, rows->nulls);
	rows->added += sign > 0;
	rows->removed += sign < 0;
}

/* A RowSink for rows that lack their last column, an int8 that counts them from 0. */
void
rows_add_numbered(const Datum *values, const bool *nulls, int sign, void *arg)
{
	SignedRows *rows = arg;
	int serial = rows->desc->natts - 2;

	memcpy(rows->values, values, serial * sizeof(Datum));
	memcpy(rows->nulls, nulls, serial * sizeof(bool));
	rows->values[serial] = Int64GetDatum(rows_count(rows));
	rows_add(rows->values, rows->nulls, sign, rows);
}

static void
replay(Tuplestorestate *store, TupleDesc desc, RowSink sink, void *arg)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);

	tuplestore_select_read_pointer(store, 0);
	tuplestore_rescan(store);
	while (tuplestore_gettupleslot(store, true, false, slot))
	{
		fold_poll();
		slot_getallattrs(slot);
		sink(slot->tts_values, slot->tts_isnull, DatumGetInt32(slot->tts_values[desc->natts - 1]),
			 arg);
	}
	ExecDropSingleTupleTableSlot(slot);
}

void
rows_replay(SignedRows *rows, RowSink sink, void *arg)
{
	replay(rows->store, rows->desc, sink, arg);
}

static uint32
hash_row(const void *key, Size size)
{
	MinimalTuple row = *(const MinimalTuple *) key;

	return hash_bytes((const unsigned char *) row, (int) row->t_len);
}

static int
compare_rows(const void *a, const void *b, Size size)
{
	MinimalTuple left = *(const MinimalTuple *) a;
	MinimalTuple right = *(const MinimalTuple *) b;

	return left->t_len != right->t_len || memcmp(left, right, left->t_len) != 0;
}

static void
put_balances(Cancellation *work)
{
	TupleDesc desc = work->rows->desc;
	MemoryContext caller = MemoryContextSwitchTo(work->memory);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	HASH_SEQ_STATUS scan;
	Balance *balance;

	hash_seq_init(&scan, work->balances);
	while ((balance = hash_seq_search(&scan)) != NULL)
	{
		slot_getallattrs(ExecStoreMinimalTuple(balance->row, slot, false));
		for (int64 i = Max(balance->count, -balance->count); i > 0; i--)
			rows_add(slot->tts_values, slot->tts_isnull, balance->count > 0 ? 1 : -1, work->rows);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(work->memory);
	work->balances = NULL;
}

static void
add_to_balance(const Datum *values, const bool *nulls, int sign, void *arg)
{
	Cancellation *work = arg;
	MemoryContext caller = MemoryContextSwitchTo(work->memory);
	HASHCTL control = {.keysize = sizeof(MinimalTuple),
					   .entrysize = sizeof(Balance),
					   .hash = hash_row,
					   .match = compare_rows,
					   .hcxt = work->memory};
	MinimalTuple row;
	Balance *balance;
	bool found;

	if (work->balances == NULL)
		work->balances = hash_create("pg_fold balances", 64, &control,
									 HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	load_row(work->rows, values, nulls, 0);
	row = heap_form_minimal_tuple(work->rows->desc, work->rows->values, work->rows->nulls, 0);
	balance = hash_search(work->balances, &row, HASH_ENTER, &found);
	balance->count = (found ? balance->count : 0) + sign;
	if (found)
		pfree(row);
	MemoryContextSwitchTo(caller);

	if (MemoryContextMemAllocated(work->memory, true) / 1024 > (Size) rows_kilobytes())
		put_balances(work);
}

/* Drop rows that were both added and removed, as far as memory allows, before they are joined. */
void
rows_cancel(SignedRows *rows)
{
	Tuplestorestate *before = rows->store;
	Cancellation work = {rows};

	if (rows->added == 0 || rows->removed == 0)
		return;

	work.memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold cancel", ALLOCSET_DEFAULT_SIZES);
	rows->store = tuplestore_begin_heap(false, false, rows_kilobytes());
	rows->added = rows->removed = 0;
	replay(before, rows->desc, add_to_balance, &work);
	if (work.balances != NULL)
		put_balances(&work);
	MemoryContextDelete(work.memory);
	tuplestore_end(before);
}

/* A query of the columns and the sign, to be run in this environment.  Add no rows afterwards. */
Query *
rows_select(SignedRows *rows, QueryEnvironment *environment)
{
	char *name = psprintf("changes_%p", rows->store);
	Query *query = select_create();

	if (get_ENR(environment, name) == NULL)
	{
		EphemeralNamedRelation relation = palloc(sizeof(EphemeralNamedRelationData));

		*relation = (EphemeralNamedRelationData){
			{name, InvalidOid, rows->desc, ENR_NAMED_TUPLESTORE, (double) rows_count(rows)},
			rows->store};
		register_ENR(environment, relation);
	}
	select_from_rows(query, name, environment);
	for (int i = 0; i < rows->desc->natts; i++)
		select_target(&query->targetList, column_var(1, rows->desc, i));
	return query;
}
