/*
 * pick.c
 *	  The aggregates fold.first and fold.last, which pick one row's value.
 *
 * Rows are ordered as by ORDER BY ts, seq, value, so that nulls come last.  Rows that are still
 * equal, or whose values have no order, are ordered by their bytes.  A row with no time is ignored.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "state/kinds.h"
#include "types/aggregate.h"
#include "types/pick_field.h"

#define TAG_FIRST 26
#define TAG_LAST 27

/* In the order of the arguments.  Where there is no seq, it is null. */
enum
{
	PICK_VALUE,
	PICK_TIME,
	PICK_SEQ,
	PICK_FIELDS
};

/* A row.  As a state, it owns its fields. */
typedef struct Pick
{
	bool present;
	NullableDatum fields[PICK_FIELDS];
} Pick;

static inline PickField *
fields_of(const StateAggregate *agg)
{
	return type_call(agg)->private;
}

static inline bool
picks_last(const StateAggregate *agg)
{
	return type_call(agg)->aggregate == &last_aggregate;
}

static void *
pick_prepare(const StateAggregate *agg)
{
	const Oid *argtypes = type_call(agg)->argtypes;
	PickField *fields = palloc(PICK_FIELDS * sizeof(PickField));

	field_prepare(&fields[PICK_VALUE], argtypes[PICK_VALUE], agg->collation);
	field_prepare(&fields[PICK_TIME], argtypes[PICK_TIME], agg->collation);
	field_prepare(&fields[PICK_SEQ], INT8OID, InvalidOid);

	if (fields[PICK_TIME].sort.comparator == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("cannot order rows by type %s", format_type_be(argtypes[PICK_TIME])),
				 errhint("Give the value, and then a time or another type that can be sorted.")));
	return fields;
}

static bool
pick_can_be_stored(const StateAggregate *agg)
{
	return fields_of(agg)[PICK_VALUE].format != FORMAT_IMAGE &&
		   fields_of(agg)[PICK_TIME].format != FORMAT_IMAGE;
}

/* Would a be picked rather than b, whichever came first? */
static inline bool
beats(const StateAggregate *agg, const Pick *a, const Pick *b)
{
	PickField *fields = fields_of(agg);
	const NullableDatum *x = a->fields;
	const NullableDatum *y = b->fields;
	int order = field_compare(&fields[PICK_TIME], x[PICK_TIME], y[PICK_TIME]);

	if (order == 0)
		order = field_compare(&fields[PICK_SEQ], x[PICK_SEQ], y[PICK_SEQ]);
	if (order == 0)
		order = field_compare(&fields[PICK_VALUE], x[PICK_VALUE], y[PICK_VALUE]);
	if (order == 0)
		order = field_compare_bytes(&fields[PICK_VALUE], x[PICK_VALUE], y[PICK_VALUE]);

	/* This changes no result, but settles which of two equal times is encoded. */
	if (order == 0)
		order = field_compare_bytes(&fields[PICK_TIME], x[PICK_TIME], y[PICK_TIME]);
	return picks_last(agg) ? order > 0 : order < 0;
}

/* Keep a copy of the row if it is the best so far. */
static void
pick_merge(const StateAggregate *agg, void *state, const void *other, MemoryContext context)
{
	Pick *kept = state;
	const Pick *row = other;

	if (!row->present || (kept->present && !beats(agg, row, kept)))
		return;

	for (int i = 0; i < PICK_FIELDS; i++)
	{
		if (kept->present)
			field_free(&fields_of(agg)[i], kept->fields[i]);
		kept->fields[i] = field_copy(&fields_of(agg)[i], row->fields[i], context);
	}
	kept->present = true;
}

static void
pick_update(const StateAggregate *agg, const StateRows *rows, MemoryContext context)
{
	Assert(rows->sign == 1);
	for (int i = 0; i < rows->count; i++)
	{
		Pick row = {!row_is_null(rows, PICK_TIME, i), {[PICK_SEQ] = {0, true}}};

		for (int arg = 0; arg < agg->nargs; arg++)
			row.fields[arg] = (NullableDatum){rows->values[arg][i], row_is_null(rows, arg, i)};
		pick_merge(agg, row_state(rows, i), &row, context);
	}
}

static Datum
pick_encode(const StateAggregate *agg, const void *state, bool *isnull)
{
	const Pick *pick = state;
	Writer writer;

	state_begin_encoding(&writer, picks_last(agg) ? TAG_LAST : TAG_FIRST);
	for (int i = 0; pick->present && i < PICK_FIELDS; i++)
		field_write(&writer, &fields_of(agg)[i], pick->fields[i]);
	return state_end_encoding(&writer, isnull);
}

static void
pick_decode(const StateAggregate *agg, void *state, Datum value, MemoryContext context)
{
	Pick row = {.present = true};
	Reader reader;

	if (!state_begin_decoding(&reader, value, picks_last(agg) ? TAG_LAST : TAG_FIRST))
		return;

	for (int i = 0; i < PICK_FIELDS; i++)
		row.fields[i] = field_read(&reader, &fields_of(agg)[i]);
	codec_require(&reader, !row.fields[PICK_TIME].isnull, "The row has no time.");
	codec_end_reading(&reader);
	pick_merge(agg, state, &row, context);
}

static Datum
pick_finish(const StateAggregate *agg, const void *state, bool *isnull)
{
	const Pick *pick = state;
	NullableDatum result = {0, true};

	if (pick->present)
		result =
			field_copy(&fields_of(agg)[PICK_VALUE], pick->fields[PICK_VALUE], CurrentMemoryContext);
	*isnull = result.isnull;
	return result.value;
}

static bool
pick_removal_matters(const StateAggregate *agg, const void *state, const void *removed_rows)
{
	const Pick *kept = state;
	const Pick *removed = removed_rows;

	return removed->present && !(kept->present && beats(agg, kept, removed));
}

static const StateKind pick_kind = {
	.size = sizeof(Pick),
	.update = pick_update,
	.merge = pick_merge,
	.encode = pick_encode,
	.decode = pick_decode,
	.finish = pick_finish,
	.removal_matters = pick_removal_matters,
};

const TypeAggregate first_aggregate = {
	.name = "first",
	.kind = &pick_kind,
	.prepare = pick_prepare,
	.can_be_stored = pick_can_be_stored,
};

const TypeAggregate last_aggregate = {
	.name = "last",
	.kind = &pick_kind,
	.prepare = pick_prepare,
	.can_be_stored = pick_can_be_stored,
};
