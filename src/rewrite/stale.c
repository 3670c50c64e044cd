/*
 * stale.c
 *	  Discarding saved plans for reasons that the server does not know of.
 *
 * It sees to the relations in a plan.  But the choice of a view also rests on who belongs to which
 * role, on functions that the plan no longer calls, and on the session's time zone.  These change
 * so rarely that we discard all plans when they do, if any plan since the last time has rested on
 * them.
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/guc_tables.h"
#include "utils/inval.h"
#include "utils/plancache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "rewrite/stale.h"

static bool watching_catalogs = false;
static bool watching_zone = false;
static GucStringAssignHook assign_zone = NULL;

static void
discard_plans(void)
{
	watching_catalogs = watching_zone = false;
	ResetPlanCache();
}

static void
on_catalog_change(Datum arg, int cache, uint32 hash)
{
	if (watching_catalogs)
		discard_plans();
}

static void
on_zone_assignment(const char *name, void *extra)
{
	const pg_tz *before = session_timezone;

	assign_zone(name, extra);
	if (watching_zone && session_timezone != before)
		discard_plans();
}

/* The setting's own hook is the one place that SET, set_config, rollbacks and reloads all pass. */
static void
install(void)
{
	struct config_generic **settings;
	int count;

	compat_get_settings(settings, count);
	for (int i = 0; i < count; i++)
	{
		struct config_string *zone = (struct config_string *) settings[i];

		if (strcmp(settings[i]->name, "TimeZone") != 0)
			continue;
		assign_zone = zone->assign_hook;
		zone->assign_hook = on_zone_assignment;
	}
	if (assign_zone == NULL)
		elog(ERROR, "could not watch the time zone");

	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, on_catalog_change, 0);
	CacheRegisterSyscacheCallback(AUTHOID, on_catalog_change, 0);
	CacheRegisterSyscacheCallback(DATABASEOID, on_catalog_change, 0);
	CacheRegisterSyscacheCallback(PROCOID, on_catalog_change, 0);
}

void
stale_watch(bool zone)
{
	if (assign_zone == NULL)
		install();
	watching_catalogs = true;
	watching_zone |= zone;
}
