/*
 * pending.c
 *	  What a view's store lacks, in one query's snapshot.
 *
 * A view is the union of its store's clean rows and of groups computed at the time of reading.
 * Each group must come from exactly one side, so both ask the one Pending that their query has.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "capture/buffer.h"
#include "capture/log.h"
#include "catalog/attempt.h"
#include "catalog/role.h"
#include "catalog/wakeup.h"
#include "compat.h"
#include "fold/delta.h"
#include "fold/store.h"
#include "query/bounds.h"
#include "query/source.h"
#include "read/pending.h"

typedef enum ReadMode
{
	READ_EXACT,
	READ_STORED,
} ReadMode;

static const struct config_enum_entry read_modes[] = {
	{"exact", READ_EXACT, false},
	{"stored", READ_STORED, false},
	{NULL, 0, false},
};

typedef struct Collection
{
	Pending *pending;
	DeltaTotals totals;
} Collection;

static int read_mode = READ_EXACT;
static dlist_head pendings = DLIST_STATIC_INIT(pendings);

void
pending_init(void)
{
	DefineCustomEnumVariable("fold.read", "Sets how current continuous views are when read.",
							 "\"stored\" leaves out changes made since the last fold.", &read_mode,
							 READ_EXACT, read_modes, PGC_USERSET, 0, NULL, NULL, NULL);
}

/* As a scan of it would, keep this session from truncating the table under a cursor. */
static void
hold_table(Pending *pending, Oid relid)
{
	Relation table = try_table_open(relid, AccessShareLock);

	if (table != NULL)
		pending->tables = lappend(pending->tables, table);
}

static void
unlink_pending(void *pending)
{
	dlist_delete(&((Pending *) pending)->node);
}

Pending *
pending_attach(int view, EState *estate, bool plain)
{
	Pending *pending;
	dlist_iter iter;

	dlist_foreach (iter, &pendings)
	{
		pending = dlist_container(Pending, node, iter.cur);
		if (pending->estate == estate && pending->view->id == view && pending->plain == plain)
		{
			pending->scans++;
			return pending;
		}
	}

	pending = MemoryContextAllocZero(estate->es_query_cxt, sizeof(Pending));
	pending->view = view_open(view);
	view_check_privileges(pending->view);
	hold_table(pending, pending->view->plan->source);
	pending->estate = estate;
	pending->plain = plain;
	pending->scans = 1;

	/* Whoever could guess it could ask which groups have changed. */
	pending->handle = pg_prng_int64(&pg_global_prng_state);

	pending->unlink = (MemoryContextCallback){unlink_pending, pending};
	MemoryContextRegisterResetCallback(estate->es_query_cxt, &pending->unlink);
	dlist_push_head(&pendings, &pending->node);
	return pending;
}

/* NULL unless a running query has computed it. */
Pending *
pending_find(int64 handle)
{
	dlist_iter iter;

	dlist_foreach (iter, &pendings)
	{
		Pending *pending = dlist_container(Pending, node, iter.cur);

		if (pending->handle == handle && pending->computed && pending->scans > 0)
			return pending;
	}
	return NULL;
}

static void
drop_groups(Pending *pending)
{
	if (pending->groups != NULL)
		groups_destroy(pending->groups);
	pending->groups = NULL;
}

void
pending_detach(Pending *pending)
{
	ListCell *cell;

	if (--pending->scans > 0)
		return;
	drop_groups(pending);
	foreach (cell, pending->tables)
		table_close(lfirst(cell), NoLock);
}

static void
create_groups(Pending *pending)
{
	int kilobytes = (int) Min(get_hash_memory_limit() / 1024, (Size) MAX_KILOBYTES);

	/* As much as a fold would use for the same work, since spilling makes a read much slower. */
	if (pending->groups == NULL)
		pending->groups =
			groups_create(pending->view->plan, Max(kilobytes, maintenance_work_mem), true);
}

static SpanSet
read_trust(const Pending *pending)
{
	Trust trust = trust_read(pending->view->id, pending->estate->es_snapshot);

	if (!trust_is_complete(&trust))
		wakeup_if_absent();
	else if (pending->view->plan->closing != NULL)
		wakeup_on_first_use();
	return view_trusted_buckets(pending->view, &trust);
}

