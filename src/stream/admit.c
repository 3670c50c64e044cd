/*
 * admit.c
 *	  May this role stream this relation, with these options?
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "catalog/objects.h"
#include "stream/admit.h"
#include "stream/past.h"

static void
deny(const Target *target, const char *column)
{
	ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied for %s %s", target->is_view ? "view" : "table",
						   target->name),
					column != NULL ? errdetail("The stream needs column \"%s\".", column) : 0,
					errhint("GRANT SELECT ON %s TO %s;", target->label,
							quote_identifier(GetUserNameFromId(GetUserId(), false)))));
}

/* Ask of the current user what SELECT would. */
void
admit_role(const Shape *shape, Oid subject)
{
	const Target *target = shape->target;

	if (check_enable_rls(subject, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("row-level security of %s cannot be applied to a stream", target->label),
				 errhint("Use a role that bypasses it.")));
	if (pg_class_aclcheck(subject, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
		return;
	if (pg_attribute_aclcheck_all(subject, GetUserId(), ACL_SELECT, ACLMASK_ANY) != ACLCHECK_OK)
		deny(target, NULL);

	for (int i = 0; i < shape->ncolumns; i++)
	{
		if (column_is_needed(&shape->columns[i]) &&
			pg_attribute_aclcheck(subject, shape->columns[i].attnum, GetUserId(), ACL_SELECT) !=
				ACLCHECK_OK)
			deny(target, shape->columns[i].name);
	}
}

/* A partitioned table logs what its partitions do, whatever its own replica identity. */
static void
inspect_leaves(Shape *shape, Relation subject, bool warn)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_fold leaf", ALLOCSET_DEFAULT_SIZES);
	List *leaves = past_leaves(RelationGetRelid(subject), NULL);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ListCell *cell;

	shape->whole_rows = leaves != NIL;
	foreach (cell, leaves)
	{
		Relation leaf = try_relation_open(((PastRelation *) lfirst(cell))->relid, AccessShareLock);
		Shape *own;

		if (leaf == NULL)
			continue;
		own = shape_build(shape->target, subject, leaf);
		shape->whole_rows &= own->whole_rows;
		if (warn && !own->identifiable)
		{
			ereport(WARNING,
					(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					 errmsg("updates and deletes of %s cannot be streamed", shape->target->label),
					 own->unique_key ? errdetail("The key or the filter needs an old value that "
												 "is not logged.")
									 : errdetail("The table has no primary key."),
					 errhint("Unless rows are only inserted, run ALTER TABLE %s REPLICA IDENTITY "
							 "FULL.",
							 relation_qualified_name(RelationGetRelid(leaf)))));
			warn = false;
		}
		relation_close(leaf, AccessShareLock);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* The shape of a target that exists now, with every check that can be made in advance. */
Shape *
admit_target(Target *target, bool warn)
{
	int level = value_pin_settings();
	Relation subject = relation_open(target->relid, NoLock);
	Relation stored = relation_open(target_rows(target, target->relid), AccessShareLock);
	Shape *shape = shape_build(target, subject, stored);
	ListCell *cell;

	foreach (cell, target->options->columns)
	{
		if (shape_find_column(shape, lfirst(cell)) == NULL)
			ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
							errmsg("column \"%s\" of %s does not exist", (char *) lfirst(cell),
								   target->label),
							errhint("Name columns that every listed relation stores.")));
	}
	admit_role(shape, target->relid);
	if (!target->is_view)
		inspect_leaves(shape, subject, warn);

	relation_close(stored, NoLock);
	relation_close(subject, NoLock);
	AtEOXact_GUC(false, level);
	return shape;
}
