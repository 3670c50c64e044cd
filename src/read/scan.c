/*
 * scan.c
 *	  Executing scans of a view's foreign tables.
 */
#include "postgres.h"

#include "commands/explain.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/rls.h"

#include "catalog/role.h"
#include "compat.h"
#include "fold/merge.h"
#include "fold/recompute.h"
#include "query/layout.h"
#include "query/source.h"
#include "read/fdw.h"
#include "read/lookup.h"
#include "read/pending.h"

typedef struct GroupScan
{
	Pending *pending;
	bool wants_handle;
	List *values; /* ExprStates, for the right sides of the key conditions */
	bool filled;
	bool rescanned;
	Lookup *lookup;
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

/* The key conditions, with the present values of their right sides, computed as the reader. */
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

static Node *
over_source(Node *node, ViewPlan *plan)
{
	if (node != NULL && IsA(node, Var))
		return (Node *) copyObject(plan->keys[((Var *) node)->varattno - 1].expr);
	return expression_tree_mutator(node, over_source, plan);
}

static List *
source_conditions(const Pending *pending, List *conditions)
{
	ViewPlan *plan = pending->view->plan;
	List *restated = list_copy(pending->source_conditions);
	ListCell *cell;

	foreach (cell, conditions)
	{
		int key = linitial_node(Var, pull_var_clause(lfirst(cell), 0))->varattno - 1;

		restated = lappend(restated,
						   source_guard_key(plan, key, (Expr *) over_source(lfirst(cell), plan)));
	}
	return restated;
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

/* With no candidates, goes through all of the changed groups. */
static void
compute_changed(GroupScan *scan, List *conditions, Span buckets, DeltaGroup **candidates, int count)
{
	Pending *pending = scan->pending;
	Snapshot snapshot = pending->estate->es_snapshot;
	Store *store = store_open(pending->view, snapshot, AccessShareLock);
	Merge merge = {.changes = pending->groups,
				   .store = store,
				   .snapshot = snapshot,
				   .finisher = finisher_create(pending->view->plan, store_spill(store), false),
				   .buckets = spans_clip(pending->trusted, buckets),
				   .key_filter = ExecInitQual(conditions, NULL),
				   .source_conditions = source_conditions(pending, conditions),
				   .receive = emit_changed,
				   .arg = scan};

	if (candidates != NULL)
		merge_groups(&merge, candidates, count);
	else
		merge_changes(&merge);
	store_close(store);
	scan->recomputed += merge.recomputed;
}

static void
compute_untrusted(GroupScan *scan, List *conditions, SpanSet buckets)
{
	Pending *pending = scan->pending;
	Recompute job = {finisher_create(pending->view->plan, NULL, false),
					 pending->estate->es_snapshot,
					 buckets,
					 source_conditions(pending, conditions),
					 .receive = emit_untrusted,
					 .arg = scan};

	recompute_groups(&job);
}

/* A policy is the owner's, but as in any view it is evaluated for the reader. */
static Oid
role_to_read_as(const View *view)
{
	return check_enable_rls(view->plan->source, view->owner, true) == RLS_ENABLED ? GetUserId()
																				  : view->owner;
}

static void
compute_groups(GroupScan *scan, List *conditions)
{
	Pending *pending = scan->pending;
	GroupSet *groups = pending->groups;
	Span buckets = lookup_buckets(pending->view->plan->timeline, conditions);
	SpanSet untrusted = spans_clip(spans_invert(pending->trusted), buckets);
	DeltaGroup **candidates = NULL;
	int count = groups != NULL;
	RoleSwitch saved;

	if (scan->rescanned && groups != NULL && !groups_have_spilled(groups))
	{
		MemoryContext caller = MemoryContextSwitchTo(pending->estate->es_query_cxt);

		if (scan->lookup == NULL)
			scan->lookup = lookup_create(groups, conditions);
		MemoryContextSwitchTo(caller);
		count = lookup_candidates(scan->lookup, conditions, &candidates);
	}
	if (count == 0 && untrusted.count == 0)
		return;

	role_enter(role_to_read_as(pending->view), &saved);
	if (count > 0)
		compute_changed(scan, conditions, buckets, candidates, count);
	if (untrusted.count > 0)
		compute_untrusted(scan, conditions, untrusted);
	role_leave(&saved);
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
		compute_groups(scan, bind_conditions(node));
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
		scan->rescanned = true;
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