static bool
must_use_source(const Pending *pending)
{
	/* A serializable transaction needs the predicate locks that only reading the table takes. */
	if (IsolationIsSerializable())
		return true;

	/* In a parallel query we could not recover from an error, nor see the leader's buffers. */
	return IsInParallelMode() ||
		   buffer_hides_rows(pending->view->log, pending->estate->es_snapshot);
}

static void
collect(void *arg)
{
	Collection *collection = arg;
	Pending *pending = collection->pending;
	RoleSwitch saved;

	role_enter(pending->view->owner, &saved);
	collection->totals =
		delta_collect(pending->view, pending->estate->es_snapshot, pending->groups);
	role_leave(&saved);
}

/* Returns whether some group may have to be read from the source. */
static bool
collect_changes(Pending *pending)
{
	const View *view = pending->view;
	Snapshot snapshot = pending->estate->es_snapshot;
	LogHead head = log_head(view->log, snapshot);
	Collection collection = {pending};

	if (!head.has_entries)
		return false;
	if (!head.paused)
		wakeup_if_absent();

	/* The row that raised may be gone again.  The source will tell. */
	create_groups(pending);
	if (attempt(collect, &collection) != NULL)
	{
		drop_groups(pending);
		pending->trusted = delta_spare_buckets(view, snapshot, pending->trusted);
	}
	for (int i = 0; i < view->plan->npartials && collection.totals.removals; i++)
	{
		if (!state_is_reversible(view->plan->partials[i].agg))
			return true;
	}
	return view->plan->recomputed;
}

static void
include_stored(TupleTableSlot *stored, void *arg)
{
	Pending *pending = arg;

	create_groups(pending);
	groups_include(pending->groups, stored->tts_values, stored->tts_isnull);
}

/*
 * The view's SQL leaves out stored groups whose keys are not indexed, and fold.clean cannot search
 * a set that has spilled.  So we take over the former, and all buckets that the latter touches.
 */
static void
take_over_stored(Pending *pending)
{
	Store *store = store_open(pending->view, pending->estate->es_snapshot, AccessShareLock);
	GroupSet *groups;

	store_visit_overflow(store, include_stored, pending);

	groups = pending->groups;
	if (groups != NULL && groups_have_spilled(groups))
	{
		pending->superseded = groups_buckets(groups);
		store_visit(store, pending->superseded, include_stored, pending);
	}
	store_close(store);
}

/*
 * A partition that is truncated or attached between our reading of trust and of the source would
 * leave the answer half old and half new.  So settle which partitions there are, and look again.
 */
static void
settle_partitions(Pending *pending, bool recomputes)
{
	const ViewPlan *plan = pending->view->plan;
	List *tables;
	SpanSet before;

	do
	{
		SpanSet wanted = spans_invert(before = pending->trusted);
		SpanSet lost;
		ListCell *cell;

		if (recomputes && pending->groups != NULL)
			wanted = spans_add(wanted, groups_buckets(pending->groups));
		tables = source_leaves_of(plan->source, plan->timeline, wanted);
		foreach (cell, tables)
			hold_table(pending, lfirst_oid(cell));

		lost = spans_invert(read_trust(pending));
		for (int i = 0; i < lost.count; i++)
			pending->trusted = spans_remove(pending->trusted, lost.spans[i]);
	} while (!spans_equal(before, pending->trusted));

	pending->source_conditions = list_make1(source_in_tables(tables));
}

void
pending_compute(Pending *pending)
{
	const ViewPlan *plan = pending->view->plan;
	MemoryContext caller;
	bool exact = pending->plain || read_mode == READ_EXACT;
	bool needs_source = false;

	if (pending->computed)
		return;
	caller = MemoryContextSwitchTo(pending->estate->es_query_cxt);

	pending->superseded = SPAN_EMPTY;
	if (!exact || !must_use_source(pending))
		pending->trusted = read_trust(pending);
	if (exact && pending->trusted.count > 0)
		needs_source = collect_changes(pending);

	if (pending->trusted.count > 0)
	{
		if (plan->overflow_column >= 0 ||
			(pending->groups != NULL && groups_have_spilled(pending->groups)))
			take_over_stored(pending);
		if ((needs_source || !spans_are_all(pending->trusted)) &&
			get_rel_relkind(plan->source) == RELKIND_PARTITIONED_TABLE)
			settle_partitions(pending, needs_source);
	}

	pending->computed = true;
	MemoryContextSwitchTo(caller);
}
