/*
 * extreme.c
 *	  The state of min, max and every other aggregate that has a sort operator.
 *
 * Such an aggregate is, by its own declaration, the first row in that operator's order.  Values can
 * be equal and yet look different, like 1.0 and 1.00, and PostgreSQL then returns whichever came
 * first or last.  We break those ties by the values' bytes, which makes the order total.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/sortsupport.h"
#include "utils/syscache.h"

#include "state/decimal.h"

typedef struct ExtremeState
{
	Datum value; /* never compressed or external */
	bool present;
	int32 rough_key; /* of a numeric */
} ExtremeState;

/* Common types are compared without a call, by mapping each value to an integer: its key. */
typedef enum KeyType
{
	KEY_NONE,
	KEY_INT16,
	KEY_INT32,
	KEY_INT64,
	KEY_FLOAT4,
	KEY_FLOAT8,
} KeyType;

typedef struct Ordering
{
	KeyType key_type;
	bool is_numeric; /* in its usual order */
	bool descending;
	int16 typlen;
	bool typbyval;
	SortSupportData sort; /* if there is no key */
} Ordering;

/*
 * Flipping a negative float's magnitude puts the bits in numerical order, with -0 just below 0 and
 * NaNs at both ends.  PostgreSQL has all NaNs above infinity, so we subtract the number of negative
 * ones, which wraps them around to the top.
 */
static inline int64
sort_key(Datum value, KeyType type)
{
	switch (type)
	{
		case KEY_INT16:
			return DatumGetInt16(value);
		case KEY_INT32:
			return DatumGetInt32(value);
		case KEY_FLOAT4:
		{
			int32 bits = DatumGetInt32(value);

			return (int32) ((uint32) (bits ^ (bits >> 31 & PG_INT32_MAX)) - ((1U << 23) - 1));
		}
		case KEY_FLOAT8:
		{
			int64 bits = DatumGetInt64(value);

			return (int64) ((uint64) (bits ^ (bits >> 63 & PG_INT64_MAX)) -
							((UINT64CONST(1) << 52) - 1));
		}
		default:
			return DatumGetInt64(value);
	}
}

static inline bool
key_precedes(Datum a, Datum b, KeyType type, bool descending)
{
	return descending ? sort_key(a, type) > sort_key(b, type)
					  : sort_key(a, type) < sort_key(b, type);
}

/* Of two numerics, one with a greater result is less extreme. */
static inline int32
rough_key(const Ordering *ordering, Datum value)
{
	int32 key = decimal_rough_key((struct varlena *) DatumGetPointer(value));

	return ordering->descending ? -key : key;
}

/* Is a strictly more extreme than b? */
static bool
precedes(Ordering *ordering, Datum a, Datum b)
{
	int order;

	if (ordering->key_type != KEY_NONE)
		return key_precedes(a, b, ordering->key_type, ordering->descending);

	order = ApplySortComparator(a, false, b, false, &ordering->sort);
	return (order != 0 ? order : state_compare_images(a, b, ordering->typlen, ordering->typbyval)) <
		   0;
}

/* Keep the value if it is the most extreme so far. */
static void
offer(Ordering *ordering, ExtremeState *state, Datum value, MemoryContext context)
{
	Datum plain = value;

	if (ordering->typlen == -1)
		plain = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));

	if (!state->present || precedes(ordering, plain, state->value))
	{
		MemoryContext caller = MemoryContextSwitchTo(context);
		Datum copy = datumCopy(plain, ordering->typbyval, ordering->typlen);

		MemoryContextSwitchTo(caller);
		if (state->present && !ordering->typbyval)
			pfree(DatumGetPointer(state->value));
		state->value = copy;
		state->present = true;
		if (ordering->is_numeric)
			state->rough_key = rough_key(ordering, copy);
	}

	if (plain != value)
		pfree(DatumGetPointer(plain));
}

/* May be false of a tie or a NaN that is not more extreme either. */
static inline bool
plainly_loses(Datum value, Datum best, KeyType type, bool descending)
{
	if (type == KEY_FLOAT8)
		return descending ? DatumGetFloat8(value) < DatumGetFloat8(best)
						  : DatumGetFloat8(value) > DatumGetFloat8(best);
	return descending ? sort_key(value, type) <= sort_key(best, type)
					  : sort_key(value, type) >= sort_key(best, type);
}

static pg_attribute_always_inline void
offer_in_order(const StateRows rows, KeyType type, bool descending)
{
	for (int i = 0; i < rows.count; i++)
	{
		ExtremeState *state = row_state(&rows, i);
		Datum value = rows.values[0][i];

		if (likely(state->present && plainly_loses(value, state->value, type, descending)) ||
			row_is_null(&rows, 0, i))
			continue;
		if (!state->present || key_precedes(value, state->value, type, descending))
			state->value = value;
		state->present = true;
	}
}

/* Has the compiler make a loop for each order. */
static pg_attribute_always_inline void
offer_keyed_rows(const StateRows *rows, KeyType type, bool descending)
{
	if (descending)
		offer_in_order(*rows, type, true);
	else
		offer_in_order(*rows, type, false);
}

static void
offer_rows(Ordering *ordering, const StateRows rows, MemoryContext context)
{
	for (int i = 0; i < rows.count; i++)
	{
		ExtremeState *state = row_state(&rows, i);
		Datum value = rows.values[0][i];

		if (row_is_null(&rows, 0, i))
			continue;
		if (ordering->is_numeric && state->present && !VARATT_IS_EXTENDED(DatumGetPointer(value)) &&
			rough_key(ordering, value) > state->rough_key)
			continue;
		offer(ordering, state, value, context);
	}
}

