/*
 * registry.c
 *	  The aggregates that fold.register_aggregate has described.
 *
 * Each recipe is a view of one row of constants, so that it is dumped with the schema and depends
 * on the functions that it names.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/regproc.h"
#include "utils/rel.h"

#include "catalog/objects.h"
#include "catalog/registry.h"
#include "catalog/role.h"

enum
{
	RECIPE_AGGREGATE,
	RECIPE_BUILD,
	RECIPE_MERGE,
	RECIPE_FINISH,
	RECIPE_SUBTRACT,
	RECIPE_ORDER_DEPENDENT,
	RECIPE_NATTS
};

static void
read_recipe(Relation view, Recipe *recipe)
{
	List *targets = get_view_query(view)->targetList;
	Datum values[RECIPE_NATTS];

	for (int i = 0; i < RECIPE_NATTS; i++)
	{
		Const *constant = i < list_length(targets)
							  ? (Const *) list_nth_node(TargetEntry, targets, i)->expr
							  : NULL;

		if (constant == NULL || !IsA(constant, Const))
			elog(ERROR, "\"%s\" is not a recipe", RelationGetRelationName(view));
		values[i] = constant->constisnull ? (Datum) 0 : constant->constvalue;
	}
	*recipe = (Recipe){
		DatumGetObjectId(values[RECIPE_AGGREGATE]), DatumGetObjectId(values[RECIPE_BUILD]),
		DatumGetObjectId(values[RECIPE_MERGE]),		DatumGetObjectId(values[RECIPE_FINISH]),
		DatumGetObjectId(values[RECIPE_SUBTRACT]),	DatumGetBool(values[RECIPE_ORDER_DEPENDENT])};
}

/* Returns the recipe's number, or 0 if the aggregate has none. */
int
registry_find(Oid aggregate, Recipe *recipe)
{
	ListCell *cell;

	foreach (cell, aggregate >= FirstNormalObjectId ? part_ids(PART_RECIPE) : NIL)
	{
		Relation view = try_table_open(part_relid(PART_RECIPE, lfirst_int(cell)), AccessShareLock);

		if (view == NULL)
			continue;
		read_recipe(view, recipe);
		table_close(view, recipe->aggregate == aggregate ? NoLock : AccessShareLock);
		if (recipe->aggregate == aggregate)
			return lfirst_int(cell);
	}
	return 0;
}

static char *
literal(Oid function)
{
	return psprintf("%s::regprocedure",
					OidIsValid(function) ? quote_literal_cstr(format_procedure_qualified(function))
										 : "NULL");
}

void
registry_add(const Recipe *recipe)
{
	int id = part_reserve_id(PART_RECIPE);

	admin_execute(
		"CREATE VIEW %s AS SELECT %s AS aggregate, %s AS build, %s AS merge, %s AS finish, "
		"%s AS subtract, %s AS order_dependent",
		part_qualified_name(PART_RECIPE, id), literal(recipe->aggregate), literal(recipe->build),
		literal(recipe->merge), literal(recipe->finish), literal(recipe->subtract),
		recipe->order_dependent ? "true" : "false");
	admin_set_owner(part_relid(PART_RECIPE, id), GetUserId());
}

void
registry_remove(int id)
{
	admin_execute("DROP VIEW %s", part_qualified_name(PART_RECIPE, id));
}
