/*
 * events.c
 *	  What an event trigger is told.
 */
#include "postgres.h"

#include "commands/event_trigger.h"

#include "catalog/role.h"
#include "view/events.h"

Node *
event_command(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called by the event trigger manager");
	return ((EventTriggerData *) fcinfo->context)->parsetree;
}

/* Runs a query of one of the server's event trigger functions.  Call SPI_finish afterwards. */
SPITupleTable *
event_select(const char *sql)
{
	RoleSwitch saved;

	SPI_connect();
	role_enter_admin(&saved);
	if (SPI_execute(sql, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not execute \"%s\"", sql);
	role_leave(&saved);
	return SPI_tuptable;
}

Datum
event_column(SPITupleTable *events, uint64 row, int column)
{
	bool isnull;

	return SPI_getbinval(events->vals[row], events->tupdesc, column, &isnull);
}
