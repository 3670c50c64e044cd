/*
 * statement.c
 *	  Running a query that the caller gave as text.
 *
 * Rows go from the executor straight to a callback, since there may be too many to copy first.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "correlate/statement.h"

typedef struct RowReceiver
{
	DestReceiver dest;
	const Statement *statement;
	RowCallback callback;
	void *arg;
	MemoryContext row_context;
} RowReceiver;

/* NULL unless the plan is of one SELECT that does nothing but return rows. */
static const CachedPlanSource *
only_select(SPIPlanPtr plan)
{
	List *sources = SPI_plan_get_plan_sources(plan);
	const CachedPlanSource *source = list_length(sources) == 1 ? linitial(sources) : NULL;

	if (source == NULL || !IsA(source->raw_parse_tree->stmt, SelectStmt) ||
		source->resultDesc == NULL || list_length(source->query_list) != 1 ||
		linitial_node(Query, source->query_list)->hasModifyingCTE)
		return NULL;
	return source;
}

Statement *
statement_check(const char *argument, const char *text)
{
	Statement *statement = palloc(sizeof(Statement));
	MemoryContext caller = CurrentMemoryContext;
	const CachedPlanSource *source;
	const RawStmt *raw;

	SPI_connect();
	source = only_select(SPI_prepare(text, 0, NULL));
	if (source == NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s must be a single read-only SELECT", argument),
						errdetail("The query is \"%s\".", text),
						errhint("To read all of a table or view, write TABLE and its name.")));

	MemoryContextSwitchTo(caller);
	raw = source->raw_parse_tree;
	text += raw->stmt_location;
	statement->argument = argument;
	statement->text = raw->stmt_len > 0 ? pnstrdup(text, raw->stmt_len) : pstrdup(text);
	statement->columns = CreateTupleDescCopy(source->resultDesc);
	SPI_finish();
	return statement;
}

Oid
statement_type(const Statement *statement, int column)
{
	return getBaseType(TupleDescAttr(statement->columns, column)->atttypid);
}

void
statement_wrong_type(const Statement *statement, int column, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column %d of %s cannot be of type %s", column + 1, statement->argument,
						   format_type_be(TupleDescAttr(statement->columns, column)->atttypid)),
					errhint("%s", hint)));
}

void
statement_wrong_width(const Statement *statement, const char *hint)
{
	int count = statement->columns->natts;

	ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg_plural("%s cannot have %d column", "%s cannot have %d columns", count,
								  statement->argument, count),
					errhint("%s", hint)));
}

/* The query is parsed again to be run, and a name in it may have come to mean something else. */
static void
receiver_start(DestReceiver *dest, int operation, TupleDesc columns)
{
	const Statement *statement = ((RowReceiver *) dest)->statement;
	bool same = columns->natts == statement->columns->natts;

	for (int i = 0; same && i < columns->natts; i++)
		same = getBaseType(TupleDescAttr(columns, i)->atttypid) == statement_type(statement, i);
	if (!same)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("columns of %s changed while it was read", statement->argument),
						errhint("Run the query again.")));
}

static bool
receiver_receive(TupleTableSlot *slot, DestReceiver *dest)
{
	RowReceiver *receiver = (RowReceiver *) dest;
	MemoryContext executor;

	slot_getallattrs(slot);
	executor = MemoryContextSwitchTo(receiver->row_context);
	receiver->callback(receiver->arg, slot->tts_values, slot->tts_isnull);
	MemoryContextSwitchTo(executor);
	if (!receiver->row_context->isReset)
		MemoryContextReset(receiver->row_context);
	return true;
}

static void
receiver_end(DestReceiver *dest)
{
}

/* The keys as an array of the key column's own type, so that an index on that column serves. */
static ParamListInfo
key_parameter(const Statement *statement, const KeyList *only)
{
	Oid type = statement_type(statement, 0);
	ParamListInfo parameters = makeParamList(1);
	ParamExternData *keys = &parameters->params[0];
	ArrayBuildState *array;
	Oid input;
	Oid ioparam;

	*keys = (ParamExternData){.pflags = PARAM_FLAG_CONST, .ptype = get_array_type(type)};
	if (!OidIsValid(keys->ptype))
		statement_wrong_type(statement, 0, "With sketches, cast such a key to text.");

	getTypeInputInfo(type, &input, &ioparam);
	array = initArrayResult(type, CurrentMemoryContext, false);
	for (int i = 0; i < only->count; i++)
		accumArrayResult(array, OidInputFunctionCall(input, only->keys[i], ioparam, -1), false,
						 type, CurrentMemoryContext);
	keys->value = makeArrayResult(array, CurrentMemoryContext);
	return parameters;
}

void
statement_run(const Statement *statement, const KeyList *only, RowCallback callback, void *arg)
{
	RowReceiver receiver = {
		.dest = {receiver_receive, receiver_start, receiver_end, receiver_end, DestNone},
		.statement = statement,
		.callback = callback,
		.arg = arg,
	};
	SPIExecuteOptions options = {.read_only = true, .dest = &receiver.dest};
	const char *volatile text = statement->text;
	bool was_read_only = XactReadOnly;

	SPI_connect();
	receiver.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold row", ALLOCSET_DEFAULT_SIZES);
	if (only != NULL)
	{
		/* The line break ends any comment. */
		text = psprintf("SELECT * FROM (%s\n) q (fold_key) WHERE fold_key = ANY ($1)", text);
		options.params = key_parameter(statement, only);
	}

	/* SPI's own read_only does not reach into the volatile functions that a query calls. */
	PG_TRY();
	{
		XactReadOnly = true;
		if (SPI_execute_extended(text, &options) < 0)
			elog(ERROR, "could not run %s", statement->argument);
	}
	PG_FINALLY();
	{
		XactReadOnly = was_read_only;
	}
	PG_END_TRY();
	SPI_finish();
}
