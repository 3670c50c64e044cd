/*
 * scan.c
 *	  Executing scans of a view's foreign tables.
 */
#include "postgres.h"

#include "commands/explain.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "catalog/role.h"
#include "compat.h"
#include "fold/merge.h"
#include "fold/recompute.h"
#include "query/exprs.h"
#include "query/layout.h"
#include "query/source.h"
#include "read/fdw.h"
#include "read/lookup.h"
#include "read/narrow.h"
#include "read/pending.h"
#include "state/bag.h"

typedef struct GroupScan
{
	Pending *pending;
	bool wants_handle;
	bool whole;	  /* it returns the clean stored groups too */
	bool ours;	  /* is the query one of our own? */
	List *values; /* ExprStates, for the right sides of the key conditions */
	bool filled;
	bool rescanned;
	Lookup *lookup;
	Tuplestorestate *rows;
	TupleTableSlot *slot;
	TupleDesc filled_desc; /* the leading columns, which have values */

	bool plain;
	bool narrowed; /* it computes only these columns */
	List *columns;
	List *plain_conditions;

	Finisher *finisher; /* the one at work */

	/* For EXPLAIN ANALYZE. */
	int64 changed;
	int64 recomputed;
	int64 untrusted;
} GroupScan;

PG_FUNCTION_INFO_V1(fold_fdw_handler);

static List *
private_list(const ForeignScanState *node, int which)
{
	return list_nth(((ForeignScan *) node->ss.ps.plan)->fdw_private, which);
}

/* We fill in values by position, and no more of them than the scan can want. */
static TupleDesc
describe_rows(const GroupScan *scan, Relation table)
{
	const ViewPlan *plan = scan->pending->view->plan;
	TupleDesc desc = RelationGetDescr(table);

	if (!scan->wants_handle)
		layout_check(plan, table, scan->plain ? plan->store_desc->natts : plan->nresults);
	if (scan->wants_handle || scan->plain)
		return desc;

	desc = CreateTemplateTupleDesc(plan->nresults);
	for (int i = 1; i <= plan->nresults; i++)
		TupleDescCopyEntry(desc, (AttrNumber) i, RelationGetDescr(table), (AttrNumber) i);
	return desc;
}

/* Then it serves a view that merges its groups, and no error in other columns may get through. */
static bool
is_below_plain_scan(const Pending *pending)
{
	const ViewPlan *plan = pending->view->plan;

	return pending->plain && plan->kind == PLAN_GROUPS && plan->sets == NIL && plan->having == NULL;
}

static bool
is_whole(const ForeignScanState *node)
{
	const Alias *alias =
		exec_rt_fetch(((Scan *) node->ss.ps.plan)->scanrelid, node->ss.ps.state)->alias;

	return alias != NULL && strcmp(alias->aliasname, FDW_WHOLE_ALIAS) == 0;
}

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
	scan->ours = recompute_owns(estate);
	scan->columns = private_list(node, FDW_COLUMNS);
	scan->plain = list_member_int(scan->columns, RelationGetNumberOfAttributes(table) - 1);
	scan->plain_conditions = private_list(node, FDW_PLAIN_CONDITIONS);
	scan->pending = pending_attach(view, estate, scan->plain);
	if (scan->pending->estate == estate && scan->wants_handle)
		scan->pending->handle_scans++;
	else if (scan->pending->estate == estate)
		scan->pending->group_scan = node;
	scan->whole = !scan->plain && is_whole(node);
	scan->narrowed = scan->plain || is_below_plain_scan(scan->pending);
	scan->filled_desc = describe_rows(scan, table);
	scan->values = ExecInitExprList(((ForeignScan *) node->ss.ps.plan)->fdw_exprs, &node->ss.ps);
	scan->rows = tuplestore_begin_heap(false, false, work_mem);
	scan->slot = ExecInitExtraTupleSlot(estate, RelationGetDescr(table), &TTSOpsMinimalTuple);

	/* Parallel mode begins with the first row, and then it would be too late to use the log. */
	if (estate->es_plannedstmt->parallelModeNeeded && estate->es_epq_active == NULL)
		pending_compute(scan->pending);
}

