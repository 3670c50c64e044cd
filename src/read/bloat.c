/*
 * bloat.c
 *	  Planning and running the scans of a store whose old versions cannot be vacuumed.
 *
 * At such times alone, the planner is offered a scan that skips them (versions.c).  It is right at
 * any time, so a plan may outlast the reason for it.  Planning a view loads our library before
 * any of its paths are made, so the hook needs no preloading.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "commands/explain.h"
#include "executor/nodeIndexscan.h"
#include "nodes/extensible.h"
#include "optimizer/cost.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/datarel.h"
#include "catalog/status.h"
#include "compat.h"
#include "query/cache.h"
#include "read/bloat.h"
#include "read/versions.h"

#define SCAN_NAME "Latest Versions"

/* About how many versions of a view's status fill a page. */
#define FOLDS_PER_PAGE (BLCKSZ / 180)

/* With fewer versions of a group than this, an ordinary scan does as well. */
#define MANY_FOLDS 100

/* A plan's custom_private, which is empty if the view has no keys. */
enum
{
	PRIVATE_INDEX,
	PRIVATE_DIRECTION,
};

typedef struct LatestScan
{
	CustomScanState node;
	VersionSearch search;
	IndexRuntimeKeyInfo *runtime_keys;
	int nruntime_keys;
	ExprContext *key_context;

	bool started;
	VersionScan *versions;
	TupleTableSlot *stored;
} LatestScan;

static set_rel_pathlist_hook_type next_pathlist_hook = NULL;

static void
begin_scan(CustomScanState *node, EState *estate, int eflags)
{
	LatestScan *scan = (LatestScan *) node;
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	VersionSearch *search = &scan->search;

	search->store = node->ss.ss_currentRelation;
	search->snapshot = estate->es_snapshot;
	scan->stored = table_slot_create(search->store, &estate->es_tupleTable);
	if (plan->custom_private == NIL)
		return;

	search->index =
		index_open((Oid) list_nth_int(plan->custom_private, PRIVATE_INDEX), AccessShareLock);
	search->direction = list_nth_int(plan->custom_private, PRIVATE_DIRECTION);
	scan->key_context = CreateExprContext(estate);
	ExecIndexBuildScanKeys(&node->ss.ps, search->index, plan->custom_exprs, false, &search->keys,
						   &search->nkeys, &scan->runtime_keys, &scan->nruntime_keys, NULL, NULL);
}

static bool
fetch_stored(LatestScan *scan)
{
	bool first = !scan->started;

	scan->started = true;
	if (scan->search.index == NULL)
		return first &&
			   datarel_fetch_only_row(scan->search.store, scan->search.snapshot, scan->stored);

	if (first)
	{
		ResetExprContext(scan->key_context);
		ExecIndexEvalRuntimeKeys(scan->key_context, scan->runtime_keys, scan->nruntime_keys);
		scan->versions = versions_begin(&scan->search);
	}
	return versions_next(scan->versions, scan->stored);
}

/* A custom scan's slot is virtual. */
static TupleTableSlot *
next_row(ScanState *node)
{
	LatestScan *scan = (LatestScan *) node;
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);
	int natts = slot->tts_tupleDescriptor->natts;

	if (!fetch_stored(scan))
		return slot;
	slot_getallattrs(scan->stored);
	memcpy(slot->tts_values, scan->stored->tts_values, natts * sizeof(Datum));
	memcpy(slot->tts_isnull, scan->stored->tts_isnull, natts * sizeof(bool));
	slot->tts_tid = scan->stored->tts_tid;
	slot->tts_tableOid = scan->stored->tts_tableOid;
	return ExecStoreVirtualTuple(slot);
}

/* The plan's filter repeats the conditions on the index. */
static bool
recheck_row(ScanState *node, TupleTableSlot *slot)
{
	return true;
}

static TupleTableSlot *
exec_scan(CustomScanState *node)
{
	return ExecScan(&node->ss, next_row, recheck_row);
}

static void
stop_scan(LatestScan *scan)
{
	if (scan->versions != NULL)
		versions_end(scan->versions);
	scan->versions = NULL;
	scan->started = false;
}

