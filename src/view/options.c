/*
 * options.c
 *	  A view's options, as the arguments of commands.
 */
#include "postgres.h"

#include "datatype/timestamp.h"

#include "view/options.h"
#include "view/view.h"

#define MIN_LAG 1000

/* As in the declaration of fold.create_view. */
static const FoldOptions defaults = {.max_lag = USECS_PER_SEC};

/* Set the options whose arguments are not null. */
void
options_read(FunctionCallInfo fcinfo, FoldOptions *options)
{
	if (!PG_ARGISNULL(ARG_MAX_LAG))
		options->max_lag = argument_duration(fcinfo, ARG_MAX_LAG, "max_lag", MIN_LAG);
	if (!PG_ARGISNULL(ARG_PRIORITY))
		options->priority = PG_GETARG_INT32(ARG_PRIORITY);
	if (!PG_ARGISNULL(ARG_CLOSE_AFTER))
		options->close_after = argument_duration(fcinfo, ARG_CLOSE_AFTER, "close_after", 0);
	if (!PG_ARGISNULL(ARG_KEEP))
		options->keep = argument_duration(fcinfo, ARG_KEEP, "keep", MIN_LAG);
}

void
options_reset(const char *name, FoldOptions *options)
{
	if (strcmp(name, "max_lag") == 0)
		options->max_lag = defaults.max_lag;
	else if (strcmp(name, "priority") == 0)
		options->priority = defaults.priority;
	else if (strcmp(name, "close_after") == 0)
		options->close_after = defaults.close_after;
	else if (strcmp(name, "keep") == 0)
		options->keep = defaults.keep;
	else
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("continuous views have no option \"%s\"", name),
						errhint("The options are max_lag, priority, close_after and keep.")));
}