static bool
can_change(Node *node, void *context)
{
	return node != NULL && (IsA(node, Param) ? ((Param *) node)->paramkind != PARAM_EXTERN
											 : expression_tree_walker(node, can_change, context));
}

/*
 * The key conditions, with the present values of their right sides, computed as the reader.  If
 * "lasting", only those that no rescan changes.
 */
static List *
bind_conditions(ForeignScanState *node, bool lasting)
{
	GroupScan *scan = node->fdw_state;
	List *conditions = NIL;
	int next = 0;
	ListCell *cell;

	foreach (cell, private_list(node, FDW_KEY_CONDITIONS))
	{
		Expr *condition = copyObjectImpl(lfirst(cell));
		ListCell *side = fdw_condition_value(condition);

		if (side != NULL)
		{
			ExprState *state = list_nth(scan->values, next++);
			Const *value = lfirst_node(Const, side);

			if (lasting && can_change((Node *) state->expr, NULL))
				continue;
			value->constvalue =
				ExecEvalExpr(state, node->ss.ps.ps_ExprContext, &value->constisnull);
			if (!value->constisnull && value->constlen == -1)
				value->constvalue = PointerGetDatum(PG_DETOAST_DATUM(value->constvalue));
		}
		conditions = lappend(conditions, condition);
	}
	return conditions;
}

/* Unless another reference to the view, or a view above, needs other groups. */
static void
narrow_pending(Pending *pending)
{
	ForeignScanState *node = pending->group_scan;
	MemoryContext caller;

	if (node == NULL || pending->scans != 1 + pending->handle_scans ||
		pending->handle_scans > !((GroupScan *) node->fdw_state)->whole)
		return;
	caller = MemoryContextSwitchTo(pending->estate->es_query_cxt);
	pending->sieve = lookup_sieve(pending->view->plan, bind_conditions(node, true));
	MemoryContextSwitchTo(caller);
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
	List *restated = NIL;
	ListCell *cell;

	foreach (cell, conditions)
	{
		int key = linitial_node(Var, pull_var_clause(lfirst(cell), 0))->varattno - 1;

		restated = lappend(restated,
						   source_guard_key(plan, key, (Expr *) over_source(lfirst(cell), plan)));
	}
	return restated;
}

/* The row is either the store's, or the finisher's, whose states are yet to be encoded. */
static void
emit_plain(GroupScan *scan, const Row *row)
{
	const Finisher *finisher = scan->finisher;
	const ViewPlan *plan = finisher->plan;
	int count = scan->filled_desc->natts;
	Datum *values = palloc(count * sizeof(Datum));
	bool *nulls = memset(palloc(count * sizeof(bool)), true, count * sizeof(bool));
	ListCell *cell;

	foreach (cell, scan->columns)
	{
		int column = lfirst_int(cell);
		int partial = plan->state_column >= 0 ? column - plan->state_column : -1;
		const StateAggregate *agg =
			partial >= 0 && partial < plan->npartials ? plan->partials[partial].agg : NULL;

		if (column >= plan->nresults && (agg == NULL || state_is_bag(agg)))
			continue;
		if (agg != NULL && row == &finisher->row)
			values[column] = agg->kind->encode(agg, finisher->states[partial], &nulls[column]);
		else
		{
			values[column] = row->values[column];
			nulls[column] = row->nulls[column];
		}
	}
	values[count - 1] = BoolGetDatum(true);
	nulls[count - 1] = false;
	tuplestore_putvalues(scan->rows, scan->filled_desc, values, nulls);
}

static void
emit_copy(const Row *row, void *arg)
{
	GroupScan *scan = arg;

	tuplestore_putvalues(scan->rows, scan->filled_desc, row->values, row->nulls);
}

