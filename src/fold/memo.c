/*
 * memo.c
 *	  Joining many changed rows to the few that they match, without a query.
 *
 * A row's matches follow from the bytes of the columns that the join's condition mentions: its key.
 * Facts far outnumber their keys.  So once keys are seen to repeat, one query finds the matches of
 * all those met so far, and later rows with such a key need only a lookup.  Any other row is left
 * to the caller, which is why we can give up at any time.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "compat.h"
#include "fold/memo.h"
#include "fold/poll.h"
#include "fold/recompute.h"
#include "query/exprs.h"

/* The caller joins fewer rows than this in the time that a query takes to start. */
#define FIRST_QUERY_ROWS 256

/* How many rows must have come for each new key, for those keys to be worth a query. */
#define ROWS_PER_KEY 4

/* Rows with more matches are better left until those that were added and removed have cancelled. */
#define MAX_MATCHES 4

/* The values of a key, or of one of its matches. */
typedef struct Values
{
	struct Values *next; /* a key's first match, or a match's next */
	bool known;			 /* have a key's matches been found? */
	uint8 matches;
	bool *nulls;
	Datum values[FLEXIBLE_ARRAY_MEMBER];
} Values;

typedef struct MemoEntry
{
	Values *key;
	uint32 hash;
	char status;
} MemoEntry;

struct Memo
{
	MemoJoin join;
	List *key_vars;
	int *key_columns; /* their places in a changed row */
	TupleDesc key_desc;
	TupleDesc match_desc;

	MemoryContext memory;
	struct memohash_hash *hash; /* NULL once we have given up */
	bool full;
	bool useful;
	List *new_keys;
	int64 new_rows; /* that had those keys */
	int64 next_query;

	Values *probe;
	Values *padding;
	Values *joined;
};

static inline uint32
hash_key(const Memo *memo, const Values *key)
{
	uint32 hash = 0;

	for (int i = 0; i < memo->key_desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(memo->key_desc, i);
		uint64 value = key->values[i];

		if (key->nulls[i])
			value = 0;
		else if (!column->attbyval)
			value = datum_image_hash(key->values[i], false, column->attlen);
		hash = murmurhash32(hash + murmurhash32((uint32) (value >> 32)) + (uint32) value);
	}
	return hash;
}

static inline bool
same_key(const Memo *memo, const Values *a, const Values *b)
{
	for (int i = 0; i < memo->key_desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(memo->key_desc, i);

		if (a->nulls[i] != b->nulls[i])
			return false;
		if (!a->nulls[i] && a->values[i] != b->values[i] &&
			(column->attbyval ||
			 !datum_image_eq(a->values[i], b->values[i], false, column->attlen)))
			return false;
	}
	return true;
}

#define SH_PREFIX memohash
#define SH_ELEMENT_TYPE MemoEntry
#define SH_KEY_TYPE Values *
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_key((table)->private_data, key)
#define SH_EQUAL(table, a, b) same_key((table)->private_data, a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) ((entry)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* They are all null. */
static Values *
make_values(int count)
{
	Values *made = palloc0(offsetof(Values, values) + count * (sizeof(Datum) + sizeof(bool)));

	made->nulls = memset(&made->values[count], true, count * sizeof(bool));
	return made;
}

/* It lasts as long as the current memory context. */
Memo *
memo_create(const MemoJoin *join)
{
	Memo *memo = palloc0(sizeof(Memo));
	List *mentioned = pull_var_clause((Node *) join->on, 0);
	ListCell *cell;

	memo->join = *join;
	memo->key_columns = palloc(list_length(join->vars) * sizeof(int));
	foreach (cell, join->vars)
	{
		if (!list_member(mentioned, lfirst(cell)))
			continue;
		memo->key_columns[list_length(memo->key_vars)] = foreach_current_index(cell);
		memo->key_vars = lappend(memo->key_vars, lfirst(cell));
	}
	memo->key_desc = ExecTypeFromExprList(memo->key_vars);
	memo->match_desc = ExecTypeFromExprList(join->other.vars);

	memo->memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold memo", ALLOCSET_DEFAULT_SIZES);
	memo->hash = memohash_create(memo->memory, 64, memo);
	memo->next_query = FIRST_QUERY_ROWS;
	memo->probe = make_values(memo->key_desc->natts);
	memo->padding = make_values(memo->match_desc->natts);
	memo->joined = make_values(list_length(join->vars) + memo->match_desc->natts);
	return memo;
}

