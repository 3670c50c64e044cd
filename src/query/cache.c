/*
 * cache.c
 *	  The plans of existing views.
 *
 * Only the hidden definition is permanent.  Each backend splits it anew, and keeps the result until
 * the definition, the source, or any function changes.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/objects.h"
#include "catalog/role.h"
#include "query/cache.h"
#include "query/check.h"

typedef struct CacheEntry
{
	Oid definition; /* hash key */
	Oid source;
	bool valid;
	View *view; /* in a context of its own */
} CacheEntry;

static HTAB *cache = NULL;

/* Tells a load that what it has read may be outdated already. */
static uint64 invalidations = 0;

static void
forget_relation(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS scan;
	CacheEntry *entry;

	invalidations++;
	hash_seq_init(&scan, cache);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (!OidIsValid(relid) || relid == entry->definition || relid == entry->source)
			entry->valid = false;
	}
}

static void
forget_all(Datum arg, int cacheid, uint32 hashvalue)
{
	forget_relation(arg, InvalidOid);
}

void
view_cache_init(void)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(CacheEntry)};

	cache = hash_create("pg_fold views", 16, &control, HASH_ELEM | HASH_BLOBS);
	CacheRegisterRelcacheCallback(forget_relation, 0);
	CacheRegisterSyscacheCallback(PROCOID, forget_all, 0);
}

/* Somebody up the stack may still be using an outdated plan, so it lasts out the transaction. */
static void
evict_outdated(void)
{
	HASH_SEQ_STATUS scan;
	CacheEntry *entry;

	hash_seq_init(&scan, cache);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->valid)
			continue;
		MemoryContextSetParent(GetMemoryChunkContext(entry->view), TopTransactionContext);
		hash_search(cache, &entry->definition, HASH_REMOVE, NULL);
	}
}

static void
report_incomplete(int id)
{
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
					errmsg("continuous view %d has been dropped, or is not yet restored", id),
					errhint("Finish restoring the database, or create the view again.")));
}

static View *
load_view(int id, Relation definition)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold view", ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	View *view = palloc(sizeof(View));
	RoleSwitch saved;
	int index;

	view->id = id;
	view->log = view_log(id);
	view->owner = definition->rd_rel->relowner;
	view->query = copyObject(get_view_query(definition));
	if (view->log == 0 || query_source(view->query, &index) == NULL)
		report_incomplete(id);

	role_enter(view->owner, &saved);
	view->plan = plan_build(view->query, false);
	role_leave(&saved);

	MemoryContextSwitchTo(caller);
	return view;
}

/* Locks the definition and the source.  The result lasts until the end of the transaction. */
const View *
view_open(int id)
{
	Oid relid = part_relid(PART_DEFINITION, id);
	Relation definition = OidIsValid(relid) ? try_table_open(relid, AccessShareLock) : NULL;
	CacheEntry *entry;

	if (definition == NULL || definition->rd_rel->relkind != RELKIND_VIEW)
		report_incomplete(id);

	entry = hash_search(cache, &relid, HASH_FIND, NULL);
	if (entry != NULL && entry->valid)
		LockRelationOid(entry->source, AccessShareLock);

	if (entry == NULL || !entry->valid)
	{
		uint64 before = invalidations;
		View *view = load_view(id, definition);

		/* Loading runs the view's functions, which may have opened views themselves. */
		entry = hash_search(cache, &relid, HASH_FIND, NULL);
		if (entry != NULL)
			entry->valid = false;
		evict_outdated();
		entry = hash_search(cache, &relid, HASH_ENTER, NULL);
		*entry = (CacheEntry){relid, view->plan->source, invalidations == before, view};
		MemoryContextSetParent(GetMemoryChunkContext(view), CacheMemoryContext);
	}
	table_close(definition, NoLock);
	return entry->view;
}

/* As for any view, it is the owner who must be allowed to read the table. */
void
view_check_privileges(const View *view)
{
	Oid source = view->plan->source;
	const Bitmapset *columns = view->plan->columns;
	int column = -1;
	bool allowed = true;

	if (pg_class_aclcheck(source, view->owner, ACL_SELECT) == ACLCHECK_OK)
		return;
	if (bms_is_empty(columns))
		allowed =
			pg_attribute_aclcheck_all(source, view->owner, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
	while (allowed && (column = bms_next_member(columns, column)) >= 0)
		allowed = pg_attribute_aclcheck(source, (AttrNumber) column, view->owner, ACL_SELECT) ==
				  ACLCHECK_OK;
	if (!allowed)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(source));
}

/* What is left of the grant after the withdrawals. */
SpanSet
view_trusted_buckets(const View *view, const Trust *trust)
{
	const Timeline *timeline = view->plan->timeline;
	SpanSet trusted = trust->granted;
	ListCell *withdrawal;

	foreach (withdrawal, trust->withdrawals)
	{
		Span buckets = SPAN_ALL;
		ListCell *cell;

		foreach (cell, (List *) lfirst(withdrawal))
		{
			ColumnBound *bound = lfirst(cell);

			if (timeline != NULL && bound->column == timeline->column->varattno)
				buckets = span_intersect(buckets, timeline_buckets(timeline, bound->values));
		}
		trusted = spans_remove(trusted, buckets);
	}
	return trusted;
}