static void
emit(GroupScan *scan, const Row *row)
{
	if (row == NULL)
		return;

	/* With its keys narrowed away, a query of no rows gives a group. */
	if (scan->narrowed && row == &scan->finisher->row && scan->finisher->plan->nkeys > 0 &&
		finisher_row_count(scan->finisher) == 0)
		return;
	if (scan->plain)
		emit_plain(scan, row);
	else
		row_each_copy(scan->pending->view->plan, row, emit_copy, scan);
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
	Snapshot snapshot = pending->snapshot;
	const ViewPlan *plan = pending->view->plan;
	Store *store = store_open(pending->view, snapshot, AccessShareLock);
	Merge merge = {.changes = pending->groups,
				   .store = store,
				   .snapshot = snapshot,
				   .access = &pending->access,
				   .finisher =
					   finisher_create(scan->narrowed ? narrow_results(plan, scan->columns) : plan,
									   store_spill(store), false),
				   .buckets = spans_clip(pending->trusted, buckets),
				   .key_filter = ExecInitQual(conditions, NULL),
				   .source_conditions = source_conditions(pending, conditions),
				   .receive = emit_changed,
				   .arg = scan};

	scan->finisher = merge.finisher;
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
	ViewPlan *plan = pending->view->plan;
	Recompute job = {
		finisher_create(scan->narrowed ? narrow_source(plan, scan->columns) : plan, NULL, false),
		pending->snapshot,
		&pending->access,
		buckets,
		source_conditions(pending, conditions),
		.receive = emit_untrusted,
		.arg = scan};
	ListCell *cell;

	foreach (cell, scan->plain_conditions)
		job.conditions =
			lappend(job.conditions, null_unless(make_ands_explicit(plan->filter),
												(Expr *) over_source(lfirst(cell), plan)));
	scan->finisher = job.finisher;
	recompute_groups(&job);
}

static void
compute_groups(GroupScan *scan, List *conditions)
{
	Pending *pending = scan->pending;
	GroupSet *groups = pending->groups;
	Span buckets = span_intersect(pending_buckets(pending, scan->ours),
								  lookup_buckets(pending->view->plan->timeline, conditions));
	SpanSet untrusted = spans_clip(spans_invert(pending->trusted), buckets);
	DeltaGroup **candidates = NULL;
	int count = pending->changed.low <= pending->changed.high;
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

	role_enter(pending_reader(pending), &saved);
	if (count > 0)
		compute_changed(scan, conditions, buckets, candidates, count);
	if (untrusted.count > 0)
		compute_untrusted(scan, conditions, untrusted);
	role_leave(&saved);
}

static void
emit_if_clean(TupleTableSlot *stored, void *arg)
{
	GroupScan *scan = arg;
	Row row = {stored->tts_values, stored->tts_isnull};

	if (pending_is_clean(scan->pending, scan->ours, row.values, row.nulls))
		row_each_copy(scan->pending->view->plan, &row, emit_copy, scan);
}

/* The planner can restate conditions so that they no longer give every key. */
static void
read_stored(GroupScan *scan, List *conditions)
{
	Pending *pending = scan->pending;
	const ViewPlan *plan = pending->view->plan;
	Datum keys[PLAN_MAX_KEYS];
	bool unknown[PLAN_MAX_KEYS];
	bool all_known;
	TupleTableSlot *stored;
	Store *store;

	if (!lookup_values(plan, conditions, keys, unknown))
		return;
	all_known = memchr(unknown, true, plan->nkeys) == NULL;
	if (all_known && !pending_is_clean(pending, scan->ours, keys, unknown))
		return;

	store = store_open(pending->view, pending->snapshot, AccessShareLock);
	if (!all_known)
		store_visit(store, lookup_buckets(plan->timeline, conditions), emit_if_clean, scan);
	else if ((stored = store_find(store, keys, unknown)) != NULL)
		emit_if_clean(stored, scan);
	store_close(store);
}

/* This runs in per-tuple memory. */
static void
fill(ForeignScanState *node)
{
	GroupScan *scan = node->fdw_state;
	Pending *pending = scan->pending;

	if (!pending->computed)
		narrow_pending(pending);
	pending_compute(pending);
	if (scan->wants_handle)
	{
		Datum handle = Int64GetDatum(pending->handle | (scan->ours ? HANDLE_OURS : 0));
		Datum handles[] = {handle, handle};
		bool nulls[] = {false, false};

		tuplestore_putvalues(scan->rows, scan->filled_desc, handles, nulls);
	}
	else if (scan->whole || pending->groups != NULL || !spans_are_all(pending->trusted))
	{
		List *conditions = bind_conditions(node, false);

		if (scan->whole)
			read_stored(scan, conditions);
		compute_groups(scan, conditions);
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
	pending_detach(scan->pending, node->ss.ps.state);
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
