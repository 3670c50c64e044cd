/*
 * groups.c
 *	  The changes of a set of groups, as states, in bounded memory.
 *
 * Groups gather in a hash table.  When that is full it is emptied into a sort, and the set is later
 * read back in chunks that fit, each group merged and whole within one chunk.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "fold/groups.h"
#include "fold/poll.h"

#define ARENA_BLOCK 8000

/* Up to this size, the hash table is kept no more than a quarter full. */
#define SPARSE_SLOTS (256 * 1024)

typedef struct GroupEntry
{
	DeltaGroup *group;
	uint32 hash;
	char status;
} GroupEntry;

typedef struct GroupTable
{
	MemoryContext context; /* of the whole set */
	Size budget;
	Size group_size;
	DeltaGroup *probe;

	struct grouphash_hash *hash;
	int capacity; /* of set->groups */
	char *arena;
	Size arena_left;
	bool unread;
	DeltaGroup *latest; /* of the last changed row */

	/* A spilled row is the keys, the hash, "changed", and the encoded states. */
	Tuplesortstate *sort;
	int sort_options;
	ResourceOwner sort_owner;
	bool sorted;
	TupleTableSlot *spill_in;
	TupleTableSlot *spill_out;
	MemoryContext scratch;
} GroupTable;

static inline bool
same_group(const GroupSet *set, const DeltaGroup *a, const DeltaGroup *b)
{
	const bool *a_nulls = group_nulls(set, a);
	const bool *b_nulls = group_nulls(set, b);

	if (!set->keys->all_bitwise)
		return keys_equal(set->keys, a->keys, a_nulls, b->keys, b_nulls);
	for (int i = 0; i < set->keys->nkeys; i++)
	{
		if (a->keys[i] != b->keys[i] || a_nulls[i] != b_nulls[i])
			return false;
	}
	return true;
}

static uint32
hash_group(const GroupSet *set, const DeltaGroup *group)
{
	return keys_hash(set->keys, group->keys, group_nulls(set, group));
}

#define SH_PREFIX grouphash
#define SH_ELEMENT_TYPE GroupEntry
#define SH_KEY_TYPE DeltaGroup *
#define SH_KEY group
#define SH_HASH_KEY(table, key) hash_group((table)->private_data, key)
#define SH_EQUAL(table, a, b) same_group((table)->private_data, a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) ((entry)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static void
empty_table(GroupSet *set)
{
	GroupTable *table = set->table;

	MemoryContextReset(set->memory);
	table->hash = grouphash_create(set->memory, 64, set);
	table->capacity = 64;
	table->arena_left = 0;
	table->latest = NULL;
	set->groups = MemoryContextAlloc(set->memory, table->capacity * sizeof(DeltaGroup *));
	set->count = 0;
}

static GroupSet *
create_set(const ViewPlan *plan, int nstates, int kilobytes, bool rereadable)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold group set", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GroupSet *set = palloc0(sizeof(GroupSet));
	GroupTable *table = palloc0(sizeof(GroupTable));
	Size size = MAXALIGN(offsetof(DeltaGroup, keys) + plan->nkeys * (sizeof(Datum) + sizeof(bool)));

	set->plan = plan;
	set->keys = keys_prepare(plan);
	set->table = table;
	set->spilled = SPAN_EMPTY;
	set->memory = AllocSetContextCreate(context, "pg_fold groups", ALLOCSET_DEFAULT_MINSIZE,
										ALLOCSET_DEFAULT_INITSIZE, (Size) 128 * 1024);

	table->context = context;
	table->budget = (Size) kilobytes * 1024 / 2;
	table->probe = palloc0(size);
	table->sort_options = rereadable ? TUPLESORT_RANDOMACCESS : TUPLESORT_NONE;
	table->sort_owner = CurrentResourceOwner;

	set->nstates = nstates;
	set->offsets = palloc(set->nstates * sizeof(StateOffsets));
	for (int i = 0; i < set->nstates; i++)
	{
		const StateAggregate *agg = plan->partials[i].agg;

		set->offsets[i].added = size;
		if (!state_is_reversible(agg))
			size += MAXALIGN(agg->kind->size);
		set->offsets[i].removed = size;
		size += MAXALIGN(agg->kind->size);
	}
	table->group_size = size;

	empty_table(set);
	MemoryContextSwitchTo(caller);
	return set;
}