static void
rescan(CustomScanState *node)
{
	stop_scan((LatestScan *) node);
	ExecScanReScan(&node->ss);
}

static void
end_scan(CustomScanState *node)
{
	LatestScan *scan = (LatestScan *) node;

	stop_scan(scan);
	if (scan->search.index != NULL)
		index_close(scan->search.index, NoLock);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	const VersionSearch *search = &((LatestScan *) node)->search;

	if (search->index != NULL)
		ExplainPropertyText("Index Name", RelationGetRelationName(search->index), es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = SCAN_NAME,
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = exec_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_state(CustomScan *plan)
{
	CustomScanState *node = (CustomScanState *) newNode(sizeof(LatestScan), T_CustomScanState);

	node->methods = &exec_methods;
	return (Node *) node;
}

static const CustomScanMethods plan_methods = {SCAN_NAME, create_state};

/* The index scan below is planned only for its conditions, in the form that the executor needs. */
static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = extract_actual_clauses(clauses, false);
	plan->scan.scanrelid = rel->relid;
	plan->flags = path->flags;
	plan->methods = &plan_methods;
	if (children != NIL)
	{
		Plan *child = linitial(children);
		IndexScan *search = castNode(IndexScan, IsA(child, Result) ? outerPlan(child) : child);

		plan->custom_exprs = search->indexqual;
		plan->custom_private =
			list_make2_int((int) search->indexid, ScanDirectionIsBackward(search->indexorderdir)
													  ? BackwardScanDirection
													  : ForwardScanDirection);
	}
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {SCAN_NAME, make_plan};

/* It gives the rows of another path, at a share of its cost. */
static void
add_latest_path(RelOptInfo *rel, Path *like, double share)
{
	CustomPath *path = makeNode(CustomPath);

	path->path = *like;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parallel_safe = false;
	path->path.total_cost = like->startup_cost + (like->total_cost - like->startup_cost) * share;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->custom_paths = IsA(like, IndexPath) ? list_make1(like) : NIL;
	path->methods = &path_methods;
	add_path(rel, &path->path);
}

/* Are its entries equal only for versions of the same row? */
static bool
identifies_rows(const IndexOptInfo *index, const ViewPlan *plan)
{
	if ((part_id(PART_STORE_BY_BUCKET, index->indexoid) == 0 &&
		 part_id(PART_STORE_BY_KEY, index->indexoid) == 0) ||
		index->nkeycolumns != plan->nkeys + (plan->copies_column >= 0) ||
		(index->indpred != NIL && !index->predOK))
		return false;
	for (int i = 0; i < plan->nkeys; i++)
	{
		if (!OidIsValid(plan->keys[i].equal_op))
			return false;
	}
	return true;
}

/* Before PostgreSQL 17, an array disturbs the order unless the columns before it are fixed. */
static bool
can_be_resumed(const IndexPath *path)
{
	int fixed = 0;
	ListCell *cell;

	foreach (cell, path->indexclauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);
		Expr *expr = linitial_node(RestrictInfo, clause->indexquals)->clause;
		Oid operator= IsA(expr, OpExpr) ? ((OpExpr *) expr)->opno : InvalidOid;

		if (IsA(clause->rinfo->clause, RowCompareExpr) ||
			(IsA(expr, ScalarArrayOpExpr) && clause->indexcol > fixed))
			return false;
		if (clause->indexcol == fixed &&
			get_op_opfamily_strategy(operator, path->indexinfo->opfamily[fixed]) ==
				BTEqualStrategyNumber)
			fixed++;
	}
	return true;
}

/* Plain scans of the indexes that identify rows, with no other kind of path to crowd them out. */
static List *
index_paths(PlannerInfo *root, RelOptInfo *rel, const ViewPlan *plan)
{
	RelOptInfo before = *rel;
	List *paths = NIL;
	ListCell *cell;

	rel->indexlist = rel->pathlist = NIL;
	foreach (cell, before.indexlist)
	{
		IndexOptInfo *index;

		if (!identifies_rows(lfirst(cell), plan))
			continue;
		index = memcpy(palloc(sizeof(IndexOptInfo)), lfirst(cell), sizeof(IndexOptInfo));
		index->amhasgetbitmap = index->amcanparallel = false;
		index->canreturn = palloc0(index->ncolumns * sizeof(bool));
		rel->indexlist = lappend(rel->indexlist, index);
		paths =
			lappend(paths, create_index_path(root, index, NIL, NIL, NIL, NIL, ForwardScanDirection,
											 false, rel->lateral_relids, 1, false));
	}
	create_index_paths(root, rel);
	paths = list_concat(paths, rel->pathlist);

	rel->indexlist = before.indexlist;
	rel->pathlist = before.pathlist;
	return paths;
}

/* The planner counts no old versions among the rows that an index leads to. */
static void
charge_for_versions(RelOptInfo *rel, double folds)
{
	List *paths = rel->pathlist;
	ListCell *cell;

	rel->pathlist = NIL;
	foreach (cell, paths)
	{
		Path *path = lfirst(cell);

		if (IsA(path, IndexPath) || IsA(path, BitmapHeapPath))
			path->total_cost +=
				Min(path->rows * folds, rel->pages * (1 - rel->allvisfrac)) * seq_page_cost;
		add_path(rel, path);
	}
}

/*
 * About how many folds' versions the last VACUUM had to leave.  Each fold writes the status once,
 * so that tells, even of a large store with few busy groups.
 */
static double
folds_held_back(Oid status)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(status));
	Form_pg_class class;
	double pages;

	if (!HeapTupleIsValid(tuple))
		return 0;
	class = (Form_pg_class) GETSTRUCT(tuple);
	pages = class->relpages - class->relallvisible;
	ReleaseSysCache(tuple);
	return pages * FOLDS_PER_PAGE;
}

