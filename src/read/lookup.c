/*
 * lookup.c
 *	  Finding the changed groups that a join asks for, without going through them all.
 *
 * The conditions are a scan's key conditions, with the key on the left and a Const on the right.
 * From one rescan to the next, only the values of those Consts change.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "read/lookup.h"

/* The groups, in order of the hash of those of their keys that the conditions fix. */
struct Lookup
{
	GroupSet *set;
	Datum *values;
	bool *ignored;
	uint32 *hashes;
	DeltaGroup **groups;
};

typedef struct Hashed
{
	uint32 hash;
	DeltaGroup *group;
} Hashed;

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* How the condition compares its key, if that is with one value that we can read as the key's type.
 */
static StrategyNumber
strategy_of(Expr *condition, int *key, Const **value)
{
	OpExpr *op = (OpExpr *) condition;
	Var *var;
	Oid left;
	Oid right;

	if (!IsA(condition, OpExpr))
		return InvalidStrategy;
	var = linitial_node(Var, pull_var_clause((Node *) op, 0));
	*key = var->varattno - 1;
	*value = lsecond_node(Const, op->args);

	op_input_types(op->opno, &left, &right);
	if (left != right && !(is_integer(left) && is_integer(right)))
		return InvalidStrategy;
	return get_op_opfamily_strategy(
		op->opno, lookup_type_cache(var->vartype, TYPECACHE_BTREE_OPFAMILY)->btree_opf);
}

static int64
position_of_const(const Const *value)
{
	return position_of(value->constvalue, false, getBaseType(value->consttype));
}

/* The buckets that all of the conditions can be true of. */
Span
lookup_buckets(const Timeline *timeline, List *conditions)
{
	Span buckets = SPAN_ALL;
	ListCell *cell;

	foreach (cell, timeline != NULL ? conditions : NIL)
	{
		int key;
		Const *value;
		StrategyNumber strategy = strategy_of(lfirst(cell), &key, &value);

		if (strategy == InvalidStrategy || key != timeline->key)
			continue;
		if (value->constisnull)
			return SPAN_EMPTY;
		if (strategy <= BTEqualStrategyNumber)
			buckets.high = Min(buckets.high, position_of_const(value));
		if (strategy >= BTEqualStrategyNumber)
			buckets.low = Max(buckets.low, position_of_const(value));
	}
	return buckets;
}

/* Note the keys that the conditions fix, and their values.  False if one is null, and so matches
 * none. */
static bool
load_values(Lookup *lookup, List *conditions)
{
	bool possible = true;
	ListCell *cell;

	memset(lookup->ignored, true, lookup->set->plan->nkeys * sizeof(bool));
	foreach (cell, conditions)
	{
		int key;
		Const *value;
		Oid type;

		if (strategy_of(lfirst(cell), &key, &value) != BTEqualStrategyNumber)
			continue;
		type = getBaseType(lookup->set->plan->keys[key].type);
		possible &= !value->constisnull;
		lookup->ignored[key] = false;
		lookup->values[key] = is_integer(type) && !value->constisnull
								  ? position_value(position_of_const(value), type)
								  : value->constvalue;
	}
	return possible;
}

static int
compare_hashed(const void *a, const void *b)
{
	uint32 left = ((const Hashed *) a)->hash;
	uint32 right = ((const Hashed *) b)->hash;

	return (left > right) - (left < right);
}

/* The set must not have spilled. */
Lookup *
lookup_create(GroupSet *set, List *conditions)
{
	int nkeys = set->plan->nkeys;
	Lookup *lookup = palloc(sizeof(Lookup));
	Hashed *hashed = palloc_extended(set->count * sizeof(Hashed), MCXT_ALLOC_HUGE);
	bool *nulls = palloc(nkeys * sizeof(bool));

	*lookup = (Lookup){set, palloc0(nkeys * sizeof(Datum)), palloc(nkeys * sizeof(bool)),
					   palloc_extended(set->count * sizeof(uint32), MCXT_ALLOC_HUGE),
					   palloc_extended(set->count * sizeof(DeltaGroup *), MCXT_ALLOC_HUGE)};
	load_values(lookup, conditions);

	for (int i = 0; i < set->count; i++)
	{
		for (int key = 0; key < nkeys; key++)
			nulls[key] = lookup->ignored[key] || group_nulls(set, set->groups[i])[key];
		hashed[i] = (Hashed){keys_hash(set->keys, set->groups[i]->keys, nulls), set->groups[i]};
	}
	qsort(hashed, set->count, sizeof(Hashed), compare_hashed);

	for (int i = 0; i < set->count; i++)
	{
		lookup->hashes[i] = hashed[i].hash;
		lookup->groups[i] = hashed[i].group;
	}
	pfree(hashed);
	return lookup;
}

/* Points to the groups that may meet the conditions, and returns their number. */
int
lookup_candidates(Lookup *lookup, List *conditions, DeltaGroup ***groups)
{
	int low = 0;
	int high = lookup->set->count;
	uint32 hash;

	*groups = lookup->groups;
	if (!load_values(lookup, conditions))
		return 0;
	hash = keys_hash(lookup->set->keys, lookup->values, lookup->ignored);

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (lookup->hashes[middle] < hash)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < lookup->set->count && lookup->hashes[high] == hash)
		high++;
	*groups += low;
	return high - low;
}