/* "kilobytes" covers the table and the sort.  Only a rereadable set can be rewound twice. */
GroupSet *
groups_create(const ViewPlan *plan, int kilobytes, bool rereadable)
{
	GroupSet *set;

	if (plan->kind != PLAN_WINDOWS)
		return create_set(plan, plan->recomputed ? 0 : plan->npartials, kilobytes, rereadable);

	set = create_set(plan, 0, kilobytes / 2, rereadable);
	set->members = create_set(plan, 1, kilobytes / 2, rereadable);
	return set;
}

void
groups_destroy(GroupSet *set)
{
	if (set->members != NULL)
		groups_destroy(set->members);
	if (set->table->sort != NULL)
		tuplesort_end(set->table->sort);
	MemoryContextDelete(set->table->context);
}

/* A new group with the probe's keys and empty states. */
static pg_noinline DeltaGroup *
add_group(GroupSet *set)
{
	GroupTable *table = set->table;
	MemoryContext caller = MemoryContextSwitchTo(set->memory);
	DeltaGroup *group;

	if (table->arena_left < table->group_size)
	{
		table->arena_left = Max(ARENA_BLOCK, table->group_size);
		table->arena = palloc0(table->arena_left);
	}
	group = (DeltaGroup *) table->arena;
	table->arena += table->group_size;
	table->arena_left -= table->group_size;

	for (int i = 0; i < set->keys->nkeys; i++)
	{
		const PlanKey *key = &set->plan->keys[i];
		Datum value = table->probe->keys[i];
		bool isnull = group_nulls(set, table->probe)[i];

		if (!isnull && !key->typbyval)
			value = key->typlen == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
									  : datumCopy(value, false, key->typlen);
		group->keys[i] = value;
		group_nulls(set, group)[i] = isnull;
	}

	if (set->count == table->capacity)
	{
		table->capacity *= 2;
		set->groups = repalloc_huge(set->groups, table->capacity * sizeof(DeltaGroup *));
	}
	set->groups[set->count++] = group;

	MemoryContextSwitchTo(caller);
	return group;
}

static inline DeltaGroup *
enter_probe(GroupSet *set, uint32 hash)
{
	GroupTable *table = set->table;
	GroupEntry *entry = grouphash_lookup_hash(table->hash, table->probe, hash);
	DeltaGroup *group;
	bool found;

	if (likely(entry != NULL))
		return entry->group;
	group = add_group(set);
	grouphash_insert_hash(table->hash, group, hash, &found);

	/* Lookups far outnumber groups, and each collision is a mispredicted branch. */
	if (table->hash->size < Min(SPARSE_SLOTS, table->budget / 8 / sizeof(GroupEntry)) &&
		set->count > (int) (table->hash->size / 4))
		grouphash_grow(table->hash, 2 * table->hash->size);
	return group;
}

static uint32
load_probe(GroupSet *set, const Datum *keys, const bool *nulls)
{
	DeltaGroup *probe = set->table->probe;

	for (int i = 0; i < set->keys->nkeys; i++)
	{
		bool isnull = nulls[i] || (set->members != NULL && !set->plan->keys[i].narrows);

		probe->keys[i] = isnull ? (Datum) 0 : keys[i];
		group_nulls(set, probe)[i] = isnull;
	}
	return hash_group(set, probe);
}

/*
 * Have a batch's cache misses overlap: first those of the table's entries, then of their groups.
 * Unless it is inlined, GCC takes the call to have no effect and drops it.
 */
static pg_attribute_always_inline void
prefetch_groups(const grouphash_hash *table, const uint32 *hashes, int rows)
{
	for (int row = 0; row < rows; row++)
		__builtin_prefetch(&table->data[hashes[row] & table->sizemask]);
	for (int row = 0; row < rows; row++)
		__builtin_prefetch(table->data[hashes[row] & table->sizemask].group);
}

/*
 * Sensors are mostly polled in turn, so a row's group tends to be the one that came next last time.
 * Returns for how many rows that holds, which then need no hashing.
 */