static Values *
keep_values(Memo *memo, TupleDesc desc, const Datum *values, const bool *nulls)
{
	MemoryContext caller = MemoryContextSwitchTo(memo->memory);
	Values *kept = make_values(desc->natts);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (!(kept->nulls[i] = nulls[i]))
			kept->values[i] = column->attlen == -1
								  ? PointerGetDatum(PG_DETOAST_DATUM_COPY(values[i]))
								  : datumCopy(values[i], column->attbyval, column->attlen);
	}
	MemoryContextSwitchTo(caller);
	memo->full = MemoryContextMemAllocated(memo->memory, false) / 1024 > (Size) rows_kilobytes();
	return kept;
}

/* The last column is the key's place among the new ones. */
static void
receive_match(TupleTableSlot *slot, void *arg)
{
	Memo *memo = arg;
	Values *key =
		list_nth(memo->new_keys, (int) DatumGetInt64(slot->tts_values[slot->tts_nvalid - 1]));
	Values *match;

	fold_poll();
	if (memo->full || key->matches == MAX_MATCHES)
	{
		key->known = false;
		return;
	}
	key->matches++;
	match = keep_values(memo, memo->match_desc, slot->tts_values, slot->tts_isnull);
	match->next = key->next;
	key->next = match;
}

static void
find_matches(Memo *memo)
{
	MemoryContext context =
		AllocSetContextCreate(memo->memory, "pg_fold memo query", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Operand other = {memo->join.other.vars, copyObject(memo->join.other.query)};
	Var *place = makeVar(ROWS_EXTRA_VARNO, 1, INT8OID, -1, InvalidOid, 0);
	Operand keys = {lappend(list_copy(memo->key_vars), place)};
	SignedRows *rows = rows_create(keys.vars);
	QueryEnvironment *environment = create_queryEnv();
	ListCell *cell;

	foreach (cell, memo->new_keys)
	{
		Values *key = lfirst(cell);

		rows_add_numbered(key->values, key->nulls, 1, rows);
		key->known = true;
	}
	keys.query = rows_select(rows, environment);
	recompute_run(select_join(keys, other, JOIN_INNER, memo->join.on, NIL,
							  lappend(list_copy(other.vars), place)),
				  memo->join.snapshot, environment, receive_match, memo);
	rows_destroy(rows);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);

	memo->new_keys = NIL;
	memo->new_rows = 0;
	memo->useful = true;
}

/* Queries come ever more rarely, since each may have to read all of the other side. */
static void
note_miss(Memo *memo, bool is_new)
{
	if (is_new && !memo->full)
	{
		Values *key = keep_values(memo, memo->key_desc, memo->probe->values, memo->probe->nulls);
		MemoryContext caller = MemoryContextSwitchTo(memo->memory);
		bool found;

		memohash_insert(memo->hash, key, &found);
		memo->new_keys = lappend(memo->new_keys, key);
		MemoryContextSwitchTo(caller);
	}

	if (memo->full && !memo->useful)
	{
		memo->hash = NULL;
		MemoryContextReset(memo->memory);
	}
	else if (!memo->full && memo->new_keys != NIL && ++memo->new_rows >= memo->next_query &&
			 memo->new_rows >= (int64) ROWS_PER_KEY * list_length(memo->new_keys))
	{
		memo->next_query = 4 * memo->new_rows;
		find_matches(memo);
	}
}

static inline void
put_joined(Memo *memo, const Values *match, int sign)
{
	Values *joined = memo->joined;
	int first = list_length(memo->join.vars);

	for (int i = 0; i < memo->match_desc->natts; i++)
	{
		joined->values[first + i] = match->values[i];
		joined->nulls[first + i] = match->nulls[i];
	}
	memo->join.sink(joined->values, joined->nulls, sign, memo->join.arg);
}

static MemoEntry *
look_up(Memo *memo, const Datum *values, const bool *nulls)
{
	for (int i = 0; i < memo->key_desc->natts; i++)
	{
		memo->probe->values[i] = values[memo->key_columns[i]];
		memo->probe->nulls[i] = nulls[memo->key_columns[i]];
	}
	return memohash_lookup(memo->hash, memo->probe);
}

/* A RowSink. */
void
memo_put(const Datum *values, const bool *nulls, int sign, void *arg)
{
	Memo *memo = arg;
	MemoEntry *entry = memo->hash != NULL ? look_up(memo, values, nulls) : NULL;

	if (entry == NULL || !entry->key->known)
	{
		rows_add(values, nulls, sign, memo->join.rest);
		if (memo->hash != NULL)
			note_miss(memo, entry == NULL);
		return;
	}

	for (int i = 0; i < list_length(memo->join.vars); i++)
	{
		memo->joined->values[i] = values[i];
		memo->joined->nulls[i] = nulls[i];
	}
	if (entry->key->next == NULL && memo->join.pads)
		put_joined(memo, memo->padding, sign);
	for (const Values *match = entry->key->next; match != NULL; match = match->next)
		put_joined(memo, match, sign);
}
