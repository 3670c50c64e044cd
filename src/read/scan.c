/*
 * scan.c
 *	  Executing scans of a view's foreign tables.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/explain.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "catalog/role.h"
#include "compat.h"
#include "fold/merge.h"
#include "fold/recompute.h"
#include "query/layout.h"
#include "read/fdw.h"
#include "read/pending.h"

typedef struct GroupScan
{
	Pending *pending;
	bool wants_handle;
	List *values; /* ExprStates, for the right sides of the key conditions */
	bool filled;
	Tuplestorestate *rows;
	TupleTableSlot *slot;

	/* For EXPLAIN ANALYZE. */
	int64 changed;
	int64 recomputed;
	int64 untrusted;
} GroupScan;

PG_FUNCTION_INFO_V1(fold_fdw_handler);

static void
begin_scan(ForeignScanState *node, int eflags)
{
	Relation table = node->ss.ss_currentRelation;
	EState *estate = node->ss.ps.state;
	GroupScan *scan = palloc0(sizeof(GroupScan));
	int view = part_id(PART_PENDING, RelationGetRelid(table));

	if ((scan->wants_handle = view == 0))
		view = part_id(PART_PENDING_KEYS, RelationGetRelid(table));
	if (view == 0)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("foreign table \"%s\" is not part of a continuous view",
							   RelationGetRelationName(table)),
						errhint("Server \"pg_fold\" is for the use of fold.create_view alone.")));
	if (eflags & EXEC_FLAG_EXPLAIN_ONLY)
		return;

	node->fdw_state = scan;
	scan->pending = pending_attach(view, estate);
	if (!scan->wants_handle)
		layout_check(scan->pending->view->plan, table, scan->pending->view->plan->nresults);
	scan->values = ExecInitExprList(((ForeignScan *) node->ss.ps.plan)->fdw_exprs, &node->ss.ps);
	scan->rows = tuplestore_begin_heap(false, false, work_mem);
	scan->slot = ExecInitExtraTupleSlot(estate, RelationGetDescr(table), &TTSOpsMinimalTuple);

	/* Parallel mode begins with the first row, and then it would be too late to use the log. */
	if (estate->es_plannedstmt->parallelModeNeeded && estate->es_epq_active == NULL)
		pending_compute(scan->pending);
}