static int
follow_successors(GroupSet *set, Column *const *keys, int rows, DeltaGroup **groups)
{
	DeltaGroup *group = set->table->latest;
	int nkeys = set->keys->nkeys;

	if (group == NULL || !set->keys->all_bitwise)
		return 0;
	for (int row = 0; row < rows; row++)
	{
		if ((group = group->successor) == NULL)
			return row;
		for (int i = 0; i < nkeys; i++)
		{
			if (group->keys[i] != keys[i]->values[row] ||
				group_nulls(set, group)[i] != keys[i]->nulls[row])
				return row;
		}
		set->table->latest = groups[row] = group;
	}
	return rows;
}

/* Find or add the group of each changed row. */
void
groups_change(GroupSet *set, Column *const *keys, int rows, DeltaGroup **groups)
{
	DeltaGroup *probe = set->table->probe;
	bool *nulls = group_nulls(set, probe);
	int nkeys = set->keys->nkeys;
	int row = follow_successors(set, keys, rows, groups);
	uint32 hashes[BATCH_MAX_ROWS];

	if (row == rows)
		return;
	keys_hash_columns(set->keys, keys, rows, hashes);
	prefetch_groups(set->table->hash, hashes, rows);
	for (; row < rows; row++)
	{
		for (int i = 0; i < nkeys; i++)
		{
			probe->keys[i] = keys[i]->values[row];
			nulls[i] = keys[i]->nulls[row];
		}
		groups[row] = enter_probe(set, hashes[row]);
		groups[row]->changed = true;
		if (set->table->latest != NULL)
			set->table->latest->successor = groups[row];
		set->table->latest = groups[row];
	}
}

/* Have the set list a group, whether or not it has changed. */
void
groups_include(GroupSet *set, const Datum *keys, const bool *nulls)
{
	enter_probe(set, load_probe(set, keys, nulls));
	groups_make_room(set);
}

/* Looks only among the groups in memory. */
DeltaGroup *
groups_find(GroupSet *set, const Datum *keys, const bool *nulls)
{
	uint32 hash = load_probe(set, keys, nulls);
	GroupEntry *entry = grouphash_lookup_hash(set->table->hash, set->table->probe, hash);

	return entry != NULL ? entry->group : NULL;
}

