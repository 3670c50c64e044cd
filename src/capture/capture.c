/*
 * capture.c
 *	  The WHEN function of the capture triggers.
 *
 * A row trigger's WHEN clause sees every change of a table, by whatever route, at a fraction of the
 * cost of queueing and firing an event.  So that is where rows are buffered.  It says "true" once
 * in a statement, and that one event writes what is left in the buffers.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/primnodes.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "capture/buffer.h"
#include "capture/capture.h"
#include "catalog/objects.h"
#include "compat.h"

/* A table that is a source, or one of its partitions. */
typedef struct Feeder
{
	struct
	{
		Oid table;
		int log;
	} key;
	Oid source; /* invalid if the table does not feed the log after all */
} Feeder;

/* One trigger in one statement. */
typedef struct Site
{
	Oid table;
	int sign;
	bool capturing;
	bool queued;
	RowStream removed;
	RowStream added;
	NullableDatum *unpacked; /* if rows come as one record each */
} Site;

static HTAB *feeders = NULL;

static Muting *muted = NULL;

PG_FUNCTION_INFO_V1(fold_capture);
PG_FUNCTION_INFO_V1(fold_capture_flush);

static void
forget_feeders(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS scan;
	Feeder *feeder;

	hash_seq_init(&scan, feeders);
	while ((feeder = hash_seq_search(&scan)) != NULL)
	{
		if (!OidIsValid(relid) || relid == feeder->key.table)
			hash_search(feeders, &feeder->key, HASH_REMOVE, NULL);
	}
}

void
capture_init(void)
{
	HASHCTL control = {.keysize = offsetof(Feeder, source), .entrysize = sizeof(Feeder)};

	feeders = hash_create("pg_fold feeders", 16, &control, HASH_ELEM | HASH_BLOBS);
	CacheRegisterRelcacheCallback(forget_feeders, 0);
	buffer_init();
}

static int
trigger_depth(void)
{
	return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH));
}

/*
 * Until capture_unmute, which must follow an error too, leave out of the logs what the caller's own
 * statements remove from a table.  What their triggers do is logged as ever.
 */
void
capture_mute(Muting *muting)
{
	muting->depth = trigger_depth();
	muting->context = CurrentMemoryContext;
	muting->outer = muted;
	muted = muting;
}

void
capture_unmute(void)
{
	muted = muted->outer;
}

/* For a WHEN clause, or else a trigger's function. */
bool
capture_is_muted(Oid table, bool in_trigger)
{
	return muted != NULL && table == muted->table && trigger_depth() == muted->depth + in_trigger;
}

/* If so, its source and its views' histories are not yet in step. */
bool
capture_is_muting(int log)
{
	for (const Muting *muting = muted; muting != NULL; muting = muting->outer)
	{
		if (list_member_int(muting->logs, log))
			return true;
	}
	return false;
}

/* It tells a table's rows from those that it gets after a TRUNCATE. */
Oid
capture_file_of(Oid table)
{
	return DatumGetObjectId(DirectFunctionCall1(pg_relation_filenode, ObjectIdGetDatum(table)));
}

void
capture_refuse_if_sealed(Oid table)
{
	for (const Muting *muting = muted; muting != NULL; muting = muting->outer)
	{
		if (muting->sealed_files != NIL &&
			list_member_oid(muting->sealed_files, capture_file_of(table)))
			ereport(ERROR, (errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
							errmsg("a trigger changed partition \"%s\" while it was being retired",
								   get_rel_name(table)),
							errhint("Let TRUNCATE triggers read it, but not write to it.")));
	}
}

static void
note_any_cascade(int log)
{
	MemoryContext caller;

	/* Only the server's queries for foreign keys run in this mode. */
	if (muted == NULL || !InNoForceRLSOperation())
		return;
	caller = MemoryContextSwitchTo(muted->context);
	muted->cascaded_logs = list_append_unique_int(muted->cascaded_logs, log);
	MemoryContextSwitchTo(caller);
}

/*
 * The log's source, if the table's rows are its rows.  They are not if the trigger was copied from
 * elsewhere, or was restored without its log; and a row that moves between partitions is reported
 * once more on their parent, which has no rows.
 */
static Oid
source_fed_by(Oid table, int log)
{
	Feeder wanted = {{table, log}};
	Feeder *feeder = hash_search(feeders, &wanted.key, HASH_FIND, NULL);

	if (feeder != NULL)
		return feeder->source;
	if (get_rel_relkind(table) != RELKIND_RELATION)
		return InvalidOid;

	wanted.source = log_source(log);
	if (wanted.source != table && !list_member_oid(get_partition_ancestors(table), wanted.source))
		wanted.source = InvalidOid;

	feeder = hash_search(feeders, &wanted.key, HASH_ENTER, NULL);
	*feeder = wanted;
	return feeder->source;
}

/* Only in a trigger's WHEN clause does a column of OLD or NEW look like this. */
static bool
is_trigger_column(const Node *node)
{
	return IsA(node, Var) &&
		   (((const Var *) node)->varno == INNER_VAR || ((const Var *) node)->varno == OUTER_VAR);
}

/* Writers need the right to call us, so we must see to it that they cannot make rows up. */
static void
refuse_call(void)
{
	ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("fold.capture can be called only by a continuous view's triggers"),
					errhint("Change the table, and its views follow.")));
}