static void
extreme_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	Ordering *ordering = agg->private;

	Assert(rows->sign == 1);
	switch (ordering->key_type)
	{
		case KEY_INT16:
			offer_keyed_rows(rows, KEY_INT16, ordering->descending);
			break;
		case KEY_INT32:
			offer_keyed_rows(rows, KEY_INT32, ordering->descending);
			break;
		case KEY_INT64:
			offer_keyed_rows(rows, KEY_INT64, ordering->descending);
			break;
		case KEY_FLOAT4:
			offer_keyed_rows(rows, KEY_FLOAT4, ordering->descending);
			break;
		case KEY_FLOAT8:
			offer_keyed_rows(rows, KEY_FLOAT8, ordering->descending);
			break;
		case KEY_NONE:
			offer_rows(ordering, *rows, context);
			break;
	}
}

static void
extreme_merge(const StateAggregate *agg, void *state, const void *from, MemoryContext context)
{
	const ExtremeState *other = from;

	if (other->present)
		offer(agg->private, state, other->value, context);
}

/* Both the stored value and the result. */
static Datum
extreme_value(const StateAggregate *agg, const void *from, bool *isnull)
{
	const Ordering *ordering = agg->private;
	const ExtremeState *state = from;

	*isnull = !state->present;
	if (*isnull)
		return (Datum) 0;
	return datumCopy(state->value, ordering->typbyval, ordering->typlen);
}

static void
extreme_decode(const StateAggregate *agg, void *state, Datum value, MemoryContext context)
{
	offer(agg->private, state, value, context);
}

static bool
extreme_removal_matters(const StateAggregate *agg, const void *of, const void *removed_rows)
{
	const ExtremeState *state = of;
	const ExtremeState *removed = removed_rows;

	if (!removed->present)
		return false;
	return !state->present || !precedes(agg->private, state->value, removed->value);
}

static const StateKind extreme_kind = {
	.size = sizeof(ExtremeState),
	.update = extreme_update,
	.merge = extreme_merge,
	.encode = extreme_value,
	.decode = extreme_decode,
	.finish = extreme_value,
	.removal_matters = extreme_removal_matters,
};

/* The aggregate's sort operator, provided that it returns the type that it takes. */
static Oid
sort_operator(Oid aggfnoid)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggfnoid));
	Form_pg_aggregate form;
	Oid sortop;
	Oid result_type;
	Oid *argtypes;
	int nargs;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	form = (Form_pg_aggregate) GETSTRUCT(tuple);
	sortop = form->aggkind == AGGKIND_NORMAL ? form->aggsortop : InvalidOid;
	ReleaseSysCache(tuple);

	result_type = get_func_signature(aggfnoid, &argtypes, &nargs);
	return nargs == 1 && result_type == argtypes[0] ? sortop : InvalidOid;
}

/* Invalid for a user's operator, which can have any order at all. */
static Oid
type_ordered_by(Oid sortop)
{
	Oid left = InvalidOid;
	Oid right;

	if (sortop < FirstGenbkiObjectId)
		op_input_types(sortop, &left, &right);
	return left;
}

static KeyType
key_type_of(Oid type)
{
	switch (type)
	{
		case INT2OID:
			return KEY_INT16;
		case INT4OID:
		case DATEOID:
			return KEY_INT32;
		case INT8OID:
		case MONEYOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return FLOAT8PASSBYVAL ? KEY_INT64 : KEY_NONE;
		case FLOAT4OID:
			return KEY_FLOAT4;
		case FLOAT8OID:
			return FLOAT8PASSBYVAL ? KEY_FLOAT8 : KEY_NONE;
		default:
			return KEY_NONE;
	}
}

/* NULL if the aggregate is not an extreme, or if no column can have the argument's type. */
StateAggregate *
extreme_aggregate(Oid aggfnoid, Oid argtype, Oid collation)
{
	Oid sortop = sort_operator(aggfnoid);
	bool descending;
	Ordering *ordering;
	StateAggregate *agg;

	/* CREATE AGGREGATE does not check that the operator belongs to a B-tree class. */
	if (!OidIsValid(sortop) || !OidIsValid(get_equality_op_for_ordering_op(sortop, &descending)))
		return NULL;
	if (!OidIsValid(argtype) || get_typtype(argtype) == TYPTYPE_PSEUDO)
		return NULL;

	ordering = palloc0(sizeof(Ordering));
	ordering->key_type = key_type_of(type_ordered_by(sortop));
	ordering->is_numeric = type_ordered_by(sortop) == NUMERICOID;
	ordering->descending = descending;
	get_typlenbyval(argtype, &ordering->typlen, &ordering->typbyval);
	if (ordering->key_type == KEY_NONE)
	{
		ordering->sort.ssup_cxt = CurrentMemoryContext;
		ordering->sort.ssup_collation = collation;
		PrepareSortSupportFromOrderingOp(sortop, &ordering->sort);
	}

	agg = palloc0(sizeof(StateAggregate));
	agg->kind = &extreme_kind;
	agg->aggfnoid = aggfnoid;
	agg->nargs = 1;
	agg->stored_type = argtype;
	agg->private = ordering;
	agg->argtype = argtype;
	agg->sortop = sortop;
	agg->collation = collation;
	return agg;
}