/* A snapshot that is old itself would have to go through all that has been written since. */
static bool
is_recent(int view, const ViewStatus *seen)
{
	ViewStatus latest;
	int64 pages;

	status_read(view, SnapshotSelf, &latest);
	pages = (int64) ItemPointerGetBlockNumberNoCheck(&latest.tid) -
			ItemPointerGetBlockNumberNoCheck(&seen->tid);
	return ItemPointerIsValid(&seen->tid) && Max(pages, -pages) * FOLDS_PER_PAGE < MANY_FOLDS;
}

static void
add_store_paths(PlannerInfo *root, RelOptInfo *rel, int view)
{
	Oid status_relid = part_relid(PART_STATUS, view);
	double folds = folds_held_back(status_relid);
	const ViewPlan *plan;
	ViewStatus status;
	double share;
	ListCell *cell;

	/* A saved plan is made anew when VACUUM finds otherwise. */
	root->glob->relationOids = lappend_oid(root->glob->relationOids, status_relid);
	if (folds < MANY_FOLDS || !ActiveSnapshotSet())
		return;
	status_read(view, GetActiveSnapshot(), &status);
	if (!is_recent(view, &status))
		return;

	plan = view_open(view)->plan;
	if (plan->nkeys == 0 && plan->copies_column < 0)
	{
		add_latest_path(rel, create_seqscan_path(root, rel, rel->lateral_relids, 0), 1 / folds);
		return;
	}

	/* If the store has not been vacuumed itself, the planner takes all its versions for rows. */
	share = Min((double) (status.stored_groups + 1) / (rel->tuples + 1), 1);

	charge_for_versions(rel, folds);
	foreach (cell, index_paths(root, rel, plan))
	{
		if (can_be_resumed(lfirst_node(IndexPath, cell)))
			add_latest_path(rel, lfirst(cell), share);
	}
}

static void
add_paths(PlannerInfo *root, RelOptInfo *rel, Index rtindex, RangeTblEntry *entry)
{
	int view = entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_MATVIEW
				   ? part_id(PART_STORE, entry->relid)
				   : 0;

	if (view != 0 && entry->tablesample == NULL && !IS_DUMMY_REL(rel))
		add_store_paths(root, rel, view);
	if (next_pathlist_hook != NULL)
		next_pathlist_hook(root, rel, rtindex, entry);
}

void
bloat_init(void)
{
	RegisterCustomScanMethods(&plan_methods);
	next_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_paths;
}