static BatchField
describe_column(const Node *arg, Oid table, Oid source)
{
	const Var *var = (const Var *) arg;
	BatchField field;

	if (!is_trigger_column(arg) || var->varattno <= 0)
		refuse_call();

	field.slot = var->varattno;
	if (table != source)
		field.slot = get_attnum(source, get_attname(table, var->varattno, false));
	field.type = var->vartype;
	get_typlenbyval(field.type, &field.typlen, &field.typbyval);
	return field;
}

static void
describe_row(Site *site, List *args, Oid source, int log)
{
	int sides = site->sign == 0 ? 2 : 1;
	List *columns = NIL;
	BatchField *fields;
	int nfields;
	bool records = IsA(llast(args), RowExpr);
	ListCell *cell;

	for_each_from (cell, args, CAPTURE_FIXED_ARGS)
	{
		if (IsA(lfirst(cell), RowExpr) != records)
			refuse_call();
		if (records)
			columns = list_concat(columns, lfirst_node(RowExpr, cell)->args);
		else
			columns = lappend(columns, lfirst(cell));
	}
	nfields = list_length(columns) / sides;
	if (nfields * sides != list_length(columns))
		refuse_call();
	if (records)
		site->unpacked = palloc(list_length(columns) * sizeof(NullableDatum));

	fields = palloc(list_length(columns) * sizeof(BatchField));
	foreach (cell, columns)
	{
		int i = foreach_current_index(cell);

		fields[i] = describe_column(lfirst(cell), site->table, source);
		if (i >= nfields && fields[i].slot != fields[i - nfields].slot)
			refuse_call();
	}
	site->removed = (RowStream){log, -1, nfields, fields};
	site->added = (RowStream){log, 1, nfields, fields};
}

static Site *
create_site(FunctionCallInfo fcinfo)
{
	FuncExpr *call = (FuncExpr *) fcinfo->flinfo->fn_expr;
	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	Site *site = palloc0(sizeof(Site));
	int log = PG_GETARG_INT32(CAPTURE_ARG_LOG);
	Oid source;

	if (call == NULL || !IsA(call, FuncExpr) || !is_trigger_column(linitial(call->args)) ||
		linitial_node(Var, call->args)->varattno != TableOidAttributeNumber)
		refuse_call();

	site->table = PG_GETARG_OID(CAPTURE_ARG_TABLE);
	site->sign = PG_GETARG_INT32(CAPTURE_ARG_SIGN);
	source = source_fed_by(site->table, log);
	site->capturing = OidIsValid(source) && !capture_is_muted(site->table, false);
	if (site->capturing)
		describe_row(site, call->args, source, log);

	MemoryContextSwitchTo(caller);
	return site;
}

/* Rows with more columns than a function can have arguments come as records. */
static void
unpack_records(FunctionCallInfo fcinfo, NullableDatum *next)
{
	for (int arg = CAPTURE_FIXED_ARGS; arg < PG_NARGS(); arg++)
	{
		HeapTupleHeader record = PG_GETARG_HEAPTUPLEHEADER(arg);
		HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(record), .t_data = record};
		TupleDesc desc = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(record),
												HeapTupleHeaderGetTypMod(record));
		Datum *values = palloc(desc->natts * sizeof(Datum));
		bool *nulls = palloc(desc->natts * sizeof(bool));

		heap_deform_tuple(&tuple, desc, values, nulls);
		for (int i = 0; i < desc->natts; i++)
			*next++ = (NullableDatum){values[i], nulls[i]};
		ReleaseTupleDesc(desc);
	}
}

static bool
rows_differ(const RowStream *stream, const NullableDatum *a, const NullableDatum *b)
{
	for (int i = 0; i < stream->nfields; i++)
	{
		if (a[i].isnull != b[i].isnull ||
			(!a[i].isnull && !datumIsEqual(a[i].value, b[i].value, stream->fields[i].typbyval,
										   stream->fields[i].typlen)))
			return true;
	}
	return false;
}

Datum
fold_capture(PG_FUNCTION_ARGS)
{
	Site *site = fcinfo->flinfo->fn_extra;
	const NullableDatum *row = &fcinfo->args[CAPTURE_FIXED_ARGS];
	bool first;

	if (site == NULL || site->table != PG_GETARG_OID(CAPTURE_ARG_TABLE))
		site = fcinfo->flinfo->fn_extra = create_site(fcinfo);
	if (!site->capturing)
		PG_RETURN_BOOL(false);

	if (site->unpacked != NULL)
	{
		unpack_records(fcinfo, site->unpacked);
		row = site->unpacked;
	}

	if (site->sign != 0)
		buffer_add_row(site->sign > 0 ? &site->added : &site->removed, row);
	else if (rows_differ(&site->added, row, row + site->added.nfields))
	{
		buffer_add_row(&site->removed, row);
		buffer_add_row(&site->added, row + site->added.nfields);
	}
	else
		PG_RETURN_BOOL(false);

	first = !site->queued;
	site->queued = true;
	if (first)
	{
		capture_refuse_if_sealed(site->table);
		note_any_cascade(site->added.log);
	}
	PG_RETURN_BOOL(first);
}

Datum
fold_capture_flush(PG_FUNCTION_ARGS)
{
	buffer_flush();
	PG_RETURN_POINTER(NULL);
}