/* The key conditions, with the present values of their right sides. */
static List *
bind_conditions(ForeignScanState *node)
{
	GroupScan *scan = node->fdw_state;
	List *conditions = copyObject(((ForeignScan *) node->ss.ps.plan)->fdw_private);
	int next = 0;
	ListCell *cell;

	foreach (cell, conditions)
	{
		ListCell *side = fdw_condition_value(lfirst(cell));
		Const *value;

		if (side == NULL)
			continue;
		value = lfirst_node(Const, side);
		value->constvalue = ExecEvalExpr(list_nth(scan->values, next++), node->ss.ps.ps_ExprContext,
										 &value->constisnull);
		if (!value->constisnull && value->constlen == -1)
			value->constvalue = PointerGetDatum(PG_DETOAST_DATUM(value->constvalue));
	}
	return conditions;
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* The buckets that a condition can be true of. */
static Span
condition_buckets(const Timeline *timeline, Expr *condition)
{
	OpExpr *op = (OpExpr *) condition;
	Const *value;
	Oid type;
	int64 position;

	if (timeline == NULL || !IsA(condition, OpExpr) ||
		linitial_node(Var, pull_var_clause((Node *) op, 0))->varattno != timeline->key + 1)
		return SPAN_ALL;

	value = lsecond_node(Const, op->args);
	type = getBaseType(value->consttype);
	if (value->constisnull)
		return SPAN_EMPTY;
	if (type != timeline->key_type && !(is_integer(type) && is_integer(timeline->key_type)))
		return SPAN_ALL;

	position = position_of(value->constvalue, false, type);
	switch (get_op_opfamily_strategy(op->opno,
									 lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf))
	{
		case BTLessStrategyNumber:
		case BTLessEqualStrategyNumber:
			return (Span){PG_INT64_MIN, position};
		case BTEqualStrategyNumber:
			return (Span){position, position};
		default:
			return (Span){position, PG_INT64_MAX};
	}
}

static Node *
over_source(Node *node, ViewPlan *plan)
{
	if (node != NULL && IsA(node, Var))
		return (Node *) copyObject(plan->keys[((Var *) node)->varattno - 1].expr);
	return expression_tree_mutator(node, over_source, plan);
}

static void
emit(GroupScan *scan, const Row *row)
{
	if (row != NULL && row_is_visible(scan->pending->view->plan, row))
		tuplestore_putvalues(scan->rows, scan->slot->tts_tupleDescriptor, row->values, row->nulls);
}

static void
emit_changed(TupleTableSlot *stored, const Row *row, void *scan)
{
	((GroupScan *) scan)->changed++;
	emit(scan, row);
}

static void
emit_untrusted(const Row *row, void *scan)
{
	((GroupScan *) scan)->untrusted++;
	emit(scan, row);
}

static void
compute_groups(GroupScan *scan, List *conditions)
{
	Pending *pending = scan->pending;
	ViewPlan *plan = pending->view->plan;
	Snapshot snapshot = pending->estate->es_snapshot;
	Store *store =
		pending->groups != NULL ? store_open(pending->view, snapshot, AccessShareLock) : NULL;
	Recompute job = {finisher_create(plan, store != NULL ? store_spill(store) : NULL, false),
					 snapshot, .receive = emit_untrusted, .arg = scan};
	Span buckets = SPAN_ALL;
	ListCell *cell;

	foreach (cell, conditions)
		buckets = span_intersect(buckets, condition_buckets(plan->timeline, lfirst(cell)));
	job.buckets = spans_clip(spans_invert(pending->trusted), buckets);
	job.conditions =
		list_concat((List *) over_source((Node *) conditions, plan), pending->source_conditions);

	if (store != NULL)
	{
		Merge merge = {.changes = pending->groups,
					   .store = store,
					   .snapshot = snapshot,
					   .finisher = job.finisher,
					   .buckets = spans_clip(pending->trusted, buckets),
					   .key_filter = ExecInitQual(conditions, NULL),
					   .source_conditions = job.conditions,
					   .receive = emit_changed,
					   .arg = scan};

		merge_changes(&merge);
		store_close(merge.store);
		scan->recomputed += merge.recomputed;
	}
	if (job.buckets.count > 0)
		recompute_groups(&job);
}

/* This runs in per-tuple memory. */
static void
fill(ForeignScanState *node)
{
	GroupScan *scan = node->fdw_state;
	Pending *pending = scan->pending;

	pending_compute(pending);
	if (scan->wants_handle)
	{
		Datum handle = Int64GetDatum(pending->handle);
		bool isnull = false;

		tuplestore_putvalues(scan->rows, scan->slot->tts_tupleDescriptor, &handle, &isnull);
	}
	else if (pending->groups != NULL || !spans_are_all(pending->trusted))
	{
		/* These are the reader's expressions, so they come before the change of role. */
		List *conditions = bind_conditions(node);
		RoleSwitch saved;

		role_enter(pending->view->owner, &saved);
		compute_groups(scan, conditions);
		role_leave(&saved);
	}
	scan->filled = true;
}

static TupleTableSlot *
iterate_scan(ForeignScanState *node)
{
	GroupScan *scan = node->fdw_state;
	MemoryContext caller;

	if (!scan->filled)
		fill(node);

	/* A row read from disk is the slot's to free, so it must outlive per-tuple memory. */
	caller = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);
	tuplestore_gettupleslot(scan->rows, true, false, scan->slot);
	MemoryContextSwitchTo(caller);
	return scan->slot;
}

static void
rescan(ForeignScanState *node)
{
	GroupScan *scan = node->fdw_state;

	ExecClearTuple(scan->slot);
	if (node->ss.ps.chgParam != NULL && scan->values != NIL)
	{
		tuplestore_clear(scan->rows);
		scan->filled = false;
	}
	else
		tuplestore_rescan(scan->rows);
}

static void
end_scan(ForeignScanState *node)
{
	GroupScan *scan = node->fdw_state;

	if (scan == NULL)
		return;
	ExecClearTuple(scan->slot);
	tuplestore_end(scan->rows);
	pending_detach(scan->pending);
}

static void
explain_scan(ForeignScanState *node, ExplainState *es)
{
	GroupScan *scan = node->fdw_state;

	if (!es->analyze || scan == NULL || scan->wants_handle)
		return;
	ExplainPropertyInteger("Changed Groups", NULL, scan->changed, es);
	ExplainPropertyInteger("Recomputed Groups", NULL, scan->recomputed, es);
	ExplainPropertyInteger("Untrusted Groups", NULL, scan->untrusted, es);
}

Datum
fold_fdw_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	fdw_set_planner(routine);
	routine->BeginForeignScan = begin_scan;
	routine->IterateForeignScan = iterate_scan;
	routine->ReScanForeignScan = rescan;
	routine->EndForeignScan = end_scan;
	routine->ExplainForeignScan = explain_scan;
	PG_RETURN_POINTER(routine);
}