static void
begin_sort(GroupSet *set)
{
	GroupTable *table = set->table;
	const ViewPlan *plan = set->plan;
	MemoryContext caller = MemoryContextSwitchTo(table->context);
	TupleDesc desc = CreateTemplateTupleDesc(plan->nkeys + 2 + 2 * set->nstates);
	AttrNumber column = 1;

	for (; column <= plan->nkeys; column++)
		TupleDescCopyEntry(desc, column, plan->store_desc, column);
	TupleDescInitEntry(desc, column++, NULL, INT4OID, -1, 0);
	TupleDescInitEntry(desc, column++, NULL, BOOLOID, -1, 0);
	for (int i = 0; i < 2 * set->nstates; i++)
		TupleDescInitEntry(desc, column++, NULL, plan->partials[i / 2].agg->stored_type, -1, 0);

	table->sort =
		keys_sort_begin(plan, desc, plan->nkeys, (int) (table->budget / 1024), table->sort_options);
	table->spill_in = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	table->spill_out = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	table->scratch = AllocSetContextCreate(table->context, "pg_fold spill", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(caller);
}

static void
encode_group(GroupSet *set, const DeltaGroup *group, Datum *values, bool *nulls)
{
	int column = set->keys->nkeys;

	memcpy(values, group->keys, column * sizeof(Datum));
	memcpy(nulls, group_nulls(set, group), column * sizeof(bool));
	nulls[column] = nulls[column + 1] = false;
	values[column++] = Int32GetDatum((int32) hash_group(set, group));
	values[column++] = BoolGetDatum(group->changed);

	for (int i = 0; i < set->nstates; i++, column += 2)
	{
		const StateAggregate *agg = set->plan->partials[i].agg;
		const char *base = (const char *) group;

		values[column] = agg->kind->encode(agg, base + set->offsets[i].added, &nulls[column]);
		nulls[column + 1] = true;
		if (!state_is_reversible(agg))
			values[column + 1] =
				agg->kind->encode(agg, base + set->offsets[i].removed, &nulls[column + 1]);
	}
}

/* The least span that holds all the groups' buckets. */
Span
groups_buckets(const GroupSet *set)
{
	Span buckets = set->spilled;

	for (int i = 0; i < set->count; i++)
		buckets = span_extend(buckets, plan_position(set->plan, set->groups[i]->keys,
													 group_nulls(set, set->groups[i])));
	return buckets;
}

static void
spill(GroupSet *set)
{
	GroupTable *table = set->table;
	ResourceOwner owner = CurrentResourceOwner;
	MemoryContext caller;

	if (table->sort == NULL)
		begin_sort(set);

	set->spilled = groups_buckets(set);

	/* The files must outlive any subtransaction that the set is being filled in. */
	CurrentResourceOwner = table->sort_owner;
	caller = MemoryContextSwitchTo(table->scratch);
	for (int i = 0; i < set->count; i++)
	{
		const DeltaGroup *group = set->groups[i];

		fold_poll();
		ExecClearTuple(table->spill_in);
		encode_group(set, group, table->spill_in->tts_values, table->spill_in->tts_isnull);
		tuplesort_puttupleslot(table->sort, ExecStoreVirtualTuple(table->spill_in));
		MemoryContextReset(table->scratch);
	}
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	empty_table(set);
}

static bool
is_full(const GroupSet *set)
{
	return MemoryContextMemAllocated(set->memory, false) > set->table->budget;
}

/* Call this whenever no pointer to a group is being held. */
void
groups_make_room(GroupSet *set)
{
	if (is_full(set))
		spill(set);
}

/* Prepare to read the set, after which nothing can be added. */
void
groups_rewind(GroupSet *set)
{
	GroupTable *table = set->table;

	table->unread = true;
	if (table->sort == NULL)
		return;

	if (table->sorted)
		tuplesort_rescan(table->sort);
	else
	{
		spill(set);
		tuplesort_performsort(table->sort);
		table->sorted = true;
	}
	table->unread = tuplesort_gettupleslot(table->sort, true, false, table->spill_out, NULL);
}

static void
merge_encoded(GroupSet *set, const StateAggregate *agg, void *state, Datum encoded)
{
	void *other = palloc0(agg->kind->size);

	agg->kind->decode(agg, other, encoded, CurrentMemoryContext);
	agg->kind->merge(agg, state, other, set->memory);
}

/* Merge in keys followed by encoded states.  This leaves garbage in the current memory context. */
void
groups_absorb(GroupSet *set, const Datum *values, const bool *nulls)
{
	DeltaGroup *group = enter_probe(set, load_probe(set, values, nulls));

	for (int i = 0, column = set->keys->nkeys; i < set->nstates; i++, column++)
	{
		if (!nulls[column])
			merge_encoded(set, set->plan->partials[i].agg, (char *) group + set->offsets[i].added,
						  values[column]);
	}
	groups_make_room(set);
}

static void
merge_spilled(GroupSet *set, const Datum *values, const bool *nulls)
{
	MemoryContext caller = MemoryContextSwitchTo(set->table->scratch);
	DeltaGroup *group = enter_probe(set, load_probe(set, values, nulls));
	int column = set->keys->nkeys + 2;

	group->changed |= DatumGetBool(values[column - 1]);
	for (int i = 0; i < 2 * set->nstates; i++, column++)
	{
		StateOffsets offsets = set->offsets[i / 2];

		if (!nulls[column])
			merge_encoded(set, set->plan->partials[i / 2].agg,
						  (char *) group + (i % 2 == 0 ? offsets.added : offsets.removed),
						  values[column]);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(set->table->scratch);
}

/* Bring the next groups into set->groups.  False when there are no more. */
bool
groups_next_chunk(GroupSet *set)
{
	GroupTable *table = set->table;
	TupleTableSlot *row = table->spill_out;
	Datum last_hash = 0;

	if (!table->unread)
		return false;
	if (table->sort == NULL)
	{
		table->unread = false;
		return true;
	}

	empty_table(set);
	while (table->unread)
	{
		fold_poll();
		slot_getallattrs(row);
		if (set->count > 0 && row->tts_values[set->keys->nkeys] != last_hash && is_full(set))
			break;
		last_hash = row->tts_values[set->keys->nkeys];
		merge_spilled(set, row->tts_values, row->tts_isnull);
		table->unread = tuplesort_gettupleslot(table->sort, true, false, row, NULL);
	}
	return true;
}
